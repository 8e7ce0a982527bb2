"""A crawl whose records, queue and paths do not fit in memory, with that memory made tiny."""

import pytest

import sitecrawl
from sitecrawl.crawling import known, url_queue
from sitecrawl.mirror import paths
from tests.support.loopback import a, redirect
from tests.support.running import by_path, contents, left_out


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
        monkeypatch.setattr(url_queue, "CHUNK", 3)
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


def test_the_links_are_the_same(site, shrink):
    def rows():
        found = sitecrawl.links(site.url, check=True, internal=True, offline=True).items
        return sorted((row["url"], row["verdict"]) for row in found)

    whole = rows()
    shrink()
    assert rows() == whole
