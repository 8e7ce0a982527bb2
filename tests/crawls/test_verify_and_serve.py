"""The verify and serve commands."""

import http.client
import shutil
from contextlib import closing, contextmanager

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import SCRAPY, contents, run, serving


@pytest.fixture
def copy(site, save, out):
    site["/"] = (
        a("/docs/page", "/old", "/404", "/list?p=2", "https://o.test/") + "<img src=/i><img src=//c.test/i>"
    )
    site.update({"/docs/page": "page", "/old": redirect("/docs/page#part"), "/list?p=2": "second"})
    site["/i"] = Served(GIF, type="image/gif")
    save()
    return sites(out)[0]


def test_a_whole_copy_passes_wherever_it_is_and_says_what_needs_the_network(site, copy, tmp_path):
    moved = shutil.move(copy.out, tmp_path / "moved")
    site.forget()
    done = run([*SCRAPY, "verify", moved / copy.name])
    assert (done.returncode, site.seen) == (0, [])
    for words in (
        "4 files and 3 local references",
        "https://o.test/",
        "-a assets=all",
        "not found on the site",
    ):
        assert words in done.stdout


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda copy: (copy.root / "i.gif").unlink(), "index.html refers to i.gif, which is not there"),
        (lambda copy: (copy.root / "docs/page.html").write_text("PAGE"), "docs/page.html has changed"),
        (lambda copy: shutil.rmtree(copy.bodies), "/docs/page from run 1 is lost or damaged"),
        (lambda copy: copy.manifest.write_bytes(b"junk" * 99), "is damaged"),
    ],
)
def test_damage_is_named(copy, damage, said):
    damage(copy)
    done = run([*SCRAPY, "verify", copy.out])
    assert done.returncode == 3 and said in done.stdout


NAVIGATION = {"Accept": "text/html", "Sec-Fetch-Mode": "navigate"}


@contextmanager
def served(out):
    """A function from a target to the Location, or the body of a success, or the status."""
    with serving(out) as address:

        def get(target, **headers):
            with closing(http.client.HTTPConnection(address.split("/")[2])) as connection:
                connection.request("GET", target, headers=headers)
                get.last = answer = connection.getresponse()
                get.body = answer.read()
                return answer.getheader("Location") or (get.body if answer.status < 300 else answer.status)

        get.address = address
        yield get


def test_serve_answers_for_the_copy_and_for_nothing_else(copy):
    (copy.root / "mine.txt").write_text("the user's")
    with served(copy.out) as get:
        expected = {
            **dict.fromkeys(["/docs/page", "/docs/page.html"], b"page"),
            "/docs/page?cache=1": 404,
            "/list?p=2": b"second",
            "/i": GIF,
            "/old": "/docs/page#part",
            "/docs/page/": "/docs/page",
            **dict.fromkeys(
                ["/mine.txt", "/docs/", "/list?p=3", f"/../.sitecrawl/{copy.name}/manifest.sqlite"], 404
            ),
        }
        assert {target: get(target) for target in expected} == expected
        assert get.address.startswith("http://127.0.0.1:") and get("/", Host="elsewhere.test") == 403
        assert get("/docs/page.html?q=1", **NAVIGATION) == "/docs/page?q=1"
        assert (get("/i", Range="bytes=1-3"), get.last.getheader("Cache-Control")) == (GIF[1:4], "no-store")


def test_a_redirect_to_another_site_leads_to_its_copy_or_in_an_export_to_it(make_site, save, out, tmp_path):
    site, other = sorted((make_site(), make_site()), key=lambda one: one.url)
    site.update({"/": a("/away"), "/away": redirect(other.url + "there")})
    other.update({"/": a("/there"), "/there": "There"})
    for one in (site, other):
        save(one.url)
    with served(out) as get:
        onward = get("/away", **NAVIGATION)
        assert onward.endswith("/there") and not onward.startswith((other.url, get.address))
    sitecrawl.export(sites(out)[0].root, tmp_path / "public")
    assert f'href="{other.url}there"' in (tmp_path / "public/index.html").read_text("utf-8")


def test_what_is_not_in_the_copy_is_explained_and_a_refresh_shows_at_once(site, save, out):
    site.update({"/": a(site.url + "private<b>", "/new") + f"<script>api = '{site.url}api'</script>"})
    save(exclude="private")
    with served(out) as get:
        assert b'href="/private' in get("/") and f"'{get.address}api'".encode() in get.body
        assert get("/private%3Cb%3E", **NAVIGATION) == get("/new") == 404
        get("/private%3Cb%3E", **NAVIGATION)
        assert all(
            words.encode() in get.body for words in ("told to leave it out", site.url + "private", 'href="/"')
        )
        site["/new"] = "NEW"
        save()
        assert get("/new") == b"NEW"


@pytest.mark.parametrize("falls_back", [True, False])
def test_routes_get_the_shell_of_an_app_if_the_site_gave_it(site, save, out, falls_back):
    site["/"] = shell = "<div></div><script>onpopstate = history.pushState</script>"
    site[...] = shell if falls_back else None
    assert save().left_out == [] and list(contents(out)) == ["index.html"]
    with served(out) as get:
        assert (get("/a/route", **NAVIGATION), get("/a.js")) == (shell.encode() if falls_back else 404, 404)


def test_the_next_save_fetches_what_the_copys_own_pages_missed(site, save, out):
    site.update({"/": "front", "/asked": "A", "/typed": "T", "/forged": "F"})
    save()
    with served(out) as get:
        get("/asked", **{"Sec-Fetch-Site": "same-origin"})
        get("/typed", **{"Sec-Fetch-Site": "none"})
        get("/forged", Referer="http://elsewhere.test/")
    save()
    assert set(contents(out)) == {"index.html", "asked.html"}
