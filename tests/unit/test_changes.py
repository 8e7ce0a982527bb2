"""What counts as a change, which words changed, and how a run is named."""

from datetime import UTC, date, datetime

import pytest

from sitecrawl.evidence.fingerprint import Fingerprint
from sitecrawl.model import media
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing.document import Document
from sitecrawl.views.archive.history import parse_run
from sitecrawl.views.archive.word_diff import passages


def twice(template):
    return [template.replace("@", stamp).encode() for stamp in ("1700000001", "1700000002")]


def seen(body):
    page = Fingerprint(Document(body, "http://site.test/", media.HTML))
    return page.title, page.lines, page.pictures


@pytest.mark.parametrize(
    "template",
    [
        "a<!-- built at @ -->b",
        "<INPUT value=@ TYPE=Hidden>",
        '<meta name="csrf-token" content="@">',
        '<script nonce="@" src="a.js"></script>',
        '<script>c={"wgRequestId":"ab@","wgBackendResponseTime":@}</script>',
        '<script>mw.config.set({"wgPageParseReport":{"a":{"cputime":"@"}}});</script>',
        '<a href="?do=logout&amp;sectok=@">Log out</a>',
        '<img src="/lib/exe/taskrunner.php?id=start&amp;@" width="2" height="1" alt="" />',
        '<div class="trace"><span class="bchead">Trace:</span> <bdi><a href="/@">@</a></bdi></div>',
    ],
)
def test_noise_is_not_seen(template):
    one, other = twice(template)
    assert seen(one) == seen(other)


@pytest.mark.parametrize(
    ("template", "shows"),
    [
        ("<p>nonce=@", True),
        ("<title>@</title>", True),
        ("<textarea><!-- @ --></textarea>", True),
        ('<div class="trace">Line @</div>', True),
        ("<img src=/@.png>", True),
        ('<p title="<!--">@<p title="-->">', True),
        ("<script>a = '<!--'</script>@<!-- -->", True),
        ("<img src=/a.png?v=@ width=100 height=1>", True),
        ("<a href=/page?id=@>link</a>", False),
        ("<link rel=stylesheet href=a.css?v=@>", False),
        ("<!--[if IE]><script src=a.js?v=@></script><![endif]-->", False),
        ("<script>price = @</script>", False),
        ("<input value=@>", False),
    ],
)
def test_only_what_shows_is_seen(template, shows):
    one, other = twice(template)
    assert (seen(one) != seen(other)) == shows


def edits(old, new):
    pieces = (piece for passage in passages("text", old, new) for piece in passage.pieces)
    return [(piece.old.strip(), piece.new.strip()) for piece in pieces if not piece.same]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["a b c"], ["a b c"], []),
        (["menu", "It costs 12 euros", "end"], ["menu", "It costs 14 euros", "end"], [("12", "14")]),
        (["a"], ["a", "b c"], [("", "b c")]),
        (["a a"], ["a"], [("a", "")]),
        (["a b"], ["a", "b"], [("a b", "a\nb")]),
        (["今日は晴れです"], ["今日は雨です"], [("晴れ", "雨")]),
    ],
)
def test_the_changed_words(old, new, expected):
    assert edits(old, new) == expected


def test_edits_at_both_ends_of_a_very_long_page():
    middle = [f"line {number}" for number in range(20_000)]
    assert edits(["one", *middle, "two"], ["three", *middle, "four"]) == [("one\ntwo", "three\nfour")]


def test_a_run_is_a_number_or_the_end_of_the_time_named():
    end_of_day = datetime(2026, 3, 31, 23, 59, 59, 999_999).astimezone()
    assert (parse_run("12"), parse_run(12)) == (12, 12)
    assert parse_run("2026-03-31") == parse_run(date(2026, 3, 31)) == end_of_day
    assert parse_run("2026-03-31T20:00+02:00") == datetime(2026, 3, 31, 18, 0, 59, 999_999, UTC)
    assert parse_run("2026-03-31 18:00:07Z") == datetime(2026, 3, 31, 18, 0, 7, 999_999, UTC)


@pytest.mark.parametrize("name", ["", "last", "-1", "2026-13-01", "18:00"])
def test_other_names_of_runs_are_refused(name):
    with pytest.raises(UsageError, match="invalid run"):
        parse_run(name)
