"""A crawl whose records, queue and paths do not fit in memory, with that memory made tiny."""

import sys

import pytest

import sitecrawl
from sitecrawl.crawling import known, queues
from sitecrawl.linkcheck import watch_list
from sitecrawl.mirror import paths
from sitecrawl.model import captures, omissions
from sitecrawl.parsing import references
from sitecrawl.storage import database
from tests.support.loopback import a, redirect
from tests.support.running import SITECRAWL, by_path, contents, left_out, run


@pytest.fixture
def shrink(site, monkeypatch):
    def page(n):
        return a(
            *(f"/d{k % 7}/{k}" for k in (2 * n + 1, 2 * n + 2, n * 37 % 150)), f"/old{n % 9}", f"//o.test/{n}"
        )

    site.update({f"/d{n % 7}/{n}": page(n) for n in range(150)} | {"/": page(0)})
    site.update({f"/old{n}": redirect(f"/d{n % 7}/{n}") for n in range(9)})

    def now():
        monkeypatch.setattr(known, "GENERATION", 12)
        monkeypatch.setattr(queues, "CHUNK", 3)
        monkeypatch.setattr(database, "_PAGE", 4)
        monkeypatch.setattr(omissions, "_CHUNK", 7)
        monkeypatch.setattr(captures, "_PIECE", 2)
        monkeypatch.setattr(references, "_MOST_PIECES", 2)
        monkeypatch.setattr(watch_list, "IN_MEMORY", 3)
        monkeypatch.setattr(paths, "_REMEMBERED", 5)

    return now


def test_the_copy_is_the_same(site, save, out, tmp_path, shrink):
    whole = save(out=tmp_path / "roomy")
    shrink()
    site.forget()
    tight = save()
    assert len(site.asked) == len(set(site.asked))
    assert (by_path(tight, "depth"), left_out(tight).keys()) == (
        by_path(whole, "depth"),
        left_out(whole).keys(),
    )
    assert contents(out) == contents(tmp_path / "roomy") and save().counts["unchanged"] == 151


@pytest.mark.parametrize(("limit", "said"), [(100, True), (10_000, False)])
def test_a_large_crawl_says_that_it_is_finishing(site, out, shrink, limit, said):
    code = f"import sitecrawl.reports.progress as p, sitecrawl.cli as c; p.SLOW_TO_FINISH = {limit}; c.main()"
    done = run([sys.executable, "-c", code, "save", site.url, "--out", out])
    assert done.returncode == 0 and ("can take minutes" in done.stderr.splitlines()[0]) == said


def test_the_links_are_the_same(site, shrink):
    def verdicts():
        found = sitecrawl.links(site.url, check=True, internal=True, offline=True).items
        return sorted((row["url"], row["verdict"]) for row in found)

    whole = verdicts()
    shrink()
    assert verdicts() == whole


def test_a_resumed_pass_ends_with_the_same_copy_and_no_spare_body(site, save, out, tmp_path, shrink):
    save(out=tmp_path / "roomy")
    shrink()

    def stop(page):
        if len(site.asked) > 60:
            raise sitecrawl.Stop("enough")

    site.forget()
    assert "not_yet" in left_out(save(steps=[stop])).values()
    (bodies,) = out.glob(".sitecrawl/*/bodies")
    spare = bodies / "80" / f"8{'0' * 63}.zst"
    spare.parent.mkdir(exist_ok=True)
    spare.write_bytes(b"")
    save()
    assert contents(out) == contents(tmp_path / "roomy")
    site["/"] += "changed"
    save()
    assert not spare.exists() and run([*SITECRAWL, "verify", out]).returncode == 0


@pytest.mark.parametrize(("unique", "rows"), [(True, 20), (False, 40)])
def test_links_that_leave_by_a_redirect_keep_their_sources(site, other, shrink, unique, rows):
    exits = [f"/go/{n}" for n in range(20)]
    site.update({"/": a("/second", *exits), "/second": a(*exits)})
    site.update({path: redirect(f"{other.url}{n}") for n, path in enumerate(exits)})
    shrink()
    found = sitecrawl.links(site.url, unique=unique).items
    assert len(found) == rows and {row["via"] for row in found} == {site.url + path[1:] for path in exits}
    assert all(row["text"] == row["original_link"] for row in found)
