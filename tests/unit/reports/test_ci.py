"""Markdown, JUnit and SARIF, from the same findings."""

import json
import re
from xml.etree import ElementTree

import pytest

from sitecrawl.linkcheck.findings import Cause, Findings, Use
from sitecrawl.model.omissions import Omission
from sitecrawl.reports import ci

ODD = "`` @team <img src=x> [a](http://x.test) {0}\n# b \x00\ud800\uffff ]]> & `"


def use(file="a b.html", line=3, written="lost", known=False):
    page = f"http://s.test/{file}"
    return Use("http://s.test/lost", page, file, line, written, "", None, known, f"site/{file}")


def cause(*uses, target="http://s.test/lost", verdict="broken", reason="404 Not Found"):
    return Cause(verdict, "page", target, reason, 404, None, list(uses))


def findings(*failures, others=(), **more):
    return Findings("./site", True, 2, {"broken": len(failures), "ok": 5}, [*failures], [*others], **more)


MIXED = findings(
    cause(use(known=True), use("new.html", None)),
    cause(use(known=True), target="http://s.test/old"),
    others=[cause(use(), verdict="unverified"), cause(use(), verdict="moved")],
)


def test_markdown_lists_the_new_links():
    text = ci.markdown(MIXED)
    assert text.startswith("## Link check: 1 new failure, 1 known\n")
    assert re.findall(r"  - (.*)", text.partition("<details>")[0]) == ["`new.html`: `lost`"]


@pytest.mark.parametrize("word", ["x", "😀" * 999, "`" * 999], ids=["short", "wide", "ticks"])
def test_markdown_fits_a_comment_and_counts_what_is_cut(word):
    many = [cause(*[use(word, written=word)] * 7, target=word, reason=word)] * 900
    known, lists = [cause(use(known=True), target=word)] * 900, [word] * 900
    unread = [Omission(word, "timeout", word, None)] * 900
    text = ci.markdown(
        findings(
            *many,
            *known,
            others=many,
            orphans=lists,
            dead_in_sitemap=lists,
            mended=lists,
            unread=unread,
            stopped=word,
        )
    )
    listed = text.partition("### To mend")[2].partition("<details>")[0]
    assert len(text.encode()) < 60_000
    assert listed.count("- **broken**") + int(re.search(r"(\d+) more, not shown", listed)[1]) == 900


def test_a_sites_text_stays_text():
    found = findings(cause(use(written=ODD), target=ODD, reason=ODD), orphans=[ODD], stopped=ODD)
    outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", ci.markdown(found))
    assert not re.search(r"@|<img|x\.test|# b|`", outside_code)
    assert "@team" in ElementTree.fromstring(ci.junit(found).encode()).find(".//failure").text
    said = json.loads(ci.sarif(found).encode())["runs"][0]["results"][0]["message"]["text"]
    assert r"\[a\](http://x.test) {{0}}" in said


def test_junit_fails_once_for_each_new_cause():
    suite = ElementTree.fromstring(ci.junit(MIXED)).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "1", "0", "2"]
    assert suite.find(".//failure").text == "new.html: lost"


def test_sarif_has_a_result_for_each_use():
    results = json.loads(ci.sarif(MIXED))["runs"][0]["results"]
    assert [result["baselineState"] for result in results] == ["new", "unchanged", "unchanged"]
    assert [result["locations"][0]["physicalLocation"] for result in results[:2]] == [
        {"artifactLocation": {"uri": "site/new.html"}, "region": {"startLine": 1}},
        {"artifactLocation": {"uri": "site/a%20b.html"}, "region": {"startLine": 3}},
    ]
    assert len({result["partialFingerprints"]["link/v1"] for result in results}) == 3


@pytest.mark.parametrize(
    "gap", [{"stopped": "too slow"}, {"unread": [Omission("http://s.test/a", "timeout", "too slow", None)]}]
)
def test_an_incomplete_check_never_looks_clean(gap):
    found = findings(**gap)
    assert "incomplete" in ci.markdown(found).splitlines()[0] and "too slow" in ci.markdown(found)
    assert ElementTree.fromstring(ci.junit(found)).find(".//testcase")[0].tag == "error"
    [invocation] = json.loads(ci.sarif(found))["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]
    assert "too slow" in invocation["toolExecutionNotifications"][0]["message"]["text"]
