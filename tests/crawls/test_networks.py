"""Other people's networks: proxies, TLS and Digest servers, all on loopback."""

import select
import socket
import socketserver
import threading

import pytest

import sitecrawl
from tests.support.loopback import Served, a
from tests.support.running import NO_RETRIES
from tests.support.systems import needs


class SocksHandler(socketserver.BaseRequestHandler):
    """A SOCKS5 proxy that wants ann's password, and leads every name but dead.test to loopback."""

    def handle(self):
        near = self.request
        near.recv(99)
        near.sendall(b"\5\2")
        if near.recv(99) != b"\1\3ann\3p@w":
            return near.sendall(b"\1\1")
        near.sendall(b"\1\0")
        asked = near.recv(300)
        host = asked[5:-2].decode() if asked[3] == 3 else socket.inet_ntoa(asked[4:8])
        self.server.hosts.add(host)
        if host == "dead.test":
            return near.sendall(b"\5\4\0\1" + bytes(6))
        with socket.create_connection(("127.0.0.1", int.from_bytes(asked[-2:]))) as far:
            near.sendall(b"\5\0\0\1" + bytes(6))
            onward = {far: near, near: far}
            while (ready := select.select(onward, [], [], 30)[0]) and (data := ready[0].recv(65536)):
                onward[ready[0]].sendall(data)
        return None


@pytest.fixture
def socks():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), SocksHandler) as server:
        server.daemon_threads, server.hosts = True, set()
        server.place = f"ann:p%40w@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def verdicts(site):
    return {
        link["url"]: link["verdict"] for link in sitecrawl.links(site.url, check=1, settings=NO_RETRIES).items
    }


def failure(save, *start):
    with pytest.raises(sitecrawl.CrawlError) as caught:
        save(*start, settings=NO_RETRIES)
    assert "robots" not in str(caught.value)
    return str(caught.value)


def test_all_proxy_with_no_scheme_is_plain_http(make_site, tls, other, save, monkeypatch):
    secure = make_site(tls=tls)
    secure["/"] = "tunnelled"
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.path))
    monkeypatch.setenv("all_proxy", f"127.0.0.1:{other.port}")
    assert save(secure.url).front_page.read_text("utf-8") == "tunnelled"
    assert {seen.method for seen in other.seen} == {"CONNECT"}


@pytest.mark.parametrize(("scheme", "told"), [("socks5", "127.0.0.1"), ("socks5h", "far.test")])
def test_socks(scheme, told, socks, site, save, names, monkeypatch):
    site["/"], names["far.test"] = "far", "127.0.0.1"
    monkeypatch.setenv("all_proxy", f"{scheme}://{socks.place}")
    assert save(f"http://far.test:{site.port}/").front_page.read_text("utf-8") == "far"
    assert socks.hosts == {told} and not any("Proxy-Authorization" in seen.headers for seen in site.seen)


def test_certificates_are_verified_through_socks(socks, make_site, tls, save, monkeypatch):
    secure = make_site(tls=tls)
    secure["/"] = "far"
    monkeypatch.setenv("https_proxy", f"socks5h://{socks.place}")
    assert "bad certificate" in failure(save, secure.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.path))
    assert save(secure.url).front_page.read_text("utf-8") == "far"


def test_the_guard_holds_behind_socks(socks, site, other, save, names, monkeypatch):
    site["/"], names["inner.test"] = f"<img src=http://inner.test:{other.port}/a.gif>", "127.0.0.1"
    monkeypatch.setenv("all_proxy", f"socks5h://{socks.place}")
    result = save(f"http://far.test:{site.port}/", assets="all")
    assert [omission.reason for omission in result.left_out] == ["private"] and not other.seen


