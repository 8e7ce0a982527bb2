"""Loopback sites for the benchmark, in a process of their own so that they cost the crawlers nothing."""

import asyncio
import mimetypes
import multiprocessing
import random
import zlib
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

WORDS = "site page link copy archive index folder browser server robot crawl offline asset style"


def own_word(n):
    return "".join(chr(ord("a") + int(digit)) for digit in str(n))


class Generated:
    """15 kB pages, each with 50 root-relative links that have no extension.

    They share all their lines, so each is read in full and its links are sampled. With `distinct`, each has a
    word of its own, as on most real sites.
    """

    def __init__(self, pages, distinct=False):
        self.pages, self.distinct = pages, distinct
        chance = random.Random(1)
        self.paragraphs = [f"<p>{' '.join(chance.choices(WORDS.split(), k=38))}</p>" for _ in range(200)]

    def path(self, n):
        return f"/section-{n % 20}/page-{n}" if n else "/"

    def __call__(self, host, target):
        n = int(target.rpartition("-")[2]) if "/page-" in target else 0
        if target != self.path(n) or n >= self.pages:
            return None
        chance = random.Random(n)
        # Ten children make every page reachable. The rest of the links lead anywhere.
        targets = [k % self.pages for k in range(10 * n + 1, 10 * n + 11)]
        targets += [chance.randrange(self.pages) for _ in range(40)]
        blocks = (f'{chance.choice(self.paragraphs)}<a href="{self.path(k)}">Page {k}</a>\n' for k in targets)
        head = f"<!doctype html><html><head><meta charset=utf-8><title>Page {n}</title></head>"
        own = f"<p>{own_word(n)}</p>" if self.distinct else ""
        return "text/html", f"{head}<body>{own}{''.join(blocks)}</body></html>".encode()


class Small(Generated):
    """Tiny pages, each with a word of its own, ten children and a link to the front page."""

    def __call__(self, host, target):
        n = int(target.rpartition("-")[2]) if "/page-" in target else 0
        children = range(10 * n + 1, min(10 * n + 11, self.pages))
        links = "".join(f'<a href="{self.path(k)}">{k}</a>' for k in (0, *children))
        page = f"<title>Page {n}</title><p>{own_word(n)}</p>{links}"
        return ("text/html", page.encode()) if target == self.path(n) else None


class AllLinks:
    """A front page, and behind it one of `size` bytes with nothing but links."""

    def __init__(self, count, size):
        self.count, self.size = count, size

    def __call__(self, host, target):
        if target != "/all":
            return ("text/html", b'<a href="/all">all</a>') if target == "/" else None
        links = (
            f'<a href="/p/{n}">'.ljust(self.size // self.count - 4, "x") + "</a>" for n in range(self.count)
        )
        return "text/html", "".join(links).encode()


class Folder:
    def __init__(self, root):
        self.root = Path(root)

    def __call__(self, host, target):
        path = unquote(target.partition("?")[0])
        file = self.root / (path[1:] + "index.html" * path.endswith("/"))
        if ".." in path or not file.is_file():
            return None
        return mimetypes.guess_type(file.name)[0] or "application/octet-stream", file.read_bytes()


class ManyHosts:
    """One page with links to `hosts` other loopback addresses."""

    def __init__(self, hosts, links):
        self.addresses = [f"127.0.1.{n + 1}" for n in range(hosts)]
        self.links = links

    def __call__(self, host, target):
        name, _, port = host.partition(":")
        if target == "/robots.txt":
            return None
        if name != "127.0.0.1":
            return "text/html", b"<p>here"
        hosts = self.addresses
        links = (f'<a href="http://{hosts[n % len(hosts)]}:{port}/{n}">x</a>' for n in range(self.links))
        return "text/html", "".join(links).encode()


class Tally:
    def __init__(self):
        self.served, self.body_bytes, self.in_flight, self.most_in_flight = set(), 0, 0, 0


class Connection(asyncio.Protocol):
    def __init__(self, site, delay, tallies):
        self.site, self.delay, self.tallies, self.buffer = site, delay, tallies, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.buffer += data
        while b"\r\n\r\n" in self.buffer:
            head, _, self.buffer = self.buffer.partition(b"\r\n\r\n")
            first, *lines = head.decode("latin-1").split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            tally, loop = self.tallies[-1], asyncio.get_running_loop()
            due = loop.time() + self.delay
            tally.in_flight += 1
            tally.most_in_flight = max(tally.most_in_flight, tally.in_flight)
            loop.call_at(due, self.send, tally, self.reply(tally, *first.split()[:2], headers))

    def reply(self, tally, method, target, headers):
        found = self.site(headers.get("host", ""), target)
        status, (media_type, body) = ("200 OK", found) if found else ("404 Not Found", ("text/plain", b""))
        tag = f'"{zlib.crc32(body)}"'
        if found:
            tally.served.add(target)
        if found and headers.get("if-none-match") == tag:
            return f"HTTP/1.1 304 Not Modified\r\nETag: {tag}\r\n\r\n".encode()
        head = f"HTTP/1.1 {status}\r\nContent-Type: {media_type}\r\nContent-Length: {len(body)}\r\n"
        body = b"" if method == "HEAD" else body
        tally.body_bytes += len(body)
        return f"{head}ETag: {tag}\r\nConnection: keep-alive\r\n\r\n".encode() + body

    def send(self, tally, reply):
        tally.in_flight -= 1
        self.transport.write(reply)


async def run(site, delay, pipe):
    loop, tallies = asyncio.get_running_loop(), [Tally()]

    def connect():
        return Connection(site, delay, tallies)

    def report():
        pipe.recv()
        pipe.send(tallies.pop())
        tallies.append(Tally())

    first = await loop.create_server(connect, "127.0.0.1", 0)
    port = first.sockets[0].getsockname()[1]
    for address in getattr(site, "addresses", ()):
        await loop.create_server(connect, address, port)
    loop.add_reader(pipe.fileno(), report)
    pipe.send(port)
    await asyncio.sleep(6 * 3600)


def main(*arguments):
    asyncio.run(run(*arguments))


@contextmanager
def serving(site, delay=0.0):
    """Yields the site's URL, and a function that gives the tally since it was last called."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=main, args=(site, delay, theirs), daemon=True)
    process.start()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/", lambda: ours.send(None) or ours.recv()
    finally:
        process.kill()
        process.join()
