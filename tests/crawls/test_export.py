"""A folder to host, behind a plain web server and in a browser."""

import gzip
import hashlib
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from zipfile import ZipFile

import pytest

import sitecrawl
from sitecrawl.views.exports import hosted_search
from tests.crawls.test_format import unpack
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents

FORMS = (
    "<form action=/index.php><input name=search><button>Go</button></form>"
    "<form method=post action=/comment><input type=hidden name=token value=SECRET><input name=text></form>"
)


def page(title, body=""):
    return (
        f"<!doctype html><html><head><title>{title}</title></head><body><h1>{title}</h1>{body}</body></html>"
    )


@pytest.fixture
def wiki(site, save):
    links = a("/index.php/Help:Tea", "/doku.php?id=a:b", "/?p=15", "/Old", "/lost", "/raw.php", "/feed/")
    site["/"] = page(
        "Front", links + FORMS + f"<img src={site.url}i.gif?v=2><link rel=canonical href={site.url}>"
    )
    site.update({"/index.php/Help:Tea": page("Tea", "Oolong" + a("/")), "/doku.php?id=a:b": page("Doku")})
    site.update(
        {"/?p=15": redirect("/post/"), "/post/": page("Post"), "/Old": redirect("/post/"), "/i.gif?v=2": GIF}
    )
    site["/raw.php"] = Served("<?php evil();", type="text/plain")
    site["/feed/"] = Served(f"<rss><link>{site.url}doku.php?id=a:b</link></rss>", type="application/rss+xml")
    save()


@contextmanager
def hosting(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_old_addresses_search_and_dead_ends_in_a_subfolder(site, out, wiki, tmp_path, browser):
    (top := tmp_path / "www").mkdir()
    with hosting(top) as host:
        base, tab = host + "old/", browser.new_page()
        sitecrawl.export(out, top / "old", base_url=base)
        site.forget()
        titles = {"index.php/Help:Tea": "Tea", "doku.php?id=a%3Ab": "Doku", "?p=15": "Post", "Old": "Post"}
        for old, title in (titles | {"?p=99": "Page not found", "?utm_source=x": "Front"}).items():
            tab.goto(base + old, wait_until="commit")
            tab.get_by_role("heading", name=title).wait_for()
        assert tab.locator("a[data-off]:not([href])").all_inner_texts() == ["/lost"]
        assert tab.is_disabled("[name=text]")
        tab.wait_for_function("() => document.images[0].naturalWidth === 1")
        tab.fill("[name=search]", "oolong")
        tab.click("button")
        tab.get_by_role("link", name="Tea").click()
        tab.wait_for_url(base + "index.php/Help*Tea/")
    files = {
        file.relative_to(top / "old").as_posix(): file.read_bytes()
        for file in top.rglob("*")
        if file.is_file()
    }
    assert site.seen == []
    assert [name for name, body in files.items() if site.origin.encode() in body or b"SECRET" in body] == []
    assert [name for name in files if ".php" in name.rpartition("/")[2]] == []
    assert f"<loc>{base}post/</loc>".encode() in files["sitemap.xml"]
    assert f"{base}doku_php@id=a_b.html".encode() in files["feed/index.xml"]
    assert b"/old/ p=15 /old/post/ 301!" in files["_redirects"]


def test_any_run_and_only_over_its_own_folder(site, save, out, wiki, tmp_path):
    site["/post/"] = page("Edited")
    save()
    target = tmp_path / "public"
    for at, title in ((None, "Edited"), (1, "Post")):
        sitecrawl.export(out, target, at=at)
        assert f"<h1>{title}" in (target / "post/index.html").read_text("utf-8")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    for taken in (tmp_path / "mine", out, next(out.glob("127*")) / "inside"):
        with pytest.raises(sitecrawl.UsageError):
            sitecrawl.export(out, taken)
    sha256 = hashlib.sha256(next(out.glob("*/i@v=2.gif")).read_bytes()).hexdigest()
    next(out.glob(f"*/*/bodies/*/{sha256}*")).write_bytes(b"torn")
    with pytest.raises(sitecrawl.CrawlError, match="damaged"):
        sitecrawl.export(out, target)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "out", "public"]
    assert "<h1>Post" in (target / "post/index.html").read_text("utf-8")


def test_what_a_killed_export_left_is_cleared_and_its_repository_kept(out, wiki, tmp_path):
    (top := tmp_path / "www").mkdir()
    work = top / ".public.partial"
    sitecrawl.export(out, work / "old")
    (work / "new/.git").mkdir(parents=True)
    (work / "new/half.html").touch()
    sitecrawl.export(out, top / "public")
    assert [path.name for path in top.iterdir()] == ["public"]
    assert (top / "public/.git").is_dir() and not (top / "public/half.html").exists()


