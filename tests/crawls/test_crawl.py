"""Order, depth, limits and robots.txt, through real crawls."""

import random
import ssl
import threading
from collections import deque

import pytest

import sitecrawl
from tests.support.loopback import GIF, HANG_UP, Served, a, redirect, sequence
from tests.support.running import NO_RETRIES, by_path, contents, left_out


@pytest.mark.parametrize("seed", range(6))
def test_depth_is_the_shortest_way_whatever_the_timing(site, seed):
    chance = random.Random(seed)
    graph = {f"/{n}": [f"/{k}" for k in chance.sample(range(60), 2)] for n in range(60)} | {
        "/": ["/1", "/2", "/3"]
    }
    moves = {path: chance.choice(list(graph)) for path in chance.sample([f"/{n}" for n in range(4, 60)], 8)}
    moves = {path: to for path, to in moves.items() if to not in moves}
    for path, links in graph.items():
        site[path] = redirect(moves[path]) if path in moves else Served(a(*links))
        site[path].after = chance.choice([0, 0, 0, 0.12])
    depths, queue = {}, deque([("/", 0)])
    while queue:
        path, depth = queue.popleft()
        path = moves.get(path, path)
        if path not in depths and depth <= 4:
            depths[path] = depth
            queue += [(link, depth + 1) for link in graph[path]]
    assert by_path(sitecrawl.crawl(site.url, max_depth=4), "depth") == depths
    assert len(site.asked) == len(set(site.asked))


def test_the_crawl_goes_on_past_a_slow_page(site):
    reached = threading.Event()
    site.update(
        {"/": a("/slow", "/1"), "/1": a("/2"), "/2": a("/3"), "/3": lambda seen: reached.set() or "end"}
    )
    site["/slow"] = lambda seen: a("/3") if reached.wait(20) else "it was waited for"
    assert by_path(sitecrawl.crawl(site.url), "depth") == {"/": 0, "/slow": 1, "/1": 1, "/2": 2, "/3": 2}


def test_breadth_first_and_each_url_once(site):
    site.update(
        {
            "/": a("/a", "/b", "/a#x", "/a?utm_source=x"),
            "/a": a("/a/1", "/"),
            "/b": a("/b/", "/B"),
            ...: "leaf",
        }
    )
    sitecrawl.crawl(site.url, concurrency=1)
    assert site.asked == ["/", "/a", "/b", "/a/1", "/b/", "/B"]


def test_concurrency_is_a_ceiling_that_is_reached(site, save):
    together = threading.Barrier(4, timeout=20)
    site.update({"/": a(*range(40)), ...: lambda seen: Served(str(together.wait()), after=0.02)})
    save(concurrency=4)
    assert (site.most_in_flight, len(site.asked)) == (4, 41)


def test_max_pages_counts_page_requests_only(site, save):
    site["/robots.txt"] = "User-agent: *\nDisallow: /no"
    site["/"] = a("/no1", "/no2", "/old", "/big.gif", "/a", "/b", "/c") + "<img src=/big.gif>"
    site.update({"/old": redirect("/new"), "/big.gif": GIF, ...: "<img src=/i.gif>"})
    result = save(max_pages=3)
    assert sorted(site.asked) == ["/", "/a", "/big.gif", "/i.gif", "/new", "/old"]
    assert left_out(result) == {"/no1": "robots", "/no2": "robots", "/b": "max_pages", "/c": "max_pages"}
    assert result.exit_code == 0


def test_a_page_at_the_depth_limit_gets_its_frames_and_assets(site, save):
    site.update(
        {"/": "<iframe src=/f></iframe>" + a("/no"), "/f": "<link rel=stylesheet href=/s.css>" + a("/no")}
    )
    site.update({"/s.css": "a{b:url(i.gif)}", "/i.gif": GIF})
    assert left_out(save(max_depth=0)) == {"/no": "max_depth"}
    assert site.asked == ["/", "/f", "/s.css", "/i.gif"]


def test_max_time_stops_at_once_and_the_next_run_goes_on(site, save, out):
    site.update({"/": a("/quick", "/slow"), "/quick": "Q", "/slow": sequence(Served(after=600), "S")})
    result = save(max_time=2, timeout=600)
    assert (result.exit_code, left_out(result)) == (
        0,
        {"/slow": "not_yet"},
    ) and "time limit" in result.stopped
    assert f"{site.origin}/slow".encode() in contents(out)["index.html"]
    site.forget()
    assert (save().stopped, site.asked) == (None, ["/slow"])
    assert b'"slow.html"' in contents(out)["index.html"]


def test_bad_links_and_pages_cost_only_themselves(site, save):
    site["/"] = a("http://[x", "/gone", "/secret", "/error", "/drop", "/slow", "/odd", "/ftp", "/fine")
    site.update(
        {"/secret": Served(status=403), "/error": Served(status=500), "/drop": HANG_UP, "/fine": "ok"}
    )
    site.update(
        {"/slow": Served(after=60), "/odd": redirect("http://[y"), "/ftp": redirect("file:///etc/hosts")}
    )
    result = save(timeout=1.5, settings=NO_RETRIES)
    assert left_out(result) == {
        "http://[x": "malformed",
        "/gone": "not_found",
        "/secret": "denied",
        "/error": "server_error",
        "/drop": "cut_off",
        "/slow": "timeout",
        "/odd": "malformed",
        "/ftp": "not_web",
    }
    assert (result.exit_code, result.counts["pages"], by_path(result, "error")["/gone"]) == (
        3,
        2,
        "404 Not Found",
    )


