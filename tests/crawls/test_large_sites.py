"""A crawl that meets more URLs than it keeps in memory."""

import random

import pytest

import sitecrawl
from sitecrawl.crawling.known import GENERATION
from sitecrawl.crawling.queues import CHUNK
from sitecrawl.reports.progress import SLOW_TO_FINISH
from tests.support.loopback import a, redirect
from tests.support.running import SITECRAWL, by_path, contents, left_out, run

PAGES, OUTSIDE = 150, 2 * GENERATION // 100


@pytest.fixture
def large(site):
    """A tree of pages, whose links to other hosts push one another's records out of memory."""

    def page(n):
        own = (f"/d{k % 7}/{k}" for k in (2 * n + 1, 2 * n + 2, n * 37 % PAGES) if k < PAGES)
        return a(*own, f"/old{n % 9}", *(f"//o.test/{n}/{k}" for k in range(OUTSIDE)))

    site.update({f"/d{n % 7}/{n}": page(n) for n in range(PAGES)} | {"/": a("/d0/0")})
    site.update({f"/old{n}": redirect(f"/d{n % 7}/{n}") for n in range(9)})


def test_each_url_is_asked_for_once_and_every_link_is_local(site, save, out, large):
    result = save()
    assert len(site.asked) == len(set(site.asked)) == PAGES + 10
    assert len(by_path(result, "depth")) == PAGES + 1 and len(result.left_out) == PAGES * OUTSIDE
    assert not any(site.url.encode() in page for page in contents(out).values())
    assert save().counts["unchanged"] == PAGES + 1


def test_a_resumed_pass_ends_with_the_same_copy_and_no_spare_body(site, save, out, tmp_path, large):
    save(out=tmp_path / "unbroken")

    def stop(page):
        if len(site.asked) > 120:
            raise sitecrawl.Stop("enough")

    site.forget()
    assert "not_yet" in left_out(save(steps=[stop])).values()
    (bodies,) = out.glob(".sitecrawl/*/bodies")
    spare = bodies / "80" / f"8{'0' * 63}.zst"
    spare.parent.mkdir(exist_ok=True)
    spare.write_bytes(b"")
    save()
    assert contents(out) == contents(tmp_path / "unbroken")
    assert not spare.exists() and run([*SITECRAWL, "verify", out]).returncode == 0


@pytest.mark.parametrize("seed", range(2))
def test_what_lies_on_disk_is_used_like_what_is_in_memory(site, save, out, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    for n in range(60):
        links = a(*(f"/{chance.randrange(70)}" for _ in range(5)))
        site[f"/{n}"] = f'<p>{"word" * n}</p>{links}<iframe src="/{chance.randrange(200)}"></iframe>'
    site["/"] = a("/0", "/1")
    in_memory = save(out=tmp_path / "in memory", max_depth=3, concurrency=1)
    asked = list(site.asked)

    site.forget()
    monkeypatch.setattr("sitecrawl.crawling.known.GENERATION", 3)
    monkeypatch.setattr("sitecrawl.storage.cache._MOST_IN_MEMORY", 3)
    on_disk = save(max_depth=3, concurrency=1)

    assert sorted(site.asked) == sorted(asked) and len(asked) > 30
    assert by_path(on_disk, "depth") == by_path(in_memory, "depth")
    assert left_out(on_disk) == left_out(in_memory)
    assert contents(out) == contents(tmp_path / "in memory")


def test_links_into_a_very_long_queue_are_local_in_the_end(site, save, out, monkeypatch):
    monkeypatch.setattr("sitecrawl.views.folder.links._LONGEST_TRUSTED_QUEUE", 3)
    site.update({"/": a(*range(10)), ...: lambda seen: f"<p>{seen.target}"})
    meanwhile = []

    def look(page):
        meanwhile.extend(path.read_text() for path in out.glob("*/index.html"))
        return page

    save(steps=[look])
    assert f"{site.url}9" in meanwhile[0]
    assert site.url.encode() not in contents(out)["index.html"]


def test_a_long_queue_keeps_its_order(site):
    paths = [f"/{n}" for n in range(2 * CHUNK + 10)]
    site.update({"/": a(*paths), ...: "page"})
    sitecrawl.crawl(site.url, concurrency=1)
    assert site.asked[1:] == paths


@pytest.mark.parametrize(("links", "said"), [(SLOW_TO_FINISH, True), (10, False)])
def test_a_large_crawl_says_that_it_is_finishing(site, out, links, said):
    site["/"] = a(*(f"//o.test/{n}" for n in range(links)))
    done = run([*SITECRAWL, "save", site.url, "--out", out, "-s", "LOGSTATS_INTERVAL=0"])
    assert done.returncode == 0 and ("can take minutes" in done.stderr.splitlines()[0]) == said


@pytest.mark.parametrize(("unique", "rows"), [(True, 20), (False, 40)])
def test_links_that_leave_by_a_redirect_keep_their_sources(site, other, unique, rows):
    exits = [f"/go/{n}" for n in range(20)]
    site.update({"/": a("/second", *exits), "/second": a(*exits)})
    site.update({path: redirect(f"{other.url}{n}") for n, path in enumerate(exits)})
    found = sitecrawl.links(site.url, unique=unique).items
    assert len(found) == rows and {row["via"] for row in found} == {site.url + path[1:] for path in exits}
    assert all(row["text"] == row["original_link"] for row in found)