def test_workers_change_no_export(out, wiki, tmp_path, request):
    pytest.importorskip("libzim")

    def exported(name):
        notes = sitecrawl.export(out, tmp_path / name, exclude="id=a:b").notes
        sitecrawl.export(out, tmp_path / f"{name}.wacz", exclude="id=a:b")
        notes += sitecrawl.export(out, tmp_path / f"{name}.zim").notes
        with ZipFile(tmp_path / f"{name}.wacz") as package:
            pages = package.read("pages/pages.jsonl")
        files = contents(tmp_path / name)
        return notes, pages, {path: body for path, body in files.items() if "pagefind" not in path}

    alone = exported("alone")
    replies = request.getfixturevalue("eager_workers")
    assert exported("shared") == alone and replies and all(replies)


def test_a_link_with_any_tracking_parameter_leads_to_its_page(site, save, out, tmp_path):
    site.update({"/": page("Front", a("/tea?msclkid=1&mc_cid=2")), "/tea": page("Tea")})
    save()
    sitecrawl.export(out, tmp_path / "public")
    assert 'href="./tea/"' in (tmp_path / "public/index.html").read_text("utf-8")


def test_a_copy_from_the_first_release(out, tmp_path):
    unpack(1, out)
    assert sitecrawl.export(out, tmp_path / "public").pages == 3
    assert "菜单" in (tmp_path / "public/docs/menü/index.html").read_text("gbk")


SCROLLS = """<script>async function more() {
    const next = document.querySelector("link[rel=next]");
    const added = new DOMParser().parseFromString(await (await fetch(next.href)).text(), "text/html");
    document.body.append(added.querySelector("h1"));
    next.href = added.querySelector("link[rel=next]")?.href }</script>"""


@pytest.mark.parametrize("subfolder", ["", "old/"])
def test_scripts_still_find_later_pages_and_a_stated_base(site, save, out, browser, tmp_path, subfolder):
    for n in range(1, 5):
        site[f"/page/{n}/" if n > 1 else "/"] = page(
            n, f"<link rel=next href=/page/{n + 1}/>{SCROLLS}{a('/app')}"
        )
    site["/app"] = (
        """<base href=/parts/><script>document.write('<script src="p.js"><' + '/script>')</script>"""
    )
    site["/parts/p.js"] = "document.title = 'whole'"
    save()
    (top := tmp_path / "www").mkdir()
    with hosting(top) as origin:
        home = f"{origin.rstrip('/')}/{subfolder}"
        sitecrawl.export(out, top / subfolder, base_url=home if subfolder else None)
        tab = browser.new_page()
        tab.goto(home)
        tab.evaluate("async () => { for (const _ of [2, 3, 4]) await more() }")
        assert tab.locator("h1").all_inner_texts() == ["1", "2", "3", "4"]
        tab.goto(home + "app/")
        assert tab.title() == "whole"


def test_no_name_or_rule_that_a_host_refuses(site, save, out, tmp_path):
    long = "/index.php?title=" + "%D0%97%D0%B0" * 75
    site["/"] = a("/What%3F", "/C%23", "/about", long) + "<script src=/_worker.js></script>"
    site.update(
        {"/about": redirect("/about.html"), "/_worker.js": "var w", ...: lambda seen: page(seen.target)}
    )
    save()
    sitecrawl.export(out, public := tmp_path / "public")
    assert [
        file for file in public.rglob("*") if {"?", "#"} & set(file.name) or file.name == "_worker.js"
    ] == []
    assert "/about /about.html" not in (public / "_redirects").read_text("utf-8")
    rules = (public / "_archive/nginx.conf").read_text("utf-8")
    assert "title=" in rules and max(map(len, rules.split())) < 4096


def exported(out, target, **options):
    sitecrawl.export(out, target, **options)
    return {
        file.relative_to(target).as_posix(): file.read_bytes() for file in target.rglob("*") if file.is_file()
    }


def test_a_sites_own_git_folder_does_not_replace_the_users(site, save, out, tmp_path):
    site.update({"/": a("/.git/HEAD"), "/.git/HEAD": Served("theirs", type="application/octet-stream")})
    save()
    assert not [path for path in exported(out, tmp_path / "p") if path.startswith(".git")]
    (tmp_path / "p/.git").mkdir()
    (tmp_path / "p/.git/HEAD").write_text("mine")
    assert exported(out, tmp_path / "p")[".git/HEAD"] == b"mine"


