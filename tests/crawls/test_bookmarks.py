"""No address gives a wrong page, under `serve` or on a host, and old bookmarks lead to theirs."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest

import sitecrawl
from tests.support.loopback import Served, a
from tests.support.running import program, serving, until

WORDPRESS = "<meta name=generator content='WordPress 6.4'>"
API = "<link rel=alternate type=application/json href=/wp-json/wp/v2/{}>"
MEDIAWIKI = "<link rel=stylesheet href='/load.php?modules=site'>"
DOKUWIKI = "<link rel=stylesheet href=/lib/exe/css.php>"
LAW = quote("Федеральный_закон_" * 12)
# By product: the site, and what each old address shows.
SITES = {
    "WordPress": (
        {
            "/": WORDPRESS + "FRONT" + a("/about/", "/post/", "/category/news/"),
            "/about/": WORDPRESS + API.format("pages/35") + "ABOUT",
            "/post/": WORDPRESS + API.format("posts/7") + "POST",
            "/category/news/": WORDPRESS + API.format("categories/2") + "NEWS",
        },
        {"/?page_id=35": "ABOUT", "/?p=7": "POST", "/?cat=2": "NEWS", "/post/?replytocom=99": "POST"}
        | {"/?cat=9": None, "/?id=x": None, "/?utm_source=x": "FRONT"},
    ),
    "MediaWiki": (
        {
            "/": MEDIAWIKI
            + "FRONT"
            + a("/index.php/Expenses", "/index.php/Travel_policy", f"/index.php/{LAW}"),
            "/index.php/Expenses": MEDIAWIKI + "COSTS",
            "/index.php/Travel_policy": MEDIAWIKI + "TRAVEL",
            f"/index.php/{LAW}": MEDIAWIKI + "LAW",
        },
        {
            "/index.php?title=Expenses": "COSTS",
            "/index.php/Travel%20policy": "TRAVEL",
            f"/index.php?title={LAW}": "LAW",
        }
        | {"/index.php?title=Travel+policy": "TRAVEL", "/index.php?title=Expenses&action=history": None},
    ),
    "DokuWiki": (
        {"/": DOKUWIKI + "FRONT" + a("/doku.php?id=a:x"), "/doku.php?id=a:x": DOKUWIKI + "PAGE"},
        {
            "/doku.php": "FRONT",
            "/doku.php?id=a%3Ax&s[]=word": "PAGE",
            "/?id=a:x": "PAGE",
            "/doku.php?id=y": None,
        },
    ),
}


def get(url):
    try:
        with urlopen(Request(url, headers={"Accept": "text/html"})) as answer:
            return answer.status, answer.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def hosting(name, public):
    """The origin at which a real server offers an export, with its rules."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config, modules = public.with_name(f"{name}.conf"), "/usr/lib/apache2/modules"
    if name == "nginx":
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config.write_text(
            f"daemon off; pid {config}.pid; events {{}} http {{ access_log off; "
            + "".join(f"{kind}_temp_path {public.parent}; " for kind in kinds)
            + "types { text/html html; text/javascript js; } "
            f"server {{ listen 127.0.0.1:{port}; root {public}; include {public}/_archive/nginx.conf; }} }}"
        )
        command = [program("nginx"), "-e", "stderr", "-c", config]
    else:
        loaded = ("mpm_event", "authz_core", "dir", "mime", "rewrite")
        config.write_text(
            "".join(f"LoadModule {one}_module {modules}/mod_{one}.so\n" for one in loaded)
            + f"ServerName localhost\nListen 127.0.0.1:{port}\nPidFile {config}.pid\nErrorLog {config}.log\n"
            f"TypesConfig /dev/null\nAddType text/html .html\nDocumentRoot {public}\n"
            f"Include {public}/_archive/apache.conf\n"
            + ("User #65534\nGroup #65534\n" if os.geteuid() == 0 else "")
        )
        command = [program("apache2"), "-DFOREGROUND", "-f", config]
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            until(lambda: server.poll() is not None or is_listening(port))
            assert server.poll() is None
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def public(monkeypatch):
    """A place that a server's unprivileged workers can read."""
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin")
    (folder := Path(tempfile.mkdtemp())).chmod(0o755)
    yield folder / "public"
    shutil.rmtree(folder)


