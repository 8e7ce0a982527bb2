"""`remove` leaves a whole copy, and no trace of what it took."""

import os
import shutil
import subprocess

import pytest

import sitecrawl
from sitecrawl.download.decoding import zstd
from sitecrawl.model.kinds import Kind
from sitecrawl.storage.layout import WantedList, sites
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.folder.verify import verify
from tests.support.killing import run_until_killed
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.papers import pdf
from tests.support.running import PROJECT, SITECRAWL, contents, is_whole, path_of, run
from tests.support.sprawl import prose
from tests.support.systems import KILLED, needs

NAME = b"quillfeather"


def traces(out):
    """The files that have the name, even once unpacked."""
    found = []
    for file in filter(os.path.isfile, out.rglob("*")):
        data = zstd.decompress(file.read_bytes()) if file.suffix == ".zst" else file.read_bytes()
        if NAME in data.lower() or NAME in bytes(file).lower():
            found.append(file.name)
    return found


@pytest.fixture
def three_runs(site, save, out):
    """Only the sitemap leads to the page that is to go, so no other page has its name."""
    site["/robots.txt"] = f"Sitemap: {site.url}map.txt"
    site["/map.txt"] = f"{site.url}people/quillfeather\n{site.url}was-quillfeather"
    site["/was-quillfeather"] = redirect("/people/quillfeather")
    site["/"] = "<title>Home - Town</title><img src=/logo.gif>" + a("/news")
    site[...] = lambda seen: GIF + seen.target.encode() if seen.target.endswith(".gif") else None
    site["/cv.pdf"] = Served(pdf("Quillfeather"), type="application/pdf")
    for year in (1998, 1999, 2000):
        site["/news"] = f"<title>News - Town</title>{prose(0, 400)}<p>News of {year}"
        site["/people/quillfeather"] = (
            f"<title>Ada Quillfeather - Town</title>{prose(1, 400)}<img src=/logo.gif>"
            f"<img src=/quillfeather{year}.gif>{a('/', '/cv.pdf', 'https://o.test/quillfeather')}"
        )
        save(prune=True)
    WantedList(sites(out)[0]).add(site.url + "people/quillfeather", Kind.LINK)
    assert len(sitecrawl.search("quillfeather", out, at="all")) == 5


def is_whole_without_it(site, out):
    assert verify(sites(out)[0]).damage == []
    assert [f"of {1997 + n}".encode() in sitecrawl.show("/news", out, at=n) for n in (1, 2, 3)] == [True] * 3
    assert set(contents(out)) == {"index.html", "news.html", "logo.gif"} and traces(out) == []
    return True


def test_an_address_goes_with_its_own_files_and_stays_gone(site, save, out, three_runs):
    site.forget()
    planned = sitecrawl.remove(f" {site.url}people/quillfeather/?utm_source=x#top ", out)
    files = ["/cv.pdf", *(f"/quillfeather{year}.gif" for year in (1998, 1999, 2000))]
    assert list(map(path_of, planned.used_only_by_them)) == files and planned.versions == 7
    assert not planned.done and planned.mentioned_in == [] and traces(out)

    assert sitecrawl.remove("/people/quillfeather", out, yes=True).done and site.seen == []
    assert is_whole_without_it(site, out)
    assert is_whole(save()) and "quill" not in " ".join(site.asked) and is_whole_without_it(site, out)
    assert sitecrawl.fates("/people/quillfeather", out)[0].reason == "removed"

    sitecrawl.skip("/people/quillfeather", out, undo=True)
    save()
    assert "cv.pdf" in contents(out)


def test_a_kill_at_any_point_leaves_a_whole_copy_and_the_same_command_finishes(
    site, out, three_runs, tmp_path
):
    shutil.copytree(out, tmp_path / "before")
    for step in range(1, 100, int(os.environ.get("KILL_STEP", 9))):
        killed = run_until_killed(step, ["remove", "/people/*", out, "--yes"])
        assert killed.returncode in (0, KILLED) and verify(sites(out)[0]).damage == []
        sitecrawl.remove("/people/*", out, yes=True)
        assert is_whole_without_it(site, out)
        if not killed.returncode:
            break
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "before", out)
    assert step > 20 and not killed.returncode


def test_it_names_what_it_cannot_reach_and_links_turn_live(site, save, out, tmp_path):
    site["/"] = "<title>Home | Town</title>" + a("/ada", "/news", "/about")
    site.update({"/ada": "<title>Ada &amp; Co | Town</title>", "/about": "<title>About | Town</title>"})
    site["/news"] = "<title>News | Town</title>We thank Ada &amp;\nCo."
    save(warc=tmp_path / "a.warc")
    (sites(out)[0].root / "ada.html").write_text("my notes")
    save()
    (sites(out)[0].root / "ada.html").write_text("more notes")

    removal = sitecrawl.remove("/ada", out, yes=True)
    assert list(map(path_of, removal.mentioned_in)) == ["/", "/news"]
    assert removal.warc_files == [str(tmp_path / "a.warc")] and not list(sites(out)[0].edited.rglob("*.html"))
    assert f'"{site.url}ada"'.encode() in contents(out)["index.html"] and verify(sites(out)[0]).damage == []


