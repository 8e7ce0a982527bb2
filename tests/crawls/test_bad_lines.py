"""Downloads that break, trickle or are reset, and feeds on a disk that fills."""

import asyncio
import itertools
import random
import socket
import struct
import threading

import aiohttp
import pytest
from warcio.archiveiterator import ArchiveIterator

from sitecrawl import compat
from sitecrawl.model import limits
from tests.crawls.test_warc import responses
from tests.support.loopback import Served, a, sequence
from tests.support.running import NO_RETRIES, contents, crawl_command, left_out, rows, run, until
from tests.support.systems import interruptible, is_wine, needs, with_files_up_to

FILM, REMAKE = (random.Random(seed).randbytes(6 * limits.MIB) for seed in (1, 2))


def ranged(data, most=None, tag='"v1"', heeds_if_range=True, then=()):
    """A file whose every answer breaks off after `most` bytes."""

    def answer(seen):
        goes_on = "Range" in seen.headers and (seen.headers["If-Range"] == tag or not heeds_if_range)
        first = int(seen.headers["Range"][6:-1]) if goes_on else 0
        headers = {"ETag": tag, "Content-Length": len(data) - first}
        if goes_on:
            headers["Content-Range"] = f"bytes {first}-{len(data) - 1}/{len(data)}"
        return Served(itertools.chain([data[first:][:most]], then), 206 if goes_on else 200, headers)

    return answer


def parts(out):
    return list(out.glob(".sitecrawl/*/partial/*"))


def ranges_asked(site):
    return [seen.headers["Range"] for seen in site.seen if "Range" in seen.headers]


def test_a_file_comes_whole_over_more_breaks_than_there_are_retries(site, save, out, tmp_path):
    site.update({"/": a("/film.bin"), "/film.bin": ranged(FILM, 1_300_000)})
    result = save(warc=tmp_path / "site.warc")
    assert (result.exit_code, contents(out)["film.bin"] == FILM, parts(out)) == (0, True, [])
    assert ranges_asked(site) == [f"bytes={n * 1_300_000}-" for n in range(1, 5)]
    assert ("/film.bin", "200", FILM) in responses(tmp_path / "site.warc")


def test_a_page_that_came_in_parts_is_parsed(site, save, out):
    site.update({"/": ranged(b"<p>" + b"word " * 200 + a("/next").encode(), 600), "/next": "next"})
    assert (save().exit_code, ranges_asked(site), "/next" in site.asked) == (0, ["bytes=600-"], True)


@pytest.mark.parametrize("heeds_if_range", [True, False])
def test_two_versions_are_never_joined(site, save, out, heeds_if_range):
    site.update({"/": a("/film.bin"), "/film.bin": ranged(FILM, 2_000_000)})
    assert left_out(save(settings=NO_RETRIES)) == {"/film.bin": "cut_off"} and parts(out)
    site["/film.bin"] = ranged(REMAKE, tag='"v2"', heeds_if_range=heeds_if_range)
    save(settings=NO_RETRIES)
    assert (contents(out)["film.bin"] == REMAKE, parts(out)) == (True, [])


def test_a_server_that_ignores_ranges_gets_no_more_tries_for_it(site, save):
    cut = Served([FILM[:100_000]], headers={"ETag": '"v1"', "Content-Length": len(FILM)})
    site.update({"/": a("/film.bin"), "/film.bin": cut})
    assert left_out(save(settings={"RETRY_TIMES": 1})) == {"/film.bin": "cut_off"}
    assert site.asked.count("/film.bin") == 2


def test_a_part_outlasts_a_server_error_and_not_a_404(site, save, out):
    site.update({"/": a("/film.bin"), "/film.bin": ranged(FILM, 5000)})
    save(settings=NO_RETRIES)
    site["/film.bin"], kept = sequence(Served(status=500), Served(status=404)), []
    for _ in range(2):
        save(settings=NO_RETRIES)
        kept.append(bool(parts(out)))
    assert kept == [True, False]