@pytest.mark.parametrize("product", SITES)
def test_old_addresses_lead_to_their_pages(site, save, out, public, browser, product):
    routes, expected = SITES[product]
    site.update(routes)
    save(sitemap=False)
    with serving(out) as address:
        for target, word in expected.items():
            status, text = get(address.rstrip("/") + target)
            assert (status, (word or "not in the copy") in text) == (200 if word else 404, True), target
    sitecrawl.export(out, public)
    page = browser.new_page()
    for name in ("nginx", "apache2"):
        with hosting(name, public) as origin:
            assert (
                expected[first := next(iter(expected))] in get(origin + first)[1]
            )  # by a rule, with no script
            for target, word in expected.items():
                page.goto(origin + target, wait_until="commit")
                page.get_by_text(word or "Page not found").first.wait_for(timeout=20_000)


def test_an_unknown_query_gives_a_page_only_where_that_was_a_static_file(site, save, out):
    dated = Served("SEARCH", headers={"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"})
    site.update(
        {"/": a("/search/", "/private"), "/search/": dated, "/robots.txt": "User-agent: *\nDisallow: /pri"}
    )
    save()
    with serving(out) as address:
        assert get(address + "search/?q=tea") == (200, "SEARCH")
        status, text = get(address + "?action=history")
        assert status == 404 and "next save" not in text and 'The copy has <a href="/"' in text
        assert "asks programs not to fetch it" in get(address + "private")[1]


def test_an_old_run_shows_its_date_and_leads_to_the_others(site, other, save, out, browser):
    wipe = "<script>onload = () => document.body.innerHTML = 'Drawn anew'</script>"
    form = "<form action=/find method=post><input name=q value=heron><button>Go</button></form>"
    site.update({"/": a("/a", "/lost", other.url + "b") + form, "/a": "First words", "/lost": wipe})
    other.update({"/": a("/b"), "/b": "<title>Birds</title>A heron"})
    save(), save(other.url)
    site.update({"/a": "Second words", "/lost": None})
    save()
    page = browser.new_page()
    with serving(out, "--at", "1") as address:
        page.goto(address + "_sitecrawl/")
        assert page.inner_text("#verdict") == "2 sites saved here."
        page.get_by_role("link", name=f"127.0.0.1_{site.port}").click()
        front = page.url
        other.forget()
        page.get_by_role("link", name=other.url + "b").click()
        assert "A heron" in page.inner_text("body") and not other.seen
        page.goto(front)
        page.click("button")
        page.get_by_role("link", name="Birds").click()
        page.goto(front + "lost")
        assert "since lost" in page.wait_for_selector("html > #sitecrawl-banner").inner_text()
        page.goto(front + "a")
        assert "First words" in page.inner_text("body") and "(run 1)" in page.inner_text("#sitecrawl-banner")
        page.get_by_text("Other versions").click()
        page.get_by_role("link", name="(run 2)").click()
        assert "Second words" in page.inner_text("body")


def test_hosted_search_finds_unspaced_words_under_each_pages_own_title(site, save, out, public, browser):
    frame = (
        "<html lang=en><title>{}</title><body><h1>Acme wiki</h1><form action=/find><input name=q></form><p>{}"
    )
    site["/"] = frame.format("Start", "Welcome" + a("/tea", "/birds"))
    site.update(
        {"/tea": frame.format("Tea trade", "茶叶贸易历史悠久"), "/birds": frame.format("Birds", "A heron")}
    )
    save()
    sitecrawl.export(out, public)
    page = browser.new_page()
    with hosting("nginx", public) as origin:
        page.goto(origin)
        page.fill("input", "贸易")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Tea trade").wait_for()
        page.fill("#search input", "heron")
        page.get_by_role("link", name="Birds").click()
        page.wait_for_url("**/birds/")
        page.go_back()
        page.get_by_role("link", name="Birds").wait_for()
