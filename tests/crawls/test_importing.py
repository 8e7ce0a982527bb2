"""Archives and other copiers' folders come in with their own addresses and dates."""

import gzip
import os
import random
import subprocess
import time
import zipfile
from datetime import UTC, datetime

import brotli
import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.papers import digest, record, response, warc
from tests.support.running import SITECRAWL, contents, path_of, program, run
from tests.support.sprawl import prose
from tests.support.systems import make_symlink

TOP = "http://old.test/"
PAGES = {f"{n}.html": prose(n) for n in range(6)}


def crawl():
    return [response(TOP, a(*PAGES)), *(response(TOP + name, body) for name, body in PAGES.items())]


def stored_bytes(out):
    return b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())


@pytest.fixture(autouse=True)
def verified(out):
    yield
    for site in sites(out) if list(out.glob(".sitecrawl/*/manifest.sqlite")) else ():
        assert not verify(site) or verify(site).damage == []


def test_every_way_to_store_a_body(out, tmp_path):
    packed = gzip.compress(b"<p>zipped")
    in_chunks = b"3;x=y\r\n" + packed[:3] + b"\r\n%x\r\n" % (len(packed) - 3) + packed[3:] + b"\r\n0\r\n\r\n"
    chunked, zipped = "Transfer-Encoding: chunked", "Content-Encoding: gzip"
    later = warc(
        tmp_path / "2.warc",
        record("revisit", TOP + "again", b"", Payload_Digest=digest(in_chunks)),
        response(TOP + "br", brotli.compress(b"<p>brotli"), headers=["Content-Encoding: br"]),
        response(TOP + "unpacked", "<p>as it is", headers=[chunked, zipped]),
        response(TOP + "old", "", 301, ["Location: /br#top"]),
        response(TOP + "busy", "no", 503),
        response(TOP + "big.bin", bytes(2_000_000), type="application/octet-stream"),
        response(TOP + "form", "<p>thanks", Record_ID="<urn:x:1>"),
        record("request", TOP + "form", b"POST /form HTTP/1.1\r\n\r\n", Concurrent_To="<urn:x:1>"),
    )
    first = warc(
        tmp_path / "1.warc.gz",
        response(TOP, a("/old", "/lacking") + "<img src=//cdn.test/i.gif>"),
        response("http://cdn.test/i.gif", GIF, type="image/gif"),
        response(TOP + "chunks", in_chunks, headers=[chunked, zipped]),
        response(TOP + "..%2f..%2fup/../../con", "<p>inside"),
    )
    result = sitecrawl.import_(later, first, out=out)
    [site] = result.sites
    assert (result.exit_code, site.missing, sum(site.passed_over.values())) == (0, 1, 2)
    shown = [sitecrawl.show(TOP + name, out) for name in ("chunks", "again", "br", "unpacked", "con")]
    assert shown == [b"<p>zipped", b"<p>zipped", b"<p>brotli", b"<p>as it is", b"<p>inside"]
    assert b'"br.html#top"' in contents(out)["index.html"] and contents(out)["_hosts/cdn.test/i.gif"] == GIF
    assert sitecrawl.versions(TOP, out)[0].fetched == datetime(2009, 5, 31, 12, tzinfo=UTC)
    assert sitecrawl.fates("/lacking", out)[0].reason == "not_imported"
    assert {path.name for path in tmp_path.iterdir()} == {"1.warc.gz", "2.warc", "out"}

    before = contents(out)
    assert sitecrawl.import_(first, later, out=out).sites[0].runs == []
    assert contents(out) == before and len(sitecrawl.history(out)) == 1


def test_a_revisit_finds_its_original_in_an_earlier_import_or_is_named(out, tmp_path):
    def revisit(name, body):
        fields = {"Payload_Digest": digest(body), "Refers_To_Target_URI": TOP}
        return record("revisit", TOP + name, b"", date="2010-01-01T00:00:00Z", **fields)

    sitecrawl.import_(warc(tmp_path / "1.warc", response(TOP, "<p>one")), out=out)
    result = sitecrawl.import_(
        warc(tmp_path / "2.warc", revisit("a", b"<p>one"), revisit("b", b"?")), out=out
    )
    assert sitecrawl.show("/a", out) == b"<p>one" and [f"{TOP}b" in fault for fault in result.damage] == [
        True
    ]


def test_two_crawls_of_one_day_are_two_runs(out, tmp_path):
    files = [
        warc(tmp_path / f"{hour}.warc", response(TOP, f"<p>at {hour}", date=f"2009-05-31T{hour}:00:00Z"))
        for hour in (10, 16)
    ]
    sitecrawl.import_(*files, tmp_path / "10.cdx", out=out)
    assert [change.added for change in sitecrawl.changes(out)] == [["16"]]


