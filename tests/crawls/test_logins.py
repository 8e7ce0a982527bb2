"""Passwords, cookies and proxies: where they go, and where they never do."""

import base64

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import left_out, scrapy_crawl

BASIC = "Basic " + base64.b64encode(b"ann:s3cr@t-word").decode()


def test_credentials_reach_the_site_and_nothing_else(site, other, tmp_path):
    cookies, results = tmp_path / "cookies.txt", tmp_path / "results"
    cookies.write_text("#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tfirst-token\n")
    page = f"<img src={other.url}a.gif><img src=/away>" + a("/two")
    site["/"] = Served(page, headers={"Set-Cookie": "sid=second-token"})
    site["/away"] = redirect(other.url + "b.gif")
    site["/two"] = lambda seen: "two" if "Authorization" in seen.headers else Served(status=401)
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
    sent = [
        (seen.target, seen.headers.get("Authorization"), seen.headers.get("Cookie")) for seen in site.seen
    ]
    assert {("/", None, "sid=first-token"), ("/two", BASIC, "sid=second-token")} <= set(sent)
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


def test_the_usual_proxy_variables(site, other, save, names, monkeypatch):
    other["http://far.test/"], site["/"] = "through the proxy", "direct"
    monkeypatch.setenv("http_proxy", other.url.replace("//", "//ann:s3cr%40t-word@"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert save("http://far.test/").front_page.read_text("utf-8") == "through the proxy"
    assert save().front_page.read_text("utf-8") == "direct"
    assert {(seen.target[:15], seen.headers["Proxy-Authorization"]) for seen in other.seen} == {
        ("http://far.test", BASIC)
    }


def test_through_a_tunnel_each_password_goes_to_its_owner(make_site, tls, other, save, monkeypatch):
    secure = make_site(tls=tls)
    secure["/"] = "through the tunnel"
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.path))
    monkeypatch.setenv("https_proxy", other.url.replace("//", "//ann:s3cr%40t-word@"))
    assert save(secure.url.replace("//", "//a:b@")).front_page.read_text("utf-8") == "through the tunnel"
    for server, sent in ((other, (BASIC, None)), (secure, (None, "Basic YTpi"))):
        headers = server.seen[-1].headers
        assert (headers.get("Proxy-Authorization"), headers.get("Authorization")) == sent


@pytest.mark.parametrize(("password", "is_whole"), [("documentation", False), ("open sesame", True)])
def test_a_password_that_is_a_word_in_addresses_is_named_as_the_cause(site, save, out, password, is_whole):
    site.update({"/": a("/documentation/intro"), "/documentation/intro": "<p>Begin here"})
    save(site.url.replace("//", f"//ann:{password}@"))
    [run] = sitecrawl.history(out)
    assert (run.whole, "hold your password" in run.verdict) == (is_whole, not is_whole)
