"""Passwords, cookies and proxies: where they go, and where they never do."""

import base64

import pytest

import sitecrawl
from sitecrawl.net.logins import read_cookies
from tests.loopback import GIF, Served, a, redirect
from tests.running import left_out, scrapy_crawl

BASIC = "Basic " + base64.b64encode(b"ann:s3cr@t-word").decode()
LINE = ".example.com\tTRUE\t/\tFALSE\t0\tsid\tabc"


def test_credentials_reach_the_site_and_nothing_else(site, other, tmp_path):
    cookies, results = tmp_path / "cookies.txt", tmp_path / "results"
    cookies.write_text("#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tfirst-token\n")
    page = f"<img src={other.url}a.gif><img src=/away>" + a("/two")
    site["/"] = Served(page, headers={"Set-Cookie": "sid=second-token"})
    site.update({"/away": redirect(other.url + "b.gif"), "/two": "two"})
    other[...] = GIF
    done = scrapy_crawl(
        *("savesite", "-L", "DEBUG", "-O", results / "pages.jl", f"-sSITECRAWL_OUTCOME={results}/end.json"),
        start=site.url.replace("//", "//ann:s3cr%40t-word@"),
        out=results,
        report=results / "report.html",
        warc=results / "site.warc",
        cookies=cookies,
        assets="all",
    )
    sent = {seen.target: (seen.headers["Authorization"], seen.headers["Cookie"]) for seen in site.seen}
    assert (sent["/"], sent["/two"]) == ((BASIC, "sid=first-token"), (BASIC, "sid=second-token"))
    assert sorted(other.asked) == ["/a.gif", "/b.gif"]
    written = [file.read_bytes().decode("latin-1") for file in results.rglob("*") if file.is_file()]
    everywhere = "".join([done.stderr, repr(other.seen), *written])
    assert [secret for secret in ("t-word", BASIC[6:], "-token") if secret in everywhere] == []


def test_a_signed_in_crawl_does_not_log_itself_out(site, save):
    exits = ["/logout", "/user/sign-out/", "/index.php?action=logout", "/x"]
    site.update(
        {"/": a(*exits[:-1], "/blog/why-we-logout-idle-users") + "<a href=/x>Log out</a>", ...: "page"}
    )
    assert left_out(save(site.url.replace("//", "//a:b@"))) == dict.fromkeys(exits, "logout")
    assert left_out(save()) == {}


def test_a_start_that_wants_a_login_says_how(site, save):
    site["/"] = Served(status=401)
    with pytest.raises(sitecrawl.CrawlError, match=r"401.*user:password@"):
        save()


@pytest.mark.parametrize(
    "data",
    [
        f"# Netscape HTTP Cookie File\r\n\r\n{LINE}\r\n".encode(),
        LINE.encode("utf-8-sig"),
        LINE.encode("utf-16"),
        LINE.replace("\t", "   ").encode(),
        LINE.replace("\t0\t", "\t4102444800.5\t").lower().encode(),
        f"{LINE}\n.example.com\tTRUE\t/\tFALSE\t1\texpired\tx".encode(),
    ],
)
def test_cookies_as_people_save_them(tmp_path, data):
    (tmp_path / "c").write_bytes(data)
    assert [(c.domain, c.name, c.value) for c in read_cookies(tmp_path / "c")] == [
        (".example.com", "sid", "abc")
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"value": "abc"}]', "Netscape"),
        ("#\nsid=abc", "line 2"),
        (LINE + "\x1b[0m", "line 1"),
        (LINE.replace("0", "inf"), "line 1"),
    ],
)
def test_other_files_are_refused_without_being_quoted(tmp_path, text, said):
    (tmp_path / "c").write_text(text)
    with pytest.raises(sitecrawl.UsageError, match=said) as raised:
        read_cookies(tmp_path / "c")
    assert "abc" not in str(raised.value)


def test_the_usual_proxy_variables(site, other, save, names, monkeypatch):
    other["http://far.test/"], site["/"] = "through the proxy", "direct"
    monkeypatch.setenv("http_proxy", other.url.replace("//", "//ann:s3cr%40t-word@"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert save("http://far.test/").front_page.read_text() == "through the proxy"
    assert save().front_page.read_text() == "direct"
    assert {(seen.target[:15], seen.headers["Proxy-Authorization"]) for seen in other.seen} == {
        ("http://far.test", BASIC)
    }


def test_through_a_tunnel_each_password_goes_to_its_owner(make_site, tls, other, save, monkeypatch):
    secure = make_site(tls=tls)
    secure["/"] = "through the tunnel"
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.path))
    monkeypatch.setenv("https_proxy", other.url.replace("//", "//ann:s3cr%40t-word@"))
    assert save(secure.url.replace("//", "//a:b@")).front_page.read_text() == "through the tunnel"
    for server, sent in ((other, (BASIC, None)), (secure, (None, "Basic YTpi"))):
        headers = server.seen[-1].headers
        assert (headers.get("Proxy-Authorization"), headers.get("Authorization")) == sent