def test_an_excluded_page_takes_its_old_attachments_and_every_feed_along(site, save, out, tmp_path):
    pay = site.url + "staff/pay"
    feeds = {
        "/cdata.xml": f"<rss><link><![CDATA[{pay}]]></link>SECRET</rss>",
        "/tracked.xml": f"<rss><link>{pay}?utm_source=rss</link>SECRET</rss>",
        "/search.json": '{"url": "staff/pay/index.html", "text": "SECRET"}',
        "/llms-full.txt": f"Source: {pay}\nSECRET",
    }
    site.update(feeds | {"/": a(pay, *feeds, "/open.bin"), "/open.bin": "open", ...: "SECRET"})
    site.update({"/": site["/"] + a("/prices.json"), "/prices.json": '["faculty/staff/pay and fees"]'})
    for year in (2025, 2026):
        site["/staff/pay"] = a(f"/{year}.bin", "/open.bin") + "<link rel=stylesheet href=/pay.css>"
        site["/pay.css"] = f"p {{ background: url(/{year}.gif) }}"
        save()
    files = exported(out, tmp_path / "p", exclude="/staff/")
    assert {"open.bin", "prices.json"} < set(files) and not [
        path for path, body in files.items() if b"SECRET" in body
    ]


@pytest.mark.parametrize("base_url", [None, "http://new.test/"])
def test_the_old_address_stays_in_text_and_in_another_sites_address(site, save, out, tmp_path, base_url):
    kept = f"<pre>curl {site.url}install.sh</pre><a href='http://archive.test/2020/{site.url}old'>Old</a>"
    site["/"] = page("Home", f"{kept}<meta itemprop=url content={site.url}about>")
    save()
    front = exported(out, tmp_path / "p", base_url=base_url)["index.html"].decode()
    assert kept in front and f"content={base_url or '/'}about" in front


def test_a_hidden_field_that_holds_a_pages_id_is_no_token(site, save, out, tmp_path):
    order, token = "3f2b8c1e-7a44-4d0b-9c55-0e1f2a3b4c5d", "k3Yq8Zr2LmN7vB5xT1cW9aHd"
    fields = "".join(f"<input type=hidden name=x value={value}>" for value in (order, token))
    site.update({"/": page(f"Order {order}", f"<img src=/{order}/i.gif>{fields}"), f"/{order}/i.gif": GIF})
    site.update({"/": site["/"] + a("/private/"), "/private/": a(f"/private/{token}/"), ...: "Feed"})
    save(site.url.replace("//", "//ada:Tr0ub4dor@"))
    front = exported(out, tmp_path / "p", exclude="/private/")["index.html"].decode()
    assert f"{order}/i.gif" in front and f"Order {order}" in front and token not in front


def test_data_that_is_also_a_download_names_the_new_home(site, save, out, tmp_path):
    data = f'{{"next": "{site.url}tea"}}'
    site["/"] = page("Front", a("/both.json", "/only.json") + "<script>fetch('/both.json')</script>")
    site.update({"/both.json": data, "/only.json": data})
    save()
    sitecrawl.export(out, tmp_path / "public")
    found = [(tmp_path / "public" / name).read_text("utf-8") for name in ("both.json", "only.json")]
    assert found == ['{"next": "/tea"}', data]


@pytest.mark.parametrize("top", ["", "<!doctype html>", "<!doctype html><body>"])
def test_a_page_without_an_html_tag_can_be_searched(site, save, out, tmp_path, browser, top):
    site["/"] = f"{top}<title>Home</title><form action=/find><input name=q></form>" + a("/kettles")
    site["/kettles"] = f"{top}<title>Kettles</title><p>Copper ones boil soonest."
    save()
    sitecrawl.export(out, tmp_path / "www")

    with hosting(tmp_path / "www") as host:
        tab = browser.new_page()
        tab.goto(host)
        tab.fill("[name=q]", "copper")
        tab.press("[name=q]", "Enter")
        tab.get_by_role("link", name="Kettles").click()
        tab.wait_for_url(host + "kettles/")
        assert "boil soonest" in tab.inner_text("body")


@pytest.mark.parametrize(
    ("lengths", "longest"), [([], 0), ([10, 90], 90), ([10, 200], 90), ([60, 10, 70], 45), ([200] * 4, 25)]
)
def test_only_the_longest_texts_are_cut_to_fit(lengths, longest):
    assert hosted_search.longest_that_fits(lengths, 100) == longest


def test_a_site_with_too_much_text_is_searched_by_its_beginnings(site, save, out, tmp_path, monkeypatch):
    pytest.importorskip("pagefind")
    site.update({"/": a("/long"), "/long": f"<p>Copper &lt;kettles{' boil' * 100} soonest"})
    save()
    monkeypatch.setattr(hosted_search, "MOST_TEXT", 105)
    assert "only the first 100 characters of 1 page" in " ".join(
        sitecrawl.export(out, tmp_path / "www").notes
    )
    indexed = b"".join(gzip.decompress(file.read_bytes()) for file in tmp_path.glob("www/**/*.pf_fragment"))
    assert b"kettles" in indexed and b"soonest" not in indexed