def test_an_arc_file(out, tmp_path):
    about = b"1 0 Test\nURL IP-address Archive-date Content-type Archive-length\n"
    block = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>old"
    header = b"filedesc://a.arc 0.0.0.0 19990101000000 text/plain %d\n%s\n" % (len(about), about)
    page = b"%s 192.0.2.1 19990102030405 text/html %d\n%s\n" % (TOP.encode(), len(block), block)
    assert sitecrawl.import_(warc(tmp_path / "a.arc.gz", header, page), out=out).exit_code == 0
    assert sitecrawl.show(TOP, out, at="1999-06-01") == b"<p>old"


def test_cookies_and_credentials_are_not_stored(out, tmp_path):
    cookie, password = "a8f3K2mQ9zL4xW7v", "correct-horse"
    (tmp_path / "in").mkdir()
    sent = f"GET / HTTP/1.1\r\nCookie: sid={cookie}\r\nAuthorization: Basic dTpjb3JyZWN0LWhvcnNl\r\n\r\n"
    archive = warc(
        tmp_path / "in" / "a.warc",
        response(f"http://u:{password}@old.test/", f"{password}{a(f'/a?s={cookie}')}"),
        response(f"{TOP}a?s={cookie}", "<p>next", headers=[f"Set-Cookie: sid={cookie}"]),
        record("request", TOP, sent.encode()),
    )
    assert sitecrawl.import_(archive.parent, out=out).sites[0].missing == 0
    assert cookie.encode() not in stored_bytes(out) and password.encode() not in stored_bytes(out)


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz", "a.wacz"])
@pytest.mark.parametrize("harm", ["flip", "cut", "gap"])
def test_damage_costs_only_the_records_that_it_touches(tmp_path, name, harm):
    pieces = crawl() if name == "a.warc" else list(map(gzip.compress, crawl()))
    for seed in range(3):
        chance = random.Random(seed)
        victim = chance.randrange(1, len(pieces))
        place = len(b"".join(pieces[: victim + 1])) - chance.randrange(20, 100)
        whole = b"".join(pieces)
        path = tmp_path / name
        if name == "a.wacz":
            with zipfile.ZipFile(path, "w") as package:
                package.writestr("archive/../../a.warc.gz", whole)
            place += path.read_bytes().index(whole)
            whole = path.read_bytes()
        rest = {"flip": b"\xff" + whole[place + 1 :], "cut": b"", "gap": whole[place + 9 :]}[harm]
        path.write_bytes(whole[:place] + rest)

        result = sitecrawl.import_(path, out=tmp_path / str(seed))
        expected = list(PAGES)[: victim - 1] + (list(PAGES)[victim:] if harm != "cut" else [])
        saved = contents(tmp_path / str(seed))
        assert result.exit_code == 3 and set(saved) == {"index.html", *expected}
        assert all(saved[page] == PAGES[page].encode() for page in expected)


def test_a_bomb_is_refused_and_the_rest_comes_in(out, tmp_path):
    zeros = bytes(80_000_000)
    in_a_body = response(TOP + "a", gzip.compress(zeros), headers=["Content-Encoding: gzip"], type="x/y")
    archive = warc(tmp_path / "a.warc.gz", record("resource", TOP + "b", zeros), in_a_body, *crawl())
    done = run([*SITECRAWL, "import", archive, "--out", out])
    assert done.returncode == 3 and done.stdout.count("unpacks to over 200") == 2 and len(contents(out)) == 7


def test_an_older_capture_never_replaces_a_newer(site, save, out, tmp_path):
    site["/"] = "<p>heron"
    save()
    time.sleep(0.01)
    between = datetime.now(UTC).isoformat()
    save()  # which finds it unchanged, and so stores no new capture

    old = [response(site.url, "<p>otter", date=between), response(site.url, "<p>beaver")]
    [result] = sitecrawl.import_(
        warc(tmp_path / "a.warc", *old, response(site.url + "x", "<p>x")), out=out
    ).sites
    assert (result.runs, result.older) == ([3, 4], 2) and set(contents(out)) == {"index.html", "x.html"}
    assert contents(out)["index.html"] == sitecrawl.show("/", out) == b"<p>heron"
    assert sitecrawl.show("/", out, at="2009-12-31") == b"<p>beaver"
    assert [run.number for run in sitecrawl.history(out)] == [3, 1, 4, 2]
    assert [len(sitecrawl.search("beaver", out, at=at)) for at in (None, "all", 3)] == [0, 1, 1]
    assert [change.added for change in sitecrawl.changes(out, from_run=3, to_run=1)] == [["heron"]]

    assert "only an older import has" in " ".join(sitecrawl.export(out, tmp_path / "public").notes)

    save(keep=1)
    assert [run.number for run in sitecrawl.history(out)] == [3, 4, 5]
    assert sitecrawl.show("/", out, at=3) == b"<p>beaver"


