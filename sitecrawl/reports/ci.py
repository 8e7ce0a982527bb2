"""A check's findings for CI, as Markdown, JUnit XML or SARIF 2.1.0.

In Markdown, whatever a site wrote goes in a code span, where it makes no markup, mention or link. A list
that is cut short says how much is missing.

In JUnit, a cause with new uses is a failure. One that is in the baseline, or unverified, is skipped. A check
that stopped early or left pages unread has an error, so that it never shows as all green.

In SARIF, files are named from the working folder, which in CI is the top of the repository.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sitecrawl import __version__
from sitecrawl.config import CrawlConfig
from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Cause, Findings, Use
from sitecrawl.model import urls
from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.model.omissions import Omission
from sitecrawl.model.outcome import FAILED, Outcome


def render(
    config: CrawlConfig, outcome: Outcome | None, findings: Findings | None, hints: HintFormatter
) -> str:
    """Return the report. With no outcome it says "not finished", in place of an earlier one."""
    start, counts = str(config.folder or config.start), dict.fromkeys(verdicts.WORST_FIRST, 0)
    stopped = "it has not finished"
    if outcome:
        stopped = outcome.failure if outcome.exit_code == FAILED else outcome.stopped or ""
    findings = replace(findings or Findings(start, False, 0, counts, [], []), stopped=hints(stopped) or None)
    findings.failures, findings.others = (
        [_readable(cause, findings, hints) for cause in causes]
        for causes in (findings.failures, findings.others)
    )
    return {"markdown": markdown, "junit": junit, "sarif": sarif}[str(config.arguments.report_format)](
        findings
    )


def _readable(cause: Cause, findings: Findings, hints: HintFormatter) -> Cause:
    """Return a cause with its addresses and its advice as the terminal shows them."""
    uses = [
        use._replace(
            suggestion=use.suggestion and findings.short(use.suggestion), lead=use.lead and hints(use.lead)
        )
        for use in cause.uses
    ]
    return replace(cause, target=findings.short(cause.target), uses=uses)


def _describe_tally(findings: Findings) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in findings.counts.items() if count)
    return f"{format_count(findings.pages, 'page')} read. URLs: {counts or 'none'}."


def _describe_unread(findings: Findings) -> str:
    return f"{format_count(len(findings.unread), 'page')} could not be read, so some links were not checked."


def _describe_omission(one: Omission) -> str:
    return f"{one.url} ({one.detail or one.reason})"


def _describe_reach(cause: Cause) -> str:
    """Say how many links have a fault, and since when."""
    pages, known = len({use.source for use in cause.uses}), len(cause.uses) - len(cause.new_uses)
    parts = [f"{format_count(len(cause.uses), 'link')} on {format_count(pages, 'page')}"]
    if cause.in_template:
        parts.append("probably from a template")
    if known:
        parts.append(f"{known:,} in the baseline")
    if cause.failing_since:
        parts.append(f"failing since {cause.failing_since[:10]}")
    return ", ".join(parts)


def _describe_link(use: Use) -> str:
    return use.written + (
        f" ({advice})" if (advice := f"use {use.suggestion}" if use.suggestion else use.lead) else ""
    )


# In bytes. One list of failures and seven others, with the opening, stay below GitHub's 65,536 characters.
_ROOM_FOR_FAILURES, _ROOM_FOR_A_LIST = 36_000, 3_000
_USES_SHOWN = 5


def markdown(findings: Findings) -> str:
    new = [cause for cause in findings.failures if cause.new_uses]
    known = [cause for cause in findings.failures if not cause.new_uses]
    blocks = [f"## Link check: {_heading(findings, len(new), len(known))}"]
    if findings.stopped:
        blocks.append(f"**The check stopped early:** {_code(findings.stopped)}")
    if findings.unread:
        blocks.append(f"**{_describe_unread(findings)}**")
        blocks.append(_fit([f"- {_code(_describe_omission(one))}" for one in findings.unread]))
    blocks.append(f"{_code(findings.start)}: {_describe_tally(findings)}")
    if new:
        blocks += ["### To mend", _failures(new)]
    lists = {
        "Left to mend by hand": [f"- {_code(line)}" for line in findings.unfixed],
        "Changed in the files": [f"- {_code(line)}" for line in findings.fixed or ()],
        "Known failures, in the baseline": [_cause(cause, 0) for cause in known],
        "Mended, and can leave the baseline": [f"- {_code(entry)}" for entry in findings.mended],
        "Unverified or moved": [_cause(cause, 1) for cause in findings.others],
        "Dead in the sitemap": [f"- {_code(url)}" for url in findings.dead_in_sitemap],
        "Pages that nothing links to": [f"- {_code(page)}" for page in findings.orphans],
    }
    for title, entries in lists.items():
        if entries:
            blocks += [f"<details><summary>{title} ({len(entries):,})</summary>", _fit(entries), "</details>"]
    return "\n\n".join(blocks) + "\n"


def _heading(findings: Findings, new: int, known: int) -> str:
    noun = "new failure" if any(use.known for cause in findings.failures for use in cause.uses) else "failure"
    found = format_count(new, noun) if new else f"no {noun}s"
    found += f", {known:,} known" if known else ""
    return f"incomplete, with {found} so far" if findings.stopped or findings.unread else found


def _failures(causes: list[Cause]) -> str:
    """List the causes, with fewer links each where that lets more of them be named."""
    entries = [_cause(cause, _USES_SHOWN) for cause in causes]
    if sum(len(entry.encode()) + 1 for entry in entries) > _ROOM_FOR_FAILURES:
        entries = [_cause(cause, 1) for cause in causes]
    return _fit(entries, _ROOM_FOR_FAILURES)


def _cause(cause: Cause, shown: int) -> str:
    lines = [f"- **{cause.verdict}** {_code(cause.target)}: {_code(cause.reason)}, {_describe_reach(cause)}"]
    uses = cause.new_uses
    for use in uses[:shown]:
        advice = f", use {_code(use.suggestion)}" if use.suggestion else ""
        lines.append(f"  - {_code(use.place)}: {_code(use.written)}{advice}")
    if shown and uses and uses[0].lead:
        lines.append(f"  - {_code(uses[0].lead)}")
    if 0 < shown < len(uses):
        lines.append(f"  - and {len(uses) - shown:,} more")
    return "\n".join(lines)


def _fit(entries: Sequence[str], room: int = _ROOM_FOR_A_LIST) -> str:
    for number, entry in enumerate(entries):
        room -= len(entry.encode()) + 1
        if room < 0:
            return "\n".join([*entries[:number], f"- and {len(entries) - number:,} more, not shown here"])
    return "\n".join(entries)


def _code(text: str) -> str:
    text = shortened(printable(text), 240).strip() or '""'
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


_NOT_IN_XML = re.compile("[\ufffe\uffff]")  # beyond those that are not printable


def junit(findings: Findings) -> str:
    top = Element("testsuites", name="sitecrawl")
    suite = SubElement(top, "testsuite", name=_xml_text(f"Links of {findings.start}"))
    if findings.stopped:
        _add_result(_case(suite, "check", "The check ran to its end"), "error", findings.stopped)
    if findings.unread:
        pages = map(_describe_omission, findings.unread)
        _add_result(_case(suite, "check", "Every page was read"), "error", _describe_unread(findings), pages)
    for cause in findings.failures:
        _add_cause(suite, cause, "failure" if cause.new_uses else "skipped")
    for cause in findings.others:
        _add_cause(suite, cause, "skipped" if cause.verdict == "unverified" else "system-out")
    remarks = [
        _describe_tally(findings),
        *(f"Mended, and can leave the baseline: {entry}" for entry in findings.mended),
        *(f"Dead in the sitemap: {url}" for url in findings.dead_in_sitemap),
        *(f"Nothing links to: {page}" for page in findings.orphans),
    ]
    SubElement(_case(suite, "check", "Summary"), "system-out").text = _xml_lines(remarks)
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        for element in (top, suite):
            element.set(name, str(len(suite.findall(f".//{tag}"))))
    suite.set("skipped", str(len(suite.findall(".//skipped"))))
    indent(top)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(top, encoding="unicode")}\n'


def _add_cause(suite: Element, cause: Cause, tag: str) -> None:
    case, uses = _case(suite, cause.verdict, cause.target), cause.new_uses or cause.uses
    if uses and uses[0].path:
        case.set("file", _xml_text(uses[0].path))
    message = f"{cause.reason}: {_describe_reach(cause)}"
    places = [f"{use.place}: {_describe_link(use)}" for use in uses]
    if tag == "system-out":
        SubElement(case, tag).text = _xml_lines([message, *places])
    else:
        _add_result(case, tag, message, places)


def _case(suite: Element, group: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=f"links.{group}", name=_xml_text(name))


def _add_result(case: Element, tag: str, message: str, details: Iterable[str] = ()) -> None:
    SubElement(case, tag, message=_xml_text(message)).text = _xml_lines(details)


def _xml_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(_xml_text, lines))


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", printable(text))


Json = dict[str, object]
_RULES = {
    "broken": (
        "A link leads to nothing",
        "The page, file or host that a link names does not exist, so a reader who follows it gets an error.",
        "Correct the address, link to an archived copy, or take the link out.",
    ),
    "missing-anchor": (
        "A link names an anchor that its page does not have",
        "The page exists, but has no id or name like the part after #, so a reader lands at its top.",
        "Correct the part after #, or give the heading that id.",
    ),
}
_MOST_RESULTS = 25_000  # GitHub refuses an upload with more


def sarif(findings: Findings) -> str:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": short},
            "fullDescription": {"text": full},
            "help": {"text": advice},
            "defaultConfiguration": {"level": "error"},
        }
        for name, (short, full, advice) in _RULES.items()
    ]
    invocation = {
        "executionSuccessful": not (findings.stopped or findings.unread),
        "toolExecutionNotifications": list(_notifications(findings)),
    }
    run = {
        "tool": {"driver": {"name": "sitecrawl", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": list(islice(_results(findings), _MOST_RESULTS)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}) + "\n"


def _notifications(findings: Findings) -> Iterator[Json]:
    if findings.stopped:
        yield {"level": "error", "message": _message(f"The check stopped early: {findings.stopped}")}
    if findings.unread:
        some = ", ".join(map(_describe_omission, findings.unread[:10]))
        yield {"level": "error", "message": _message(f"{_describe_unread(findings)} Among them: {some}")}
    if (more := sum(len(cause.uses) for cause in findings.failures) - _MOST_RESULTS) > 0:
        yield {"level": "warning", "message": _message(f"{format_count(more, 'more result')} did not fit.")}
    yield {"level": "note", "message": _message(_describe_tally(findings))}


def _results(findings: Findings) -> Iterator[Json]:
    """Yield the new results first, since a viewer may keep only so many."""
    seen: Counter[str] = Counter()
    pairs = ((cause, use) for cause in findings.failures for use in cause.uses)
    for cause, use in sorted(pairs, key=lambda pair: pair[1].known):
        # The line is left out, so that an edit above a link does not make it a new result.
        identity = ascii((use.file or use.source, use.url))
        seen[identity] += 1
        digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        yield _result(cause, use) | {"partialFingerprints": {"link/v1": f"{digest}:{seen[identity]}"}}


def _result(cause: Cause, use: Use) -> Json:
    place = {"artifactLocation": {"uri": _uri(use)}, "region": {"startLine": use.line or 1}}
    page = "" if use.path else f", on {use.source}"
    return {
        "ruleId": cause.verdict,
        "level": "note" if use.known else "error",
        "baselineState": "unchanged" if use.known else "new",
        "message": _message(f"{_describe_link(use)}: {cause.reason}{page}"),
        "locations": [{"physicalLocation": place}],
    }


def _uri(use: Use) -> str:
    """GitHub refuses a whole upload for one web address, so a live page is named by its path."""
    path = use.path or re.sub(
        r"(^|/)$", r"\1index.html", unquote(urls.target(use.source).partition("?")[0]).lstrip("/")
    )
    return quote(path, errors="surrogateescape")


def _message(text: str) -> Json:
    """Escape what SARIF would read as a link or a placeholder (sections 3.11.5 and 3.11.6)."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text)))}