@pytest.mark.parametrize("stop", ["Ctrl-C", "kill"])
def test_the_next_run_goes_on_after_a_signal(site, save, out, stop):
    stall = iter(lambda: site.closing.wait() and None, None)
    site.update({"/": a("/film.bin"), "/film.bin": ranged(FILM, 5 * limits.MIB, then=stall)})
    with interruptible(crawl_command("savesite", start=site.url, out=out)) as (crawl, press_ctrl_c):
        until(lambda: any(path.suffix == ".json" and path.stat().st_size for path in parts(out)))
        crawl.kill() if stop == "kill" else press_ctrl_c()
    site["/film.bin"] = ranged(FILM)
    save()
    assert (contents(out)["film.bin"] == FILM, parts(out)) == (True, [])
    assert int(ranges_asked(site)[0][6:-1]) >= 4 * limits.MIB


def test_a_trickle_ends_even_after_a_fast_start(site, save, monkeypatch):
    def trickle():
        yield bytes(limits.MIB)
        while not site.closing.wait(0.05):
            yield b"."

    monkeypatch.setattr(limits, "TRICKLE_TIMEOUTS", 1)
    site.update({"/": a("/stated.bin", "/unstated.bin"), "/unstated.bin": Served(trickle())})
    site["/stated.bin"] = Served(trickle(), headers={"Content-Length": 2 * limits.MIB})
    assert left_out(save(timeout=2)) == {"/stated.bin": "too_slow", "/unstated.bin": "too_slow"}


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("reset", [False, True])
def test_a_body_with_no_length_is_whole_unless_a_reset_ends_it(site, save, tls, secure, reset):
    if reset and is_wine():
        pytest.skip("Wine reports a reset as an orderly close")

    def serve():
        connection = listener.accept()[0]
        with tls.wrap_socket(connection, server_side=True) if secure else connection as line:
            line.recv(65536)
            line.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: image/gif\r\n\r\n" + FILM)
            if reset:
                line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        site["/"] = f"<img src=http{'s' * secure}://127.0.0.1:{listener.getsockname()[1]}/a.gif>"
        settings = NO_RETRIES | {"ROBOTSTXT_OBEY": False, "DOWNLOAD_VERIFY_CERTIFICATES": False}
        assert left_out(save(assets="all", settings=settings)) == ({"/a.gif": "cut_off"} if reset else {})


def test_take_unread(site):
    async def fetch():
        async with aiohttp.ClientSession() as session, session.get(site.url) as response:
            while not response.content.exception():
                await asyncio.sleep(0.01)
            return [compat.take_unread(response.content) for _ in range(2)]

    site["/"] = Served([b"half"], headers={"Content-Length": 8})
    assert asyncio.run(fetch()) == [b"half", b""]


@pytest.mark.parametrize("name", ["site.warc", "site.warc.gz"])
def test_an_unchanged_body_gets_a_revisit_record(site, save, tmp_path, name):
    warc, site["/"] = tmp_path / name, a("/a")
    for site["/a"] in ("one", "one", "two", "one"):
        save(warc=warc)
    assert [body for path, _, body in responses(warc) if path == "/a"] == [b"one", b"two"]
    with warc.open("rb") as file:
        fields = [dict(r.rec_headers.headers) for r in ArchiveIterator(file) if r.rec_type != "request"]
    first, second, _, fourth = (one for one in fields if one.get("WARC-Target-URI") == site.url + "a")
    for revisit in (second, fourth):
        assert revisit["WARC-Profile"].endswith("/1.1/revisit/identical-payload-digest")
        assert [revisit[f"WARC-{name}"] for name in ("Refers-To", "Refers-To-Date", "Payload-Digest")] == [
            first[f"WARC-{name}"] for name in ("Record-ID", "Date", "Payload-Digest")
        ]


@needs("limit on the size of a process's files")
def test_a_full_disk_keeps_the_previous_feed(site, tmp_path):
    site["/"], feed = a(*(f"https://o.test/{n}" for n in range(200))), tmp_path / "links.jl"
    feed.write_text("old")
    feed.chmod(0o600)
    command = crawl_command("extlinks", "-O", feed, start=site.url)
    done = run(
        command,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=with_files_up_to(4096),
    )
    assert (done.returncode, feed.read_text("utf-8"), list(tmp_path.iterdir())) == (1, "old", [feed])
    assert "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert (run(command).returncode, len(rows(feed)), list(tmp_path.iterdir())) == (0, 200, [feed])
    assert feed.stat().st_mode & 0o777 == 0o600
