import faulthandler
import gc
import os
import shutil
import socket

import pytest

import sitecrawl
from sitecrawl import workers
from sitecrawl.crawling import prescan
from tests.support import certificates, systems
from tests.support.loopback import Site
from tests.support.running import PROJECT, program

gc.set_threshold(20_000, 20, 20)  # as the commands do, since most crawls here run in this process

if systems.is_wine():
    import _winapi

    vars(_winapi).pop("CopyFile2", None)  # Wine 8 lacks it, and shutil does without

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-partial-raster",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    if systems.is_wine():  # where a process takes seconds to start, so a long test is no hung one
        faulthandler.cancel_dump_traceback_later()
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("SITECRAWL_", "SCRAPY_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # the suite starts hundreds of processes


@pytest.fixture
def make_site():
    made = []
    yield lambda *arguments, **options: made.append(Site(*arguments, **options)) or made[-1]
    for site in made:
        site.close()


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def other(make_site):
    """On another port, which makes it another site."""
    return make_site()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project, for commands that write into it."""
    copy = tmp_path / "checkout"
    shutil.copytree(PROJECT / "sitecrawl", copy / "sitecrawl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "pyproject.toml", "requirements.txt", "scrapy.cfg", "setup.py"):
        shutil.copy(PROJECT / name, copy)
    return copy


@pytest.fixture
def save(site, out):
    """A real crawl of `site` in this process."""
    return lambda start=site.url, **arguments: sitecrawl.save(start, **{"out": out, **arguments})


@pytest.fixture
def eager_workers(monkeypatch):
    """A worker takes even the smallest job. The list gets whether each of its calls succeeded."""
    replies = []

    class Eager(workers._Worker):
        def __init__(self, make_job):
            super().__init__(make_job)
            while not self.is_ready and self._reader.is_alive():
                self._reader.join(0.01)

        def submit(self, call, size):
            reply = super().submit(call, size)
            reply.add_done_callback(lambda done: replies.append(done.result().succeeded))
            return reply

    monkeypatch.setattr(workers, "_Worker", Eager)
    monkeypatch.setattr(workers, "_WORTH_A_WORKER", 1)
    monkeypatch.setattr(prescan, "_SMALLEST", 0)
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    return replies


@pytest.fixture
def names(monkeypatch):
    """A stub resolver: name to address, or to the error code for it. No other name exists."""
    table, real = {}, socket.getaddrinfo

    def look_up(host, *arguments, **options):
        found = host if host[0].isdigit() else table.get(host, socket.EAI_NONAME)
        if isinstance(found, int):
            raise socket.gaierror(found, "stub")
        return real(found, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return table


@pytest.fixture
def closed_port():
    with socket.socket() as holder:  # bound and not listening, so that nothing else can take it
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def tls(tmp_path):
    """A server's context, with a self-signed certificate for 127.0.0.1 in the file `tls.path`."""
    return certificates.server(tmp_path)


@pytest.fixture(scope="session")
def chromium():
    return program("chromium")


@pytest.fixture
def browser(chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