def test_no_other_host_is_asked_even_through_redirects(site, other, save):
    site.update({"/": a(other.url, "/go") + f"<img src={other.url}i><img src=/i>"})
    site.update({"/go": redirect(other.url + "x"), "/i": redirect(other.url + "j")})
    assert left_out(save()) == {"/": "other_host", "/x": "other_host"} | dict.fromkeys(
        ["/i", "/j"], "other_host_asset"
    )
    assert other.seen == []


def test_the_www_twin_and_subdomains(site, save, names, out):
    names.update(dict.fromkeys(["x.test", "www.x.test", "blog.x.test"], "127.0.0.1"))
    bare, www, blog = (f"http://{name}:{site.port}/" for name in names)
    site["/"] = lambda seen: a(bare + "a", blog + "b") if "www." in seen.headers["Host"] else redirect(www)
    site[...] = "leaf"
    save(bare)
    assert set(contents(out)) == {"index.html", "a.html"}
    save(bare, scope="subdomains")
    assert set(contents(out)) == {"index.html", "a.html", f"_hosts/blog.x.test_{site.port}/b.html"}


def test_path_scope_follows_the_starts_redirect(site, save):
    site.update({"/guide": redirect("/guide/"), "/guide/": a("one", "/shop"), ...: "leaf"})
    assert left_out(save(site.url + "guide", scope="path")) == {"/shop": "outside_path"}


def test_a_lap_for_a_cookie_is_no_loop(site, save, out):
    site["/"] = lambda seen: (
        a("/x", "/self") if seen.headers.get("Cookie") == "k=v" else redirect("/set", 302)
    )
    site["/set"] = Served(status=302, headers={"Location": "/", "Set-Cookie": "k=v"})
    site.update({"/x": redirect("/y"), "/y": redirect("/x"), "/self": redirect("/self")})
    assert sorted(left_out(save()).values()) == ["redirect_loop"] * 2
    assert list(contents(out)) == ["index.html"]


@pytest.mark.parametrize(
    ("robots", "asked"),
    [
        ("User-agent: *\nDisallow: /\n\nUser-agent: SiteCrawl/2.0\nDisallow: /a\n", ["/", "/b", "/c"]),
        (redirect("/robots.txt"), ["/", "/a", "/b", "/c"]),
        (sequence(Served(status=503), "User-agent: *\nDisallow: /b\n"), ["/", "/a", "/c"]),
    ],
    ids=["our group", "loop", "passing fault"],
)
def test_robots(site, robots, asked):
    site.update({"/robots.txt": robots, "/": a("/a", "/b", "/c"), ...: "leaf"})
    sitecrawl.crawl(site.url)
    assert sorted(site.asked) == asked


def test_robots_may_redirect_anywhere_and_holds_for_all_who_wait(site, other, save):
    site.update(
        {
            "/robots.txt": redirect(other.url + "rules"),
            "/": "".join(f"<img src={other.url}{n}>" for n in range(9)),
        }
    )
    other.update(
        {
            "/rules": "User-agent: *\nDisallow: /x",
            "/robots.txt": Served("User-agent: *\nDisallow: /", after=0.3),
        }
    )
    assert list(left_out(save(assets="all")).values()) == ["robots"] * 9
    assert other.asked == ["/rules"]


@pytest.mark.parametrize("robots", [Served(status=500), HANG_UP, "User-agent: *\nDisallow: /"])
def test_a_start_that_robots_keeps_us_from(site, save, robots):
    site.update({"/robots.txt": robots, "/": "front"})
    with pytest.raises(sitecrawl.CrawlError, match=r"robots\.txt"):
        save(settings=NO_RETRIES)
    assert site.asked == []
    assert save(settings={"ROBOTSTXT_OBEY": False}).counts["pages"] == 1


def test_certificates_are_verified(make_site, tls, save, monkeypatch):
    secure = make_site(tls=tls)
    secure["/"] = "front"
    with pytest.raises(sitecrawl.CrawlError, match="certificate"):
        save(secure.url)
    assert save(secure.url, settings={"DOWNLOAD_VERIFY_CERTIFICATES": False}).counts["pages"] == 1
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.path))
    assert save(secure.url).counts["pages"] == 1
    assert secure.seen[-1].headers["User-Agent"].startswith("sitecrawl/")


def test_a_link_to_what_is_not_saved_becomes_absolute(site, save):
    site["/"] = a("go?u=http://o.test/", "HTTP://O.test/") + '<meta http-equiv=refresh content="9;url=">'
    saved = save().front_page.read_text("utf-8")
    assert saved == site["/"].replace('"go', f'"{site.url}go') and sorted(site.asked)[1:] == [
        "/go?u=http://o.test/"
    ]


def test_a_lap_for_a_cookie_behind_a_slow_page(site, save, out):
    site.update({"/": a("/slow", "/near"), "/slow": Served("x", after=0.5), "/near": a("/lap")})
    site["/lap"] = sequence(redirect("/lap", 302), Served("in", after=1))
    assert save().exit_code == 0 and contents(out)["lap.html"] == b"in"


def test_scrapys_tls_settings_hold(make_site, tls, save):
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    secure, unverified = make_site(tls=tls), {"DOWNLOAD_VERIFY_CERTIFICATES": False, "RETRY_TIMES": 0}
    secure["/"] = "front"
    assert save(secure.url, settings=unverified | {"DOWNLOAD_TLS_MIN_VERSION": "TLSv1.2"}).exit_code == 0
    with pytest.raises(sitecrawl.CrawlError):
        save(secure.url, settings=unverified | {"DOWNLOAD_TLS_MIN_VERSION": "TLSv1.3"})
