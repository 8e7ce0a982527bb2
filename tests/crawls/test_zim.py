"""A ZIM file, under zimcheck and in kiwix-serve in a browser."""

import random
import socket
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO

import pytest
from PIL import Image

import sitecrawl
from sitecrawl.model.errors import CrawlError
from tests.crawls.test_format import unpack
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import program, run, until
from tests.support.systems import WINDOWS, needs

# It has no release for Python 3.15, and is not everywhere on Windows. Elsewhere its lack is an error.
MAY_LACK_LIBZIM = sys.version_info >= (3, 15) or WINDOWS
libzim = pytest.importorskip("libzim") if MAY_LACK_LIBZIM else import_module("libzim")

ROUTER = """addEventListener("popstate", () => {});
document.addEventListener("click", (event) => {
  event.preventDefault();
  history.pushState(null, "", "/nowhere");
});"""


def page(title, body="", head=""):
    return f"<!doctype html><html lang=de-AT><head><title>{title}</title>{head}<body><h1>{title}</h1>{body}"


def check(path):
    done = run([program("zimcheck"), path])
    assert done.returncode == 0, done.stdout + done.stderr


def matches(path, words):
    return list(
        libzim.Searcher(libzim.Archive(path)).search(libzim.Query().set_query(words)).getResults(0, 10)
    )


@contextmanager
def kiwix(path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]

    def answers():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program("kiwix-serve"), "-i", "127.0.0.1", "-p", str(port), path]) as server:
        try:
            until(answers)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def test_it_passes_zimcheck_and_reads_in_kiwix_serve(site, out, save, tmp_path, browser, capfd):
    Image.new("RGB", (32, 32), "red").save(icon := BytesIO(), "ICO")
    large = random.Random(0).randbytes(3_000_000)
    links = a("/Alt", "/w?id=c%2B%2B&x=1", "/lost", "/large.bin", "/empty.txt")
    extras = '<img src="/i.gif"><img src="/lost.gif"><a href="">Top</a><code>&lt;a href="x"&gt;</code>'
    head = '<link rel="icon" href="/i.ico"><script src="/router.js"></script>'
    site["/"], site["/Alt"] = redirect("/wiki/Start"), redirect("/wiki/deep/Tee")
    site["/wiki/Start"] = page("Teehaus", links + extras, head)
    tea = page("Tee", f"<nav>Speisekarte</nav><main>Grüner Oolong {a('/w?id=c%2B%2B&x=1')}</main>")
    site["/wiki/deep/Tee"] = Served(tea.encode("latin-1"), type="text/html; charset=iso-8859-1")
    site["/w?id=c%2B%2B&x=1"], site["/i.gif"] = page("Plus"), GIF
    site["/router.js"] = Served(ROUTER, type="text/javascript")
    site["/i.ico"] = Served(icon.getvalue(), type="image/x-icon")
    site["/large.bin"] = Served(large, type="application/octet-stream")
    site["/empty.txt"] = Served("", type="text/plain")
    save()
    capfd.readouterr()
    sitecrawl.export(out, path := tmp_path / "tea.zim")
    assert capfd.readouterr().out == ""
    check(path)
    archive = libzim.Archive(path)
    assert [archive.get_metadata(name) for name in ("Title", "Language")] == [b"Teehaus", b"deu"]
    shown = Image.open(BytesIO(archive.get_illustration_item(48).content))
    assert (shown.format, shown.size, shown.getpixel((24, 24))) == ("PNG", (48, 48), (255, 0, 0, 255))
    assert bytes(archive.get_entry_by_path("large.bin").get_item().content) == large
    assert archive.get_entry_by_path("Alt").get_item().title == "Tee"
    assert matches(path, "speisekarte") == []
    with kiwix(path) as host:
        tab = browser.new_page()
        tab.goto(host + "tea/")
        assert tab.evaluate("document.querySelector('img[src$=gif]').naturalWidth") == 1
        assert tab.locator("a[data-off]:not([href])").all_inner_texts() == ["/lost"]
        tab.get_by_role("link", name="/Alt").click()
        tab.get_by_text("Grüner Oolong").wait_for()
        tab.get_by_role("link", name="/w?id").click()
        tab.get_by_role("heading", name="Plus").wait_for()
        tab.goto(host + "search?content=tea&pattern=Grüner")
        tab.get_by_role("link", name="Tee", exact=True).click()
        tab.get_by_role("heading", name="Tee").wait_for()


def test_an_earlier_run(site, out, save, tmp_path):
    for word in ("Oolong", "Sencha"):
        site["/"] = page("Tee", word)
        save()
    sitecrawl.export(out, path := tmp_path / "tea.zim", at=1)
    assert (matches(path, "oolong"), matches(path, "sencha")) == (["index.html"], [])


def test_a_copy_in_format_1(out, tmp_path):
    unpack(1, out)
    made = sitecrawl.export(out, tmp_path / "old.zim")
    check(made.path)
    assert libzim.Archive(made.path).article_count == made.pages


def test_a_missing_library_is_named_with_its_command(out, tmp_path, monkeypatch):
    unpack(1, out)
    monkeypatch.setitem(sys.modules, "libzim", None)
    with pytest.raises(CrawlError, match="pip install libzim"):
        sitecrawl.export(out, tmp_path / "old.zim")
    assert not list(tmp_path.glob("*old.zim*"))


@needs("limit on the size of a process's files")
def test_a_full_disk_is_named_and_costs_no_earlier_export(site, out, save, tmp_path):
    noise = random.Random(1).randbytes
    site.update({"/": a(*range(60)), ...: lambda seen: "<p>" + noise(40_000).hex(" ", 3)})
    save()
    target = tmp_path / "site.zim"
    target.write_bytes(b"an earlier export")
    export = [sys.executable, "-m", "sitecrawl", "export", out, target]

    # Now and then libzim crashes on a full disk. That must lose nothing, but it does not count as passing.
    for _ in range(5):
        done = run(["sh", "-c", 'ulimit -f 400; exec "$@"', "sh", *export])
        assert target.read_bytes() == b"an earlier export"
        if "the disk may be full" in done.stderr and done.returncode == 1:
            break

    assert done.returncode == 1, done.stderr
    assert "the disk may be full" in done.stderr
    assert list(tmp_path.glob("*.zim*")) == [target]