def test_each_site_of_an_archive_gets_the_assets_that_it_uses(out, tmp_path):
    archive = warc(
        tmp_path / "a.warc",
        response(TOP, a("http://two.test/") + "<link rel=stylesheet href=//cdn.test/s.css>"),
        response("http://cdn.test/s.css", "p{background:url(i.gif)}", type="text/css"),
        response("http://cdn.test/i.gif", GIF, type="image/gif"),
        response("http://two.test/", a("/b") + "<iframe src=//player.test/1></iframe>"),
        response("http://two.test/b", "<p>b"),
        response("http://player.test/1", "<p>film"),
        response("http://api.test/data", "{}", type="application/json"),
    )
    sitecrawl.import_(archive, out=out)
    hosts = {site.name: sorted(os.listdir(site.root / "_hosts")) for site in sites(out)}
    assert hosts == {"old.test": ["cdn.test"], "two.test": ["api.test", "player.test"]}


def test_our_own_export_comes_back_and_what_was_removed_does_not(site, save, out, tmp_path):
    site.update({"/": a("/a", "/b", "/old"), "/a": "a", "/b": "b", "/old": redirect("/a")})
    save()
    sitecrawl.export(out, tmp_path / "a.wacz")
    sitecrawl.import_(tmp_path / "a.wacz", out=tmp_path / "new")
    assert contents(tmp_path / "new") == contents(out)
    sitecrawl.remove("/b", out, yes=True)
    assert sitecrawl.import_(tmp_path / "a.wacz", out=out).sites[0].runs == [] and "b.html" not in contents(
        out
    )


@pytest.mark.parametrize(
    "copier",
    [
        ["wget", "-q", "-m", "-p"],
        ["wget", "-q", "-m", "-p", "-k"],
        ["wget", "-q", "-m", "-p", "-k", "-K", "-E", "--restrict-file-names=windows"],
        ["httrack", "-q", "-%!", "-%c100", "-A9999999", "-O", "."],
    ],
    ids=" ".join,
)
def test_a_mirror_comes_in_as_the_site_served_it(site, out, tmp_path, copier):
    pages = ["/about", "/news/", "/p.php?id=1&x=a/b", "/men%C3%BC.html", "/list/?page=2"]
    site["/"] = "<html><head><link rel=stylesheet href='/s.css?v=3'></head>" + a(*pages, "/gone")
    for page in pages:
        site[page.replace("%C3%BC", "ü")] = Served(
            f"<html><head></head>Grüße{prose(page)}{a('/', '/news/')}".encode(), type="text/html"
        )
    site.update({"/s.css?v=3": Served("p{background:url(/i.gif)}", type="text/css"), "/i.gif": GIF})
    (old := tmp_path / "old").mkdir()
    subprocess.run([program(copier[0]), *copier[1:], site.url], cwd=old, capture_output=True, timeout=60)
    site.forget()

    assert sitecrawl.import_(old, out=out, date="2009").exit_code == 0 and site.seen == []
    assert sorted(path_of(hit.url) for hit in sitecrawl.search("grüße", out)) == sorted(pages)
    assert sitecrawl.save(site.url, out=out).counts["new"] == 0
    assert [change.url for change in sitecrawl.changes(out) if ".css" not in change.url] == []


def test_a_folder_of_unknown_date_replaces_nothing_and_no_link_leads_out_of_it(site, save, out, tmp_path):
    site["/"] = "<p>new"
    save()
    (old := tmp_path / "old").mkdir()
    (old / "index.html").write_text("<p>old")
    (tmp_path / "secret.txt").write_text("secret")
    make_symlink(old / "link.txt", tmp_path / "secret.txt")
    with pytest.raises(sitecrawl.UsageError, match="--url"):
        sitecrawl.import_(old, out=out)
    with pytest.raises(sitecrawl.UsageError, match="--date"):
        sitecrawl.import_(old, out=out, url=site.url)
    sitecrawl.import_(old, out=out, url=site.url, date="2009-05")
    assert contents(out) == {"index.html": b"<p>new"} and sitecrawl.show("/", out, at=2) == b"<p>old"


