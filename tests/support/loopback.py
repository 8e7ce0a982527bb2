"""Small sites on loopback, declared as a dict of path to what is served there."""

import base64
import hashlib
import select
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

GIF = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACH5BAAAAAAALAAAAAABAAEAAAICRAEAOw==")
TYPES = {
    "css": "text/css",
    "js": "text/javascript",
    "gif": "image/gif",
    "svg": "image/svg+xml",
    "txt": "text/plain",
    "xml": "application/xml",
    "json": "application/json",
    "bin": "application/octet-stream",
}


@dataclass
class Served:
    """A body that is an iterable of bytes is streamed, and ends by closing the connection."""

    body: str | bytes | Iterable[bytes] = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = None  # by default from the path's extension, or else HTML
    after: float = 0


HANG_UP = Served(status=0)


class Seen(NamedTuple):
    target: str
    headers: dict
    when: float
    method: str


def a(*hrefs):
    return "".join(f'<a href="{href}">{href}</a>\n' for href in hrefs)


def redirect(to, status=301):
    return Served(status=status, headers={"Location": to})


def sequence(*answers):
    """One answer for each request. The last one stays."""
    waiting = list(answers)
    return lambda seen: waiting.pop(0) if waiting[1:] else waiting[0]


class Site(dict):
    """A value is text, bytes, a `Served`, or a function from `Seen` to one of those. ... is the default."""

    def __init__(self, address="127.0.0.1", tls=None):
        super().__init__()
        self.seen, self.bodies_sent, self.etags = [], [], False
        self.in_flight = self.most_in_flight = 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        self._server = _Server((address, 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.origin = f"http{'s' * bool(tls)}://{address}:{self.port}"
        self.url = self.origin + "/"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def asked(self):
        return [seen.target for seen in self.seen if seen.target != "/robots.txt"]

    def times(self, target=None):
        return [s.when for s in self.seen if s.target == target or (not target and s.target != "/robots.txt")]

    def forget(self):
        self.seen.clear()
        self.bodies_sent.clear()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, seen):
        default = self.get(...) if seen.target != "/robots.txt" else None
        found = self.get(seen.target, self.get(unquote(seen.target), default))
        found = found(seen) if callable(found) else found
        return Served("no", 404) if found is None else found if isinstance(found, Served) else Served(found)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # the crawler may hang up
            super().handle()

    def do_GET(self):
        site = self.server.site
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.requestline.split()[1], dict(self.headers), time.monotonic(), self.command)
        with site.lock:
            site.seen.append(seen)
            site.in_flight += 1
            site.most_in_flight = max(site.most_in_flight, site.in_flight)
        served = site.answer(seen)
        site.closing.wait(served.after)
        with site.lock:
            site.in_flight -= 1
        if served.status and not site.closing.is_set():
            self.reply(site, seen, served)
        else:
            self.close_connection = True

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy, to a port on loopback."""
        self.server.site.seen.append(Seen(self.path, dict(self.headers), time.monotonic(), self.command))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.path.rpartition(":")[2])) as far:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            onward = {far: self.connection, self.connection: far}
            while (ready := select.select(onward, [], [], 30)[0]) and (data := ready[0].recv(65536)):
                onward[ready[0]].sendall(data)

    def reply(self, site, seen, served):
        body, status = served.body.encode() if isinstance(served.body, str) else served.body, served.status
        by_name = TYPES.get(seen.target.partition("?")[0].rpartition(".")[2], "text/html; charset=utf-8")
        headers = {"Content-Type": by_name if served.type is None else served.type}
        if isinstance(body, bytes):
            headers["Content-Length"] = len(body)
            if site.etags and status == 200:
                headers["ETag"] = f'"{hashlib.md5(body).hexdigest()}"'
                if seen.headers.get("If-None-Match") == headers["ETag"]:
                    status, body, headers = 304, b"", {}
            body = [body]
        else:
            headers["Connection"] = "close"
        if status == 200:
            site.bodies_sent.append(seen.target)
        self.send_response(status, "So")
        for name, value in (headers | served.headers).items():
            if value != "":
                self.send_header(name, value)
        self.end_headers()
        for piece in body:
            if site.closing.is_set():
                break
            self.wfile.write(piece)

    def log_message(self, *arguments):
        pass