def test_a_version_that_is_a_patch_against_a_removed_one_stays_whole(site, save, out):
    site.update({"/": a("/a"), "/a": prose(0, 900) + "Quillfeather"})
    save()
    site.update({"/": a("/a", "/b"), "/a": prose(0, 900)})
    save()
    site["/b"] = site["/a"]
    save()
    assert list(sites(out)[0].bodies.rglob("*.patch"))
    assert sitecrawl.remove("/a", out, yes=True).same_content == [site.url + "b"]
    save()
    assert sitecrawl.show("/b", out) == prose(0, 900).encode() and traces(out) == []


def test_it_does_not_come_back_under_another_address(site, save, out):
    page = f"<title>Ada Quillfeather</title>{prose(1)}<img src=/face.gif><img src=/group.gif>" + a(
        "/ada/books"
    )
    site.update({"/": a("/ada/", "/team"), "/team": "<img src=/group.gif>", "/ada/books": "books"})
    site.update(dict.fromkeys(["/ada/", "/ada/index.html", "/ada/?lang=en"], page))
    site.update({"/face.gif": GIF + NAME, "/group.gif": GIF})
    save()
    removal = sitecrawl.remove("/ada/", out, yes=True)
    assert (removal.shared_files, removal.pages_below) == ([site.url + "group.gif"], [site.url + "ada/books"])

    site["/"] = a("/ada/index.html", "/ada/?lang=en", "/team")
    save()
    assert traces(out) == [] and verify(sites(out)[0]).damage == []


def test_removing_a_start_ends_its_part(site, save, out):
    site.update({"/": a("/a"), "/a": "a", "/quillfeather/": a("x"), "/quillfeather/x": "x"})
    save()
    save(site.url + "quillfeather/", scope="path")
    assert sitecrawl.remove("/quillfeather/", out, yes=True).starts == [site.url + "quillfeather/"]
    sitecrawl.remove("/quillfeather/x", out, yes=True)
    assert sitecrawl.status(out)[0].starts == [site.url] and traces(out) == []


@pytest.mark.parametrize(("runs", "left"), [("1-2", [3]), ("2", [1, 3]), ([1], [2, 3])])
def test_runs_go_and_the_others_stay_as_they_were(out, three_runs, runs, left):
    before = {number: sitecrawl.show("/news", out, at=number) for number in left}
    assert sitecrawl.remove_runs(runs, out, yes=True).freed > 0
    assert {
        run.number: sitecrawl.show("/news", out, at=run.number) for run in sitecrawl.history(out)
    } == before
    assert [version.run for version in sitecrawl.versions("/news", out)] == left
    assert verify(sites(out)[0]).damage == []


def test_a_slip_removes_nothing(site, out, three_runs):
    for call, said in [
        (lambda: sitecrawl.remove_runs("2-3", out, yes=True), "run 3 is the last"),
        (lambda: sitecrawl.remove_runs("3-1", out, yes=True), "invalid runs"),
        (lambda: sitecrawl.remove("/peple/*", out, yes=True), "nothing was removed"),
        (lambda: sitecrawl.remove("people", out, yes=True), "a path that begins with /"),
        (lambda: sitecrawl.remove("/people/.*", out, yes=True), r"write \* alone"),
    ]:
        with pytest.raises(sitecrawl.UsageError, match=said):
            call()
    done = run([*SITECRAWL, "remove", "--runs", "1", out], stdin=subprocess.DEVNULL)
    assert done.returncode == 2 and "--yes" in done.stderr and len(sitecrawl.history(out)) == 3


@pytest.mark.parametrize(("answer", "code"), [(b"\n", 1), (b"y\n", 0)])
@needs("pseudo-terminals")
def test_a_terminal_is_asked(out, three_runs, answer, code):
    ours, theirs = os.openpty()
    os.write(ours, answer)
    done = run([*SITECRAWL, "remove", "/people/*", out], stdin=theirs, cwd=PROJECT)
    os.close(ours), os.close(theirs)
    assert done.returncode == code and "/cv.pdf" in done.stdout and bool(traces(out)) == bool(code)


def test_a_reader_that_stays_is_named(site, out, three_runs, monkeypatch):
    monkeypatch.setattr("sitecrawl.storage.site._READERS_WAIT", 0)
    with SavedSite(sites(out)[0]), pytest.raises(sitecrawl.CrawlError, match="run this command again"):
        sitecrawl.remove("/people/*", out, yes=True)
    sitecrawl.remove("/people/*", out, yes=True)
    assert is_whole_without_it(site, out)


def test_a_longer_number_is_no_mention_of_a_title(site, save, out):
    site.update({"/": a("/7", "/70", "/news"), "/news": "<title>News</title>See Object 7."})
    site.update({f"/{n}": f"<title>Object {n}</title>" for n in (7, 70)})
    save()
    assert list(map(path_of, sitecrawl.remove("/7", out, yes=True).mentioned_in)) == ["/", "/news"]
