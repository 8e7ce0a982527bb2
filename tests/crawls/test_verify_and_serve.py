"""The verify and serve commands."""

import http.client
import shutil
from contextlib import closing

import pytest

from sitecrawl.storage.layout import sites
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import SCRAPY, run, serving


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
        (lambda copy: shutil.rmtree(copy.bodies), "the original of index.html is missing"),
        (lambda copy: copy.manifest.write_bytes(b"junk" * 99), "is damaged"),
    ],
)
def test_damage_is_named(copy, damage, said):
    damage(copy)
    done = run([*SCRAPY, "verify", copy.out])
    assert done.returncode == 3 and said in done.stdout


def test_serve_answers_for_the_copy_and_for_nothing_else(copy):
    (copy.root / "mine.txt").write_text("the user's")
    with serving(copy.out) as address:

        def get(target, **headers):
            with closing(http.client.HTTPConnection(address.split("/")[2])) as connection:
                connection.request("GET", target, headers=headers)
                answer = connection.getresponse()
                return answer.getheader("Location") or (
                    answer.read() if answer.status == 200 else answer.status
                )

        expected = {
            **dict.fromkeys(["/docs/page", "/docs/page.html", "/docs/page?cache=1"], b"page"),
            "/list?p=2": b"second",
            "/i": GIF,
            "/old": "/docs/page.html#part",
            **dict.fromkeys(["/mine.txt", "/docs/", f"/../.sitecrawl/{copy.name}/manifest.sqlite"], 404),
        }
        assert {target: get(target) for target in expected} == expected
        assert address.startswith("http://127.0.0.1:") and get("/", Host="elsewhere.test") == 403
