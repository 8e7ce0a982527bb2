"""The history and changes commands, and serve --at."""

import json
import subprocess
import uuid
from datetime import date
from urllib.request import urlopen

import pytest

import sitecrawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import PROJECT, SCRAPY, SITECRAWL, path_of, run


def noisy(words):
    return lambda seen: f"<p>{words}<script>id = '{uuid.uuid4().hex}'</script><!-- {uuid.uuid4()} -->"


def changed(out, **runs):
    return {path_of(page.url): page.change for page in sitecrawl.changes(out, **runs)}


@pytest.fixture
def two_runs(site, save):
    kept = [f"/kept{number}" for number in range(8)]
    site.update({path: noisy(f"The words of {path}") for path in kept})
    site["/"] = a(*kept, "/prices", "/winter", "/summer", "/old", "/notes.txt")
    site.update({"/prices": noisy("It costs 12 euros"), "/winter": "Snow", "/old": "Old", "/notes.txt": "1"})
    save()
    site.update({"/prices": noisy("It costs 14 euros"), "/summer": "Sun", "/notes.txt": "2"})
    site.update({"/winter": Served(status=404), "/old": redirect("/kept0")})
    save(prune=True)


def test_the_changes_are_those_that_a_reader_sees(two_runs, site, out, tmp_path):
    assert changed(out) == {
        "/prices": "changed",
        "/notes.txt": "changed",
        "/summer": "new",
        "/winter": "gone",
        "/old": "gone",
    }
    done = run([*SCRAPY, "changes", out, "--json", "--report", tmp_path / "changes.html"])
    found = {path_of(row["url"]): row for row in map(json.loads, done.stdout.splitlines())}
    assert (found["/prices"]["removed"], found["/prices"]["added"]) == (["12"], ["14"])
    assert found["/old"]["moved_to"] == site.url + "kept0"
    report = (tmp_path / "changes.html").read_text("utf-8")
    assert "It costs <del>12</del> euros" in report and "It costs <ins>14</ins> euros" in report
    said = run([*SITECRAWL, "changes", out]).stdout
    assert "2 changed, 1 new, 2 gone" in said and "It costs [-12-]{+14+} euros" in said


def test_a_link_that_leads_elsewhere_is_a_change_but_a_token_in_a_tool_is_not(site, save, out):
    for shop in ("old", "new"):
        site["/"] = a("/pay", "/form")
        site["/pay"] = f"<a href=//{shop}.test/>Pay</a>"
        site["/form"] = f"<a href=/no?token={shop}>Edit</a>"
        save(exclude="/no")
    assert [(one.removed, one.added) for one in sitecrawl.changes(out)] == [
        (["http://old.test/"], ["http://new.test/"])
    ]


def test_any_two_runs_can_be_compared(two_runs, site, save, out):
    site["/prices"] = noisy("It costs 12 euros")
    save()
    assert changed(out) == {"/prices": "changed"}
    assert changed(out, from_run=1) == {
        "/notes.txt": "changed",
        "/summer": "new",
        "/winter": "gone",
        "/old": "gone",
    }
    assert len(changed(out, to_run="2")) == 5
    assert changed(out, to_run=1) == changed(out, from_run=date(2999, 1, 1)) == {}
    for runs, said in [
        ({"from_run": 9}, "has no run 9"),
        ({"to_run": "2001-01-01"}, "no run as early as 2001-01-01"),
        ({"from_run": 3, "to_run": 1}, "is later than run 1"),
    ]:
        with pytest.raises(sitecrawl.UsageError, match=said):
            sitecrawl.changes(out, **runs)


def test_a_file_that_was_only_pruned_is_not_gone(site, save, out):
    site.update({"/": "<object data=/inner></object>", "/inner": "<p>A page that was embedded"})
    save()
    site["/"] = "<p>"
    assert save(prune=True).counts["pruned"] == 1 and changed(out) == {}


def test_the_runs_are_listed(two_runs, out):
    assert [(one.number, one.state) for one in sitecrawl.history(out)] == [(1, "done"), (2, "done")]
    rows = [json.loads(line) for line in run([*SITECRAWL, "history", out, "--json"]).stdout.splitlines()]
    assert [row["number"] for row in rows] == [1, 2] and rows[0]["counts"]["pages"] == 12
    table = run([*SCRAPY, "history", out]).stdout.splitlines()
    assert [line.split()[0] for line in table[1:]] == ["Run", "1", "2"]


def test_an_earlier_run_is_served(two_runs, out):
    command = [*SITECRAWL, "serve", out, "--port", "0", "--at", "1"]
    with subprocess.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            with urlopen(address + "prices") as prices, urlopen(address + "winter") as winter:
                assert b"12 euros" in prices.read() and b"Snow" in winter.read()
        finally:
            server.terminate()
    refused = run([*SITECRAWL, "serve", out, "--at", "7"])
    assert refused.returncode == 2 and "has no run 7" in refused.stderr


def test_a_sites_text_stays_text(site, save, out, tmp_path):
    site["/"] = "<title>Plain</title>Plain"
    save()
    site["/"] = "<title>&lt;b>Bold</title>&lt;script>x&lt;/script> &#27;[2J `serve=here`"
    save()
    said = run([*SITECRAWL, "changes", out, "--report", tmp_path / "changes.html"]).stdout
    assert "\x1b" not in said and "\\x1b[2J `serve=here`" in said
    report = (tmp_path / "changes.html").read_text("utf-8")
    assert "<script>" not in report and "<b>" not in report and "&lt;script&gt;x" in report


def test_changes_and_history_say_what_a_run_lacked(site, save, out):
    site.update({"/": a("/one", "/two"), ...: lambda seen: f"Page {seen.target}"})
    save(max_pages=2)
    save()
    assert "Run 1 did not reach 1 URL, so what is new" in run([*SITECRAWL, "changes", out]).stdout
    site["/two"] = Served(status=500)
    save(settings={"RETRY_TIMES": 0})
    said = run([*SITECRAWL, "changes", out]).stdout
    assert "Run 3 could not fetch 1 URL" in said and "no page changed" not in said
    assert "cut short" in run([*SITECRAWL, "history", out]).stdout.splitlines()[2]


@pytest.mark.parametrize(
    ("path", "media_type", "text"),
    [
        ("/feed.xml", "application/rss+xml", "<rss><lastBuildDate>{}</lastBuildDate><item>{}</item></rss>"),
        ("/load.php?modules=startup", "text/javascript", 'register([["site","{}"],["{}","1ahox"]])'),
    ],
)
def test_a_files_own_stamps_are_no_change(site, save, out, path, media_type, text):
    site["/"] = "Welcome" + a(path)
    for stamp, entry, expected in [
        ("6nm5m", "one", None),
        ("rwcx6", "one", {}),
        ("cex6u", "two", {path: "changed"}),
    ]:
        site[path] = Served(text.format(stamp, entry), type=media_type)
        save()
        assert expected is None or changed(out) == expected
