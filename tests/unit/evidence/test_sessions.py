import random

import pytest

from sitecrawl.evidence import sessions
from sitecrawl.evidence.sessions import Suspicion
from sitecrawl.model import aliases, url_values
from sitecrawl.model.aliases import AliasRule, AliasRules, RuleKind
from tests.support.documents import HOME, document

NOW = 1_800_000_000
TOKEN = "5f3a9c1d7e2b4a60c8d1"
OTHER = "0b7e4d2c9a1f3e58d6c2"


def last_value(target):
    return url_values.values_in(HOME + target)[-1]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (f"/a?t={NOW}", Suspicion.PRESENT),
        (f"/a.css?{NOW}123", Suspicion.PRESENT),
        (f"/v{NOW - 600}/a.css", Suspicion.RECENT),
        (f"/a?t={NOW - 86400}", None),
        ("/a?PHPSESSID=abcd", Suspicion.NAME_OR_COOKIE),
        ("/a;jsessionid=abcd", Suspicion.NAME_OR_COOKIE),
        ("/a?sid=12", None),
        ("/a?last=held-by-a-cookie", Suspicion.NAME_OR_COOKIE),
        ("/a?r=0.189934512", Suspicion.NAME_OR_COOKIE),
        ("/(S(abcdefghijkl))/a", Suspicion.NAME_OR_COOKIE),
        (f"/a?book={TOKEN}", Suspicion.LOOK),
        (f"/a?known={TOKEN}", Suspicion.NAME_OR_COOKIE),
        ("/a?s=REDACTEDREDA", Suspicion.SECRET),
        ("/a?title=A_long_title_of_an_article", None),
    ],
)
def test_suspicion(target, expected):
    assert sessions.suspicion(last_value(target), NOW, {"held-by-a-cookie"}, {"?known="}) is expected


@pytest.mark.parametrize(
    ("target", "without", "with_another"),
    [
        ("/a?s=V", "/a", "/a?s=X"),
        ("/a?s=V&b=1", "/a?b=1", "/a?s=X&b=1"),
        ("/a?b=1&s=V", "/a?b=1", "/a?b=1&s=X"),
        ("/a?b=1;s=V;c=2", "/a?b=1;c=2", "/a?b=1;s=X;c=2"),
        ("/a?V", "/a", "/a?X"),
        ("/a?V=V", "/a", "/a?V=X"),
        ("/a;s=V?b=1", "/a?b=1", "/a;s=X?b=1"),
        ("/V/", "/", "/X/"),
        ("/a/V/b?c", "/a/b?c", "/a/X/b?c"),
    ],
)
def test_a_value_is_taken_out_or_replaced(target, without, with_another):
    [value] = [value for value in url_values.values_in(HOME + target) if value.text == "V"]
    assert (value.replaced(None), value.replaced("X")) == (HOME + without, HOME + with_another)


def test_rules_take_out_only_what_they_name():
    rules = AliasRules([AliasRule(RuleKind.VALUE, f"?sid={TOKEN}", "")])
    rules.add(AliasRule(RuleKind.LINK, aliases.link_pattern(last_value(f"/help?sid={OTHER}")), ""))
    stripped = {
        f"/any?a=1&sid={TOKEN}": "/any?a=1",
        f"/help?sid={OTHER}": "/help",
        f"/story?sid={OTHER}": f"/story?sid={OTHER}",
        f"/any?id={TOKEN}": f"/any?id={TOKEN}",
        f"/any?sid={TOKEN}0": f"/any?sid={TOKEN}0",
    }
    assert {target: rules.strip(HOME + target).removeprefix(HOME) for target in stripped} == stripped


def test_the_rules_of_earlier_formats_are_still_read():
    rules = AliasRules(
        [
            AliasRule(RuleKind.PARAMETER, "sid=[^&]{8,}", "a cookie holds its value"),
            AliasRule(RuleKind.ADDRESS, ";jsessionid=[^/?]*", "a cookie holds its value"),
            AliasRule(RuleKind.EXCEPTION, OTHER, "it gave another page"),
        ]
    )
    stripped = {f"/a;jsessionid=1?sid={TOKEN}&b": "/a?b", f"/a?sid={OTHER}": f"/a?sid={OTHER}"}
    assert {target: rules.strip(HOME + target).removeprefix(HOME) for target in stripped} == stripped


@pytest.mark.parametrize("seed", range(5))
def test_no_rule_changes_an_address_that_lacks_its_value(seed):
    chance = random.Random(seed)
    rules = AliasRules([AliasRule(RuleKind.VALUE, key, "") for key in ("?s=V", ";s=V", f"{HOME}/V")])
    for _ in range(300):
        url = HOME + "/" + "".join(chance.choices(["a", "s", "=", "&", "?", "/", ";", "1"], k=9))
        assert rules.strip(url) == url


@pytest.mark.parametrize(
    ("compared", "is_new_address", "expected"),
    [
        ([], True, None),
        ([("V", "/b", True)], True, None),
        ([("V", "/b", True), ("V", "/c", True)], True, True),
        ([("V", "/b", True), ("V", "/c", True)], False, None),
        ([("V", "/b", True), ("V", "/c", True), ("V", "/d", False)], True, None),
        ([("V", "/b", False), ("V", "/c", False)], True, False),
        ([("X", "/a", False)], False, False),
        ([("X", "/a", True), ("Y", "/a", True)], False, None),
        ([("X", "/a", True), ("Y", "/a", True), ("V", "/b", True)], False, True),
        ([("X", "/a", True), ("Y", "/a", True), ("Z", "/a", False), ("V", "/b", True)], False, False),
    ],
)
def test_when_a_lasting_value_is_merged_unasked(compared, is_new_address, expected):
    comparisons = sessions.Comparisons()
    for text, path, agreed in compared:
        comparisons.note(last_value(f"{path}?sid={text}"), HOME + path, agreed)
    assert comparisons.for_lasting(last_value("/a?sid=V"), HOME + "/a", is_new_address) is expected


@pytest.mark.parametrize(
    ("first", "other", "first_again", "agree"),
    [
        ("<p>Tea<p>12:01", "<p>Tea<p>12:02", "<p>Tea<p>12:03", True),
        ("<p>Menu<p>Tea", "<p>Menu<p>Coffee", "<p>Menu<p>Tea", False),
        ("<p>Menu", "<p>Menu<p>Coffee", "<p>Menu", False),
        ("<p>Menu<a href=/1>on</a>", "<p>Menu<a href=/2>on</a>", "<p>Menu<a href=/1>on</a>", False),
        (f"<a href=/1?sid={TOKEN}>on</a>{TOKEN}", f"<a href=/1>on</a>{OTHER}", "<a href=/1>on</a>", True),
        ("<p>One", "<p>Two", "<p>Three", False),
    ],
)
def test_two_answers_agree_if_they_differ_as_two_visits_do(first, other, first_again, agree):
    pages = map(document, (first, other, first_again))
    parts = [sessions.parts_for_comparing(page, "?sid=", [TOKEN, OTHER]) for page in pages]
    assert sessions.differ_only_by_chance(*parts) is agree


def test_the_session_of_a_visit_is_its_commonest_value():
    links = [
        f"{HOME}/story?sid=1003",
        f"{HOME}/a?sid={TOKEN}",
        f"{HOME}/b?sid={TOKEN}",
        f"{HOME}/c?id={OTHER}",
    ]
    assert sessions.commonest_value("?sid=", links, but=()).url == links[1]
    assert sessions.commonest_value("?sid=", links, but={TOKEN, "1003"}) is None
