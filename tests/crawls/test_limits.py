"""Large and hostile answers, and the address guard."""

import errno
import gzip
import hashlib
import itertools
import sys
import time
from asyncio.proactor_events import BaseProactorEventLoop
from asyncio.selector_events import BaseSelectorEventLoop

import brotli
import pytest

import sitecrawl
from sitecrawl.model import limits
from sitecrawl.storage.layout import sites
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import NO_RETRIES, by_path, contents, crawl_command, left_out, run
from tests.support.systems import WINDOWS, needs

PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@needs("getrusage, which tells a child's peak memory")
def test_a_large_file_streams_to_disk(site, out):
    size = 400 * limits.MIB
    site.update(
        {
            "/": a("/big.bin"),
            "/big.bin": Served(itertools.repeat(bytes(limits.MIB), 400), headers={"Content-Length": size}),
        }
    )
    peak = int(
        run([sys.executable, "-c", PEAK_MEMORY, *crawl_command("savesite", start=site.url, out=out)]).stdout
    )
    file = sites(out)[0].root / "big.bin"
    assert (file.stat().st_size, peak < size / 2) == (size, True)
    file.unlink()


def test_a_step_can_read_a_body_that_is_on_disk(site, save):
    data, seen = bytes(range(256)) * 9000, []
    site.update({"/": a("/a.bin"), "/a.bin": data})
    result = save(steps=[lambda page: seen.append(page.body)])
    assert data in seen and by_path(result, "sha256")["/a.bin"] == hashlib.sha256(data).hexdigest()


def test_max_size_with_and_without_a_stated_length(site, save, out):
    site["/"] = a("/stated.bin", "/unstated.bin", "/packed.bin", "/fits.bin")
    site.update(
        {
            "/stated.bin": bytes(2**21 + 1),
            "/unstated.bin": Served([bytes(2**20)] * 3),
            "/fits.bin": bytes(2**21),
        }
    )
    site["/packed.bin"] = Served(gzip.compress(bytes(2**22)), headers={"Content-Encoding": "gzip"})
    result = save(max_size="2M")
    assert (result.exit_code, set(left_out(result).values())) == (0, {"max_size"})
    assert set(contents(out)) == {"index.html", "fits.bin"} and not list(sites(out)[0].staging.iterdir())


def test_codings_are_undone_and_a_bomb_or_a_torn_body_is_refused(site, save, out, monkeypatch):
    def pack(data):
        return brotli.compress(gzip.compress(data))

    monkeypatch.setattr(limits, "DOCUMENT_SIZE", 2 * limits.MIB)
    page = (a("/bomb", "/bomb.bin", "/torn") + "text " * 200_000).encode()
    bomb = pack(bytes(8 * limits.MIB))
    bodies = {"/": pack(page), "/bomb": bomb, "/bomb.bin": bomb, "/torn": pack(page)[:-12]}
    for path, body in bodies.items():
        site[path] = Served(body, headers={"Content-Encoding": "gzip, br"})

    result = save(rewrite=False, settings=NO_RETRIES)
    assert left_out(result) == {"/bomb": "too_big", "/bomb.bin": "too_big", "/torn": "cut_off"}
    assert contents(out) == {"index.html": page}


def test_an_archive_stays_packed_however_it_is_labelled(site, save, out):
    archive, headers = gzip.compress(b"tar"), {"Content-Encoding": "gzip"}
    site.update(
        {
            "/": a("/a.tar.gz", "/b.tgz"),
            "/a.tar.gz": Served(archive, headers=headers, type="application/x-tar"),
        }
    )
    site["/b.tgz"] = Served(gzip.compress(archive), headers=headers, type="application/gzip")
    save()
    assert contents(out)["a.tar.gz"] == contents(out)["b.tgz"] == archive


def drip(count, pause):
    for _ in range(count):
        time.sleep(pause)
        yield b"."


def test_answers_that_never_end_are_refused_and_one_that_keeps_moving_is_not(site, save, monkeypatch):
    monkeypatch.setattr(limits, "UNSTATED_SIZE", 4 * limits.MIB)
    monkeypatch.setattr(limits, "STREAM_TIMEOUTS", 1)
    site["/"] = a("/page", "/file.bin", "/radio.bin", "/events", "/slow.bin")
    site.update({path: Served(itertools.repeat(bytes(limits.MIB), 100)) for path in ("/page", "/file.bin")})
    site.update(
        {"/radio.bin": Served(drip(600, 0.05)), "/events": Served(drip(600, 0.05), type="text/event-stream")}
    )
    site["/slow.bin"] = Served(drip(30, 0.1), headers={"Content-Length": 30})
    assert left_out(save(timeout=2)) == dict.fromkeys(
        ["/page", "/file.bin", "/radio.bin", "/events"], "too_big"
    )


def test_a_page_with_very_many_links_and_deep_nesting(site, save):
    site.update({"/": "<div><b>" * 50_000 + a(*(f"/p{n}" for n in range(30_000))), ...: "x"})
    assert len(save(max_pages=3, text=True).left_out) == 29_998


@pytest.fixture
def public(site, names, monkeypatch):
    """Puts `site` behind a made-up public address. No connection leaves loopback; each attempt is listed."""
    attempts = []
    loop_class = BaseProactorEventLoop if WINDOWS else BaseSelectorEventLoop
    connect = loop_class.sock_connect

    async def rerouted(loop, sock, address):
        attempts.append(address[0])
        if address[0] not in ("1.2.3.4", "127.0.0.1"):
            raise OSError(errno.ENETUNREACH, "stub")
        return await connect(loop, sock, ("127.0.0.1", address[1]))

    monkeypatch.setattr(loop_class, "sock_connect", rerouted)
    names.update({"public.test": "1.2.3.4", "inside.test": "10.0.0.1", "local.test": "127.0.0.1"})
    return f"http://public.test:{site.port}/", attempts


def test_a_public_crawl_never_connects_to_a_private_address(site, other, save, public):
    start, attempts = public
    private = [
        f"http://{host}:{other.port}/x"
        for host in ("inside.test", "local.test", "0x7f.1", "[::ffff:127.0.0.1]")
    ]
    site.update(
        {"/": "".join(f"<img src={url}>" for url in (*private, "/go")), "/go": redirect(other.url + "y")}
    )
    other[...] = GIF
    result = save(start, assets="all")
    assert ([o.reason for o in result.left_out], result.exit_code) == (["private"] * 5, 0)
    assert set(by_path(sitecrawl.links(start, assets="all", check=True), "verdict").values()) == {
        "unverified"
    }
    assert (set(attempts), other.seen) == ({"1.2.3.4"}, [])
    site["/"] = f"<img src={other.url}x>"
    save(start, assets="all", settings={"SITECRAWL_ALLOW_PRIVATE": True})
    assert other.asked == ["/x"]
