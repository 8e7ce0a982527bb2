"""extlinks: what it lists, and the verdicts that it gives."""

import itertools
import random
import socket

import pytest

import sitecrawl
from sitecrawl.model import limits
from tests.support.loopback import GIF, HANG_UP, Served, a, redirect, sequence
from tests.support.running import NO_RETRIES, by_path, path_of


def column(result, field="url"):
    return [row[field] for row in result.items]


def test_a_row_for_each_link_that_leaves(site, other):
    site["/"] = a("/in", "mailto:a@b.test", "tel:1", "javascript:f()", "/go") + (
        f'<a href="{other.url}a.pdf?x=1&amp;y=2#page=3" rel="nofollow">The\n paper</a>'
        '<link rel=preconnect href="https://hint.test"><img src="https://cdn.test/i.gif">'
    )
    site.update(
        {"/in": a(f"{other.url}a.pdf?x=1&y=2#page=3", "ftp://old.test/f"), "/go": redirect(other.url)}
    )
    found = {row.url: row for row in sitecrawl.links(site.url).items}
    assert set(found) == {f"{other.url}a.pdf?x=1&y=2#page=3", "ftp://old.test/f", other.url}
    assert found[f"{other.url}a.pdf?x=1&y=2#page=3"] == {
        "url": f"{other.url}a.pdf?x=1&y=2#page=3",
        "host": "127.0.0.1",
        "source": site.url,
        "text": "The paper",
        "rel": "nofollow",
        "kind": "link",
        "internal": False,
        "depth": 0,
        "via": None,
        "original_link": f"{other.url}a.pdf?x=1&y=2#page=3",
        "file": None,
        "line": 6,
        "failing_since": None,
        "suggestion": None,
    }
    assert (found[other.url].via, found[other.url].source, other.seen) == (site.url + "go", site.url, [])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "/x /y"),
        ({"unique": False}, "/x /x /y"),
        ({"max_depth": 0, "internal": True}, "/in /x"),
        ({"assets": "all"}, "/font /i /x /y"),
        ({"exclude": "/y"}, "/x"),
    ],
)
def test_arguments_choose_the_rows(site, arguments, expected):
    site["/"] = a("/in", "https://o.test/x", "https://o.test/x") + "<link rel=stylesheet href=s.css>"
    site["/in"] = a("https://o.test/x", "https://o.test/y") + "<img src=https://o.test/i>"
    site["/s.css"] = "@font-face{src:url(https://o.test/font)}"
    rows = sitecrawl.links(site.url, **arguments).items
    assert (
        sorted(path_of(row.url) for row in rows if row.kind == "link" or not row.internal) == expected.split()
    )


def test_the_sites_own_files_are_not_downloaded(site):
    pieces = itertools.repeat(bytes(limits.MIB), 200)
    site.update({"/": a("/big.bin"), "/big.bin": Served(pieces)})
    assert sitecrawl.links(site.url).exit_code == 0
    assert len(list(pieces)) > 100


def test_with_no_start_it_takes_the_site_last_saved(site, other, out):
    site["/"], other["/"] = a("https://first.test/"), a("https://last.test/")
    for saved in (site, other):
        sitecrawl.save(saved.url, out=out)
    result = sitecrawl.links(out=out)
    assert column(result) == ["https://last.test/"] and other.url in result.notes[0]


def test_verdicts(site, other):
    challenge = "<title>Just a moment...</title>"
    answers = {
        "ok": {
            "/fine": "x",
            "/shaky": sequence(Served(status=500), HANG_UP, "x"),
            "/file.gif#frame": GIF,
            "/id#é": "<p id=é>",
        },
        "moved": {"/older#n": redirect("/name", 308)},
        "missing-anchor": {"/name#N": "<a name=n></a>", "/via#nope": redirect("/id")},
        "broken": {
            **{f"/{status}": Served(status=status) for status in (404, 500)},
            "/loop": redirect("/loop"),
            "/lost": redirect("/404"),
        },
        "unverified": {
            **{f"/{status}": Served(status=status) for status in (403, 429, 503)},
            "/slow": Served(after=30),
            "/private": "x",
            "/wall": Served(status=404, headers={"cf-mitigated": "challenge"}),
            "/wait#part": challenge,
        },
    }
    expected = {link: verdict for verdict, links in answers.items() for link in links}
    other.update({link.partition("#")[0]: it for links in answers.values() for link, it in links.items()})
    other["/robots.txt"] = "User-agent: *\nDisallow: /private"
    site["/"] = a(*(other.origin + link for link in expected))
    result = sitecrawl.links(site.url, check=True, timeout=1)
    assert by_path(result, "verdict") == expected and result.exit_code == 3
    assert by_path(result, "final_url")["/older#n"] == other.url + "name#n"
    assert all(column(result, "reason")) and "/private" not in other.asked