def test_a_dead_host_behind_a_proxy_is_broken_where_that_is_sure(site, other, socks, names, monkeypatch):
    expected = {
        site.url.replace("127.0.0.1", "live.test"): "ok",
        "http://gone.test/": "broken",
        "http://said.test/": "broken",
        "https://dead.test/": "broken",
        "http://known.test/": "broken",
        "http://busy.test/": "unverified",
    }
    site["/"], names["known.test"], other[...] = a(*expected), "127.0.0.1", Served(status=502)
    other["http://said.test/robots.txt"] = Served(status=503, headers={"X-Squid-Error": "ERR_DNS_FAIL 0"})
    other["http://busy.test/robots.txt"] = Served(
        status=504, headers={"Proxy-Status": "p; error=dns_timeout"}
    )
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("https_proxy", f"socks5h://{socks.place}")
    names["live.test"] = "127.0.0.1"
    monkeypatch.setenv("no_proxy", "127.0.0.0/8,live.test")
    assert verdicts(site) == expected


def test_a_proxy_that_reaches_no_host_fails_the_run_and_breaks_no_link(site, other, names, monkeypatch):
    hosts = ("a.test", "b.test", "c.test")
    site["/"], other[...] = a(*(f"http://{host}/" for host in hosts)), Served(status=502)
    names.update(dict.fromkeys(hosts, "127.0.0.1"))
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(sitecrawl.CrawlError, match="network seems to be down"):
        verdicts(site)


def test_a_name_that_is_no_punycode_is_a_broken_link(site, names):
    site["/"] = a("http://xn--a.test/", "https://xn--.test/", "http://a^b.test/")
    assert [*verdicts(site).values()] == ["broken"] * 3


def test_a_proxy_whose_name_is_unknown_breaks_no_link(site, names, monkeypatch):
    site["/"] = a("http://far.test/")
    monkeypatch.setenv("http_proxy", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert verdicts(site) == {"http://far.test/": "unverified"}


def test_a_failing_proxy_is_named(site, other, socks, closed_port, save, monkeypatch):
    other[...] = Served(status=407)
    for proxy, said in {
        other.url: "407",
        f"socks5://127.0.0.1:{closed_port}": "cannot be reached",
        f"socks5://x{socks.place}": "refused the login",
        "ftp://ann:secret@127.0.0.1": "unknown scheme",
    }.items():
        monkeypatch.setenv("all_proxy", proxy)
        message = failure(save)
        assert "proxy" in message and said in message and "secret" not in message
    assert not site.seen


def test_a_tls_failure_is_named(site, save):
    assert "secure connection" in failure(save, site.url.replace("http", "https"))


@needs("empty store of certificates")
def test_an_empty_trust_store_falls_back_on_certifi(make_site, tls, save, tmp_path, monkeypatch):
    secure = make_site(tls=tls)
    secure["/"] = "trusted"
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setattr("certifi.where", lambda: str(tls.path))
    assert save(secure.url).front_page.read_text("utf-8") == "trusted"


def test_a_site_that_never_asks_gets_no_password_over_http(site, save):
    site.update({"/": a("/one", "/two"), ...: "A page"})
    assert save(site.url.replace("//", "//a:b@")).counts["pages"] == 3
    assert not any("Authorization" in seen.headers for seen in site.seen)


@pytest.mark.parametrize("asks", ['Digest realm="a, Basic b", nonce="1"', 'NTLM, Basic realm="x"'])
def test_a_server_that_asks_for_more_than_basic_is_not_sent_the_password(site, save, asks):
    site["/"] = Served(status=401, headers={"WWW-Authenticate": asks})
    assert "cannot get" in failure(save, site.url.replace("//", "//a:b@"))
    assert not any(seen.headers.get("Authorization", "").startswith("Basic") for seen in site.seen)


def test_a_basic_site_is_asked_without_the_password_only_once(site, save):
    refusal = Served(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'})
    site[...] = lambda seen: a("/two") if seen.headers.get("Authorization") == "Basic YTpi" else refusal
    assert save(site.url.replace("//", "//a:b@")).counts["pages"] == 2
    assert site.asked == ["/", "/", "/two"]
