"""A check's findings as JUnit XML, with a test case for each cause.

A cause with new uses is a failure. One that is in the baseline, or unverified, is skipped. A check that
stopped early or left pages unread has an error, so that it never shows as all green.
"""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sitecrawl.linkcheck.findings import Cause, Findings
from sitecrawl.model.formatting import printable
from sitecrawl.reports import ci_words

_NOT_IN_XML = re.compile("[\ufffe\uffff]")  # beyond those that are not printable


def render(findings: Findings) -> str:
    top = Element("testsuites", name="sitecrawl")
    suite = SubElement(top, "testsuite", name=_text(f"Links of {findings.start}"))
    if findings.stopped:
        _result(_case(suite, "check", "The check ran to its end"), "error", findings.stopped)
    if findings.unread:
        pages = map(ci_words.omission, findings.unread)
        _result(_case(suite, "check", "Every page was read"), "error", ci_words.unread(findings), pages)
    for cause in findings.failures:
        _add_cause(suite, cause, "failure" if cause.new_uses else "skipped")
    for cause in findings.others:
        _add_cause(suite, cause, "skipped" if cause.verdict == "unverified" else "system-out")
    remarks = [
        ci_words.tally(findings),
        *(f"Mended, and can leave the baseline: {entry}" for entry in findings.mended),
        *(f"Dead in the sitemap: {url}" for url in findings.dead_in_sitemap),
        *(f"Nothing links to: {page}" for page in findings.orphans),
    ]
    SubElement(_case(suite, "check", "Summary"), "system-out").text = _lines(remarks)
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        for element in (top, suite):
            element.set(name, str(len(suite.findall(f".//{tag}"))))
    suite.set("skipped", str(len(suite.findall(".//skipped"))))
    indent(top)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(top, encoding="unicode")}\n'


def _add_cause(suite: Element, cause: Cause, tag: str) -> None:
    case, uses = _case(suite, cause.verdict, cause.target), cause.new_uses or cause.uses
    if uses and uses[0].file:
        case.set("file", _text(uses[0].file))
    message = f"{cause.reason}: {ci_words.reach(cause)}"
    places = [f"{use.place}: {ci_words.link(use)}" for use in uses]
    if tag == "system-out":
        SubElement(case, tag).text = _lines([message, *places])
    else:
        _result(case, tag, message, places)


def _case(suite: Element, group: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=f"links.{group}", name=_text(name))


def _result(case: Element, tag: str, message: str, details: Iterable[str] = ()) -> None:
    SubElement(case, tag, message=_text(message)).text = _lines(details)


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(map(_text, lines))


def _text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", printable(text))