def test_hosts_that_cannot_be_reached(site, make_site, tls, names, closed_port):
    expected = {
        "http://no-such-host.test/": "broken",
        f"http://127.0.0.1:{closed_port}/": "broken",
        make_site(tls=tls).url: "broken",
        "ftp://old.test/": "unverified",
    }
    site["/"] = a(*expected)
    result = sitecrawl.links(site.url, check=True, settings=NO_RETRIES)
    assert {row.url: row.verdict for row in result.items} == expected


def test_one_get_for_each_url_and_no_crawl_of_other_sites(site, other):
    other.update({"/p": "<p id=a><p id=b>" + a("/deeper"), "/r": redirect("/p")})
    links = a(*(other.url + link for link in ("p", "p#a", "p#b", "r#a")))
    site.update({"/": links + a("/two"), "/two": links})
    result = sitecrawl.links(site.url, check=True, unique=False)
    assert (len(result.items), result.exit_code, sorted(other.asked)) == (8, 0, ["/p", "/r"])
    assert {seen.method for seen in other.seen} == {"GET"}


def test_the_sites_own_links_and_assets_need_no_second_fetch(site):
    site["/"] = a("/p#here", "/p#gone", "#self", "#nowhere", "/404") + "<p id=self><img src=no.gif>"
    site["/p"] = "<h2 id=here>"
    result = sitecrawl.links(site.url, check=True, internal=True, assets="all")
    assert by_path(result, "verdict") == {
        **dict.fromkeys(["/p#here", "/#self"], "ok"),
        **dict.fromkeys(["/p#gone", "/#nowhere"], "missing-anchor"),
        **dict.fromkeys(["/404", "/no.gif"], "broken"),
    }
    assert sorted(site.asked) == ["/", "/404", "/no.gif", "/p"]


def test_a_slow_host_holds_up_no_other_and_each_has_its_ceiling(site, other, make_site):
    slow = make_site()
    slow[...] = lambda seen: Served(status=200 if slow.closing.wait(0.05) or len(other.asked) == 40 else 503)
    slow["/robots.txt"], other[...] = Served(status=404, after=2), Served("x", after=0.01)
    site["/"] = a(*(f"{slow.url}{n}" for n in range(10)), *(f"{other.url}{n}" for n in range(40)))
    result = sitecrawl.links(site.url, check=True, concurrency=3)
    assert column(result, "verdict") == ["ok"] * 50 and column(result)[0].startswith(other.url)
    assert other.most_in_flight <= 3


@pytest.mark.parametrize("error", [socket.EAI_AGAIN, socket.EAI_NONAME])
def test_a_network_that_is_down_breaks_no_link(site, names, error):
    names.update({f"host{n}.test": error for n in range(4)})
    site["/"] = a(*(f"https://{name}/" for name in names))
    with pytest.raises(sitecrawl.CrawlError, match="network seems to be down"):
        sitecrawl.links(site.url, check=True, settings=NO_RETRIES)


@pytest.mark.parametrize("seed", range(10))
def test_verdicts_on_any_web_of_redirects(site, other, seed):
    chance, web = random.Random(seed), {}
    every = [f"{server.url}{n}" for server in (site, other) for n in range(7)]

    def links(count):
        return [url + chance.choice(["", "", "#yes", "#no"]) for url in chance.sample(every, count)]

    def follow(url):
        for hops in range(len(every)):
            if not isinstance(found := web[url], tuple):
                return url, hops
            url = found[0]
        return None, 0

    def verdict(link):
        url, _, anchor = link.partition("#")
        end, hops = follow(url)
        if not end or web[end] is None:
            return "broken"
        return "missing-anchor" if anchor == "no" else "moved" if hops and web[url][1] == 301 else "ok"

    web[site.url] = links(6)
    for url in every:
        web[url] = chance.choice(
            [links(3), links(3), None, (chance.choice(every), chance.choice([301, 302]))]
        )
    for url, it in web.items():
        served = (
            redirect(*it)
            if isinstance(it, tuple)
            else Served("<p id=yes>" + a(*it or ()), 200 if it else 404)
        )
        served.after = chance.choice([0, 0, 0.05])
        (site if url.startswith(site.url) else other)[path_of(url)] = served
    rows = sitecrawl.links(site.url, check=True, internal=True).items
    assert {row.url: row.verdict for row in rows} == {row.url: verdict(row.url) for row in rows}
    crawled = [url for url in web if url.startswith(site.url) and path_of(url) in site.asked]
    sources = {row.source for row in rows} & set(crawled)
    assert {link for url in sources for link in web[url]} <= {row.url for row in rows}
    # Only a loop gets a second lap, and only a redirect can show late that a page's anchors are needed.
    late = {follow(row.url.partition("#")[0])[0] for row in rows if "#" in row.url} - set(crawled)
    for server in (site, other):
        again = {server.origin + path for path in server.asked if server.asked.count(path) > 1}
        assert [url for url in again - late if follow(url)[0]] == []
