"""The verdict of a link, from its status, its redirects and the page that it leads to."""

import pytest

from sitecrawl.linkcheck import verdicts
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import reason_for_status
from sitecrawl.model.records import State, UrlRecord
from tests.support.documents import HOME, document


@pytest.mark.parametrize(
    ("fragment", "name"),
    [("", None), ("#", None), ("#TOP", None), ("#!/a", None), ("#/a", None), ("#a:~:text=b", "a")],
)
def test_which_fragments_are_judged(fragment, name):
    assert verdicts.anchor(fragment) == name


@pytest.mark.parametrize(
    ("written", "anchor", "is_sure"),
    [
        ("1.2-Install", "12-install", True),
        ("v1.10.1", "v1-10-1", True),
        ("v1.10.1", "v11.0.1", False),
        ("s-1-1", "s-11", False),
    ],
)
def test_a_suggested_anchor_has_the_same_numbers(written, anchor, is_sure):
    suggestion = verdicts.judge_anchor("#" + written, verdicts.PageEvidence(frozenset([anchor])))[2]
    assert suggestion == ("#" + anchor if is_sure else None)


SIGN_IN = "<title>Sign in</title><form><input type=password></form>"


def answered(target, status, state, **fields):
    return UrlRecord(HOME + target, Kind.PROBE, 0, status=status, state=state, **fields)


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        (404, "broken"),
        (410, "broken"),
        (500, "broken"),
        (401, "unverified"),
        (403, "unverified"),
        (429, "unverified"),
        (502, "unverified"),
        (503, "unverified"),
        (999, "unverified"),
    ],
)
def test_the_verdict_of_a_status(status, verdict):
    record = answered("/a", status, State.FAILED, reason=reason_for_status(status))
    judged = verdicts.judge([record], "", verdicts.PageEvidence())
    assert (judged.verdict, judged.status) == (verdict, status)
    assert judged.reason


@pytest.mark.parametrize(
    ("target", "fragment", "markup", "verdict"),
    [
        ("/a", "#é", "<p id=é>", "ok"),
        ("/a", "#%C3%A9", "<p id=é>", "ok"),
        ("/a", "#n", "<a name=n></a>", "ok"),
        ("/a", "#top", "x", "ok"),
        ("/a", "#/route", "x", "ok"),
        ("/a", "#:~:text=y", "x", "ok"),
        ("/a", "#N", "<a name=n></a>", "missing-anchor"),
        ("/app", "#part", "<div></div><script src=app.js></script>", "unverified"),
        ("/map", "#map=3/1/2", '<a href="/">/</a><script></script>', "unverified"),
        ("/login", "", SIGN_IN, "ok"),
    ],
)
def test_the_verdict_of_a_page(target, fragment, markup, verdict):
    record = answered(target, 200, State.DONE)
    evidence = verdicts.evidence_of(document(markup, target))
    assert verdicts.judge([record], fragment, evidence).verdict == verdict


@pytest.mark.parametrize(
    ("status", "target", "markup", "verdict"),
    [
        (301, "/b", "x", "moved"),
        (308, "/b", "x", "moved"),
        (302, "/b", "x", "ok"),
        (302, "/login", SIGN_IN, "unverified"),
    ],
)
def test_the_verdict_of_a_redirect(status, target, markup, verdict):
    chain = [
        answered("/a", status, State.REDIRECT, redirect=HOME + target),
        answered(target, 200, State.DONE),
    ]
    judged = verdicts.judge(chain, "", verdicts.evidence_of(document(markup, target)))
    assert (judged.verdict, judged.final_url) == (verdict, HOME + target)