def test_what_is_no_archive_is_refused_before_anything_is_made(out, tmp_path):
    (tmp_path / "notes.txt").write_text("WARC is a format")
    good = warc(tmp_path / "a.warc", *crawl())
    for sources, options, said in [
        ([good, tmp_path / "notes.txt"], {}, "is not a WARC"),
        ([tmp_path / "none.warc"], {}, "cannot read"),
        ([good], {"date": "2009"}, "has its own dates"),
        ([good], {"url": "other.test"}, "It has: old.test"),
    ]:
        with pytest.raises(sitecrawl.UsageError, match=said):
            sitecrawl.import_(*sources, out=out, **options)
    assert not out.exists()


@pytest.mark.parametrize(
    ("address", "name", "comment"),
    [
        ("/ada", "ada.html", ""),
        ("/ada", "ada.1.html", ""),
        ("/p?id=7", "p3f2a.html", "<!-- Mirrored from {} by HTTrack/3.x, Sun, 31 May 2009 12:00:00 GMT -->"),
    ],
)
def test_a_removed_page_does_not_come_back_under_a_copiers_name(
    site, save, out, tmp_path, address, name, comment
):
    site.update({"/": a(address), address: "<p>Quince Lane"})
    save()
    sitecrawl.remove(address, out, yes=True)
    (old := tmp_path / "old").mkdir()
    (old / name).write_text(comment.format(f"127.0.0.1:{site.port}{address}") + "<html><p>4 Quince Lane")
    (old / "other.html").write_text("<html><p>Kept")
    sitecrawl.import_(old, out=out, url=site.url, date="2009")
    assert "other.html" in contents(out) and list(sitecrawl.search("quince", out, at="all")) == []


def test_a_copiers_ending_is_taken_off_where_the_copy_has_the_page_without(site, save, out, tmp_path):
    site.update({"/": a("/about"), "/about": "<p>New"})
    save()
    (old := tmp_path / "old").mkdir()
    (old / "index.html").write_text("<html>" + a("about.html"))
    (old / "about.html").write_text("<html><p>Old")
    sitecrawl.import_(old, out=out, url=site.url, date="2009")
    assert set(contents(out)) == {"index.html", "about.html"}
    assert b"Old" in sitecrawl.show("/about", out, at=2) and b'"/about"' in sitecrawl.show("/", out, at=2)


@pytest.mark.parametrize("markup", ["<form><input type=password></form>", "<title>Error</title>Try later"])
def test_a_form_or_an_error_replaces_no_page(out, tmp_path, markup):
    sitecrawl.import_(warc(tmp_path / "1.warc", *crawl()), out=out)
    before = contents(out)
    later = warc(tmp_path / "2.warc", response(TOP + "1.html", markup, Date="2012-01-01T00:00:00Z"))
    [site] = sitecrawl.import_(later, out=out).sites
    assert contents(out) == before and sum(site.passed_over.values()) == 1


@pytest.mark.parametrize(
    ("further", "is_private"),
    [
        (response(TOP + "me", a("/logout")), True),
        (record("request", TOP, b"GET / HTTP/1.1\r\nAuthorization: Bearer abcdefgh12\r\n\r\n"), True),
        (response(TOP + "me", a("/login", "http://other.test/logout")), False),
    ],
    ids=["a way to log out", "a password", "neither"],
)
def test_an_export_warns_of_an_archive_that_was_made_signed_in(out, tmp_path, further, is_private):
    sitecrawl.import_(warc(tmp_path / "1.warc", *crawl(), further), out=out)
    said = run([*SITECRAWL, "export", out, tmp_path / "public"])
    assert ("may be private" in said.stdout + said.stderr) is is_private


def test_what_only_an_old_archive_has_is_not_new(site, save, out, tmp_path):
    site.update({"/": "<p>heron", "/x": Served(status=403)})
    save()
    sitecrawl.import_(warc(tmp_path / "a.warc", response(site.url + "x", "<p>x")), out=out)
    assert save().counts["added"] == 0 and sitecrawl.changes(out) == []


def test_a_folder_with_both_names_keeps_both_pages(site, save, out, tmp_path):
    site.update({"/": a("/about"), "/about": "<p>New"})
    save()
    (old := tmp_path / "old").mkdir()
    (old / "about").write_text("<html><p>Old")
    (old / "about.html").write_text("<html><p>Another")
    sitecrawl.import_(old, out=out, url=site.url, date="2009")
    assert b"Old" in sitecrawl.show("/about", out, at=2) and b"Another" in sitecrawl.show("/about.html", out)
