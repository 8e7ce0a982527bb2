"""A site is the sum of its starts, and a refresh repeats them all as one run."""

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.loopback import GIF, Served, a
from tests.support.running import SITECRAWL, contents, is_whole, path_of, run
from tests.support.sprawl import prose


def town(site, year):
    site["/"] = a("/people/", "/news/")
    for part in ("people", "news"):
        site[f"/{part}/"] = f"<title>All {part}</title>" + a("/", f"/{part}/1", f"/{part}/2")
        site[f"/{part}/1"] = f"{prose(part)}<p>{part} of {year}<img src=/img/{part}.gif>"
        site[f"/{part}/2"] = prose([part, 2])
        site[f"/img/{part}.gif"] = GIF + part.encode()


@pytest.fixture
def two_parts(site, save, out):
    town(site, 1998)
    save(site.url + "people/", scope="path")
    save(site.url + "news/", scope="path", concurrency=3)
    town(site, 1999)
    yield
    assert verify(sites(out)[0]).damage == []


def test_a_refresh_does_every_part_and_prunes_them_together(site, out, two_parts):
    front = contents(out)["index.html"]
    assert b'"people/index.html"' in front and b"All news" in front
    site["/people/2"] = None

    [result] = sitecrawl.refresh(out, prune=True)
    assert (result.exit_code, result.unchecked, result.counts["pruned"]) == (0, [], 1)
    changed = {path_of(change.url): change.change for change in sitecrawl.changes(out)}
    assert changed == {"/people/1": "changed", "/news/1": "changed", "/people/2": "gone"}
    assert [run.number for run in sitecrawl.history(out)] == [1, 2, 3] and "/" not in site.asked
    assert {"img/people.gif", "img/news.gif"} < set(contents(out))

    said = run([*SITECRAWL, "status", out]).stdout
    assert f"sitecrawl save {site.url}news/ --scope=path --concurrency=3" in said
    assert sitecrawl.fates("/people/1", out)[0].fate == "saved" and sitecrawl.status(out)[0].whole


def test_parts_that_go_bad_are_judged_together_and_force_accepts_them(site, out, two_parts):
    before = contents(out)
    site.update({f"/{part}/{n}": "<p>This domain is for sale" for part in ("people", "news") for n in (1, 2)})
    [result] = sitecrawl.refresh(out)
    assert result.exit_code == 1 and "--force" in result.verdict
    assert contents(out) == before and len(sitecrawl.history(out)) == 2

    assert run([*SITECRAWL, "refresh", out, "--force"]).returncode == 0
    assert b"for sale" in contents(out)["people/1.html"]


@pytest.mark.parametrize(("broken", "whole"), [("people", "news"), ("news", "people")])
def test_a_part_that_fails_costs_the_other_nothing(site, out, two_parts, broken, whole):
    site[f"/{broken}/"] = Served(status=403)
    [result] = sitecrawl.refresh(out, prune=True)
    assert result.exit_code == 1 and f"/{broken}/: 403 Forbidden" in result.verdict
    assert b"1999" in contents(out)[f"{whole}/1.html"] and b"1998" in contents(out)[f"{broken}/1.html"]
    assert f"{site.url}{broken}/1" in [entry.url for entry in result.unchecked]
    assert sitecrawl.history(out)[-1].ended


def test_one_page_leaves_the_whole_sites_arguments_and_is_refreshed_with_it(site, save, out):
    town(site, 1998)
    site["/unlinked"] = "1998" + a("/news/")
    save()
    assert is_whole(save(site.url + "unlinked", max_depth=0))
    site["/unlinked"] = "1999" + a("/news/")
    site.forget()

    sitecrawl.refresh(out)
    assert sorted(site.asked) == sorted(set(site.asked)) and "/people/2" in site.asked
    [status] = sitecrawl.status(out)
    assert b"1999" in contents(out)["unlinked.html"] and status.start == site.url
    assert [(part.arguments, part.within) for part in status.parts] == [
        ({}, None),
        ({"max_depth": "0"}, site.url),
    ]


def test_a_part_with_a_limit_keeps_no_other_from_being_pruned(site, save, out):
    town(site, 1998)
    save(site.url + "people/", scope="path")
    save(site.url + "news/", max_depth=0)
    site["/people/2"] = None
    assert sitecrawl.refresh(out, prune=True)[0].counts["pruned"] == 1


def test_each_part_resumes_its_own_pass(site, save, out):
    town(site, 1998)
    site["/people/2"] = Served("late", after=3)
    assert save(site.url + "people/", scope="path", max_time=1).stopped
    save(site.url + "news/", scope="path")
    assert not sitecrawl.status(out)[0].whole
    site["/people/2"] = "late"
    site.forget()
    assert is_whole(save(site.url + "people/", scope="path")) and site.asked == ["/people/2"]


def test_a_strangers_part_never_replaces_a_members_pages(site, save, out, tmp_path):
    def for_members(words):
        return lambda seen: f"<p>{words if 'Cookie' in seen.headers else 'Please join'}</p>" + a("/club/a")

    site.update({"/": a("/club/"), "/club/": for_members(prose(1)), "/club/a": for_members("Our minutes")})
    (cookies := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tabc\n")
    save(site.url + "club/", scope="path", cookies=cookies)
    assert save().exit_code == 0
    assert b"Our minutes" in contents(out)["club/a.html"]


def test_a_quiet_refresh_speaks_only_when_a_person_is_needed(site, save, out):
    site["/"] = a(*(f"/{n}" for n in range(12)))
    site.update({f"/{n}": prose(n) for n in range(12)})
    save(keep=1)
    site.update({"/0": prose("edited"), "/1": None})
    done = run([*SITECRAWL, "refresh", out, "--quiet"])
    assert (done.returncode, done.stdout + done.stderr) == (0, "")

    site.update({"/2": Served(status=403), **{f"/{n}": None for n in range(6, 12)}})
    done = run([*SITECRAWL, "refresh", out, "--quiet"])
    named = {path_of(line.split()[2]) for line in done.stdout.splitlines()[1:]}
    assert done.returncode == 3 and named == {"/2", *(f"/{n}" for n in range(6, 12))}
    assert "discarded 1 earlier run" in done.stdout
