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

# Bytes of Markdown for the list of new failures. With the opening and all the other lists, the report stays
# below GitHub's 65,536 characters.
_ROOM_FOR_FAILURES = 36_000
# Bytes of Markdown for each other list.
_ROOM_FOR_A_LIST = 3_000
# Links that Markdown shows for each failure, where there is room.
_USES_SHOWN = 5
# Characters in one code span.
_LONGEST_CODE = 240

# Characters that XML forbids, beyond those that are not printable.
_NOT_IN_XML = re.compile("[\ufffe\uffff]")

# SARIF results. GitHub refuses an upload with more.
_MOST_RESULTS = 25_000
# Unread pages that a SARIF notification names.
_UNREAD_SHOWN = 10
# SARIF's rules, each with a short description, a full one, and advice.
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

Json = dict[str, object]


def render(
    config: CrawlConfig, outcome: Outcome | None, findings: Findings | None, hints: HintFormatter
) -> str:
    """Return the report. With no outcome it says "not finished", in place of an earlier one."""
    if not findings:
        start = str(config.folder or config.start)
        findings = Findings(start, False, 0, dict.fromkeys(verdicts.WORST_FIRST, 0), [], [])

    if not outcome:
        stopped = "it has not finished"
    elif outcome.exit_code == FAILED:
        stopped = outcome.failure
    else:
        stopped = outcome.stopped or ""

    readable = replace(
        findings,
        stopped=hints(stopped) or None,
        failures=[_readable(cause, findings, hints) for cause in findings.failures],
        others=[_readable(cause, findings, hints) for cause in findings.others],
    )
    writers = {"markdown": markdown, "junit": junit, "sarif": sarif}
    return writers[str(config.arguments.report_format)](readable)


def _readable(cause: Cause, findings: Findings, hints: HintFormatter) -> Cause:
    """Return a cause with its addresses and its advice as the terminal shows them."""
    uses = []
    for use in cause.uses:
        suggestion = use.suggestion and findings.short(use.suggestion)
        lead = use.lead and hints(use.lead)
        uses.append(use._replace(suggestion=suggestion, lead=lead))
    return replace(cause, target=findings.short(cause.target), uses=uses)


def _describe_tally(findings: Findings) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in findings.counts.items() if count)
    return f"{format_count(findings.pages, 'page')} read. URLs: {counts or 'none'}."


def _describe_unread(findings: Findings) -> str:
    return f"{format_count(len(findings.unread), 'page')} could not be read, so some links were not checked."


def _describe_omission(omission: Omission) -> str:
    return f"{omission.url} ({omission.detail or omission.reason})"


def _describe_reach(cause: Cause) -> str:
    """Say how many links have a fault, and since when."""
    pages = len({use.source for use in cause.uses})
    known = len(cause.uses) - len(cause.new_uses)

    parts = [f"{format_count(len(cause.uses), 'link')} on {format_count(pages, 'page')}"]
    if cause.in_template:
        parts.append("probably from a template")
    if known:
        parts.append(f"{known:,} in the baseline")
    if cause.failing_since:
        parts.append(f"failing since {cause.failing_since[:10]}")
    return ", ".join(parts)


def _describe_link(use: Use) -> str:
    advice = f"use {use.suggestion}" if use.suggestion else use.lead
    return f"{use.written} ({advice})" if advice else use.written


# Markdown.


def markdown(findings: Findings) -> str:
    new = [cause for cause in findings.failures if cause.new_uses]
    known = [cause for cause in findings.failures if not cause.new_uses]

    blocks = [f"## Link check: {_heading(findings, len(new), len(known))}"]
    if findings.stopped:
        blocks.append(f"**The check stopped early:** {_code(findings.stopped)}")
    if findings.unread:
        blocks.append(f"**{_describe_unread(findings)}**")
        blocks.append(_fit(_bullets(map(_describe_omission, findings.unread))))
    blocks.append(f"{_code(findings.start)}: {_describe_tally(findings)}")
    if new:
        blocks += ["### To mend", _failure_list(new)]

    lists = {
        "Left to mend by hand": _bullets(findings.unfixed),
        "Changed in the files": _bullets(findings.fixed or ()),
        "Known failures, in the baseline": _cause_bullets(known, uses_shown=0),
        "Mended, and can leave the baseline": _bullets(findings.mended),
        "Unverified or moved": _cause_bullets(findings.others, uses_shown=1),
        "Dead in the sitemap": _bullets(findings.dead_in_sitemap),
        "Pages that nothing links to": _bullets(findings.orphans),
    }
    for title, entries in lists.items():
        if entries:
            blocks += [f"<details><summary>{title} ({len(entries):,})</summary>", _fit(entries), "</details>"]
    return "\n\n".join(blocks) + "\n"


def _heading(findings: Findings, new: int, known: int) -> str:
    has_baseline = any(use.known for cause in findings.failures for use in cause.uses)
    noun = "new failure" if has_baseline else "failure"

    heading = format_count(new, noun) if new else f"no {noun}s"
    if known:
        heading += f", {known:,} known"
    if findings.stopped or findings.unread:
        return f"incomplete, with {heading} so far"
    return heading


def _failure_list(causes: list[Cause]) -> str:
    """List the causes, with fewer links each where that lets more of them be named."""
    entries = _cause_bullets(causes, _USES_SHOWN)
    if sum(map(_line_size, entries)) > _ROOM_FOR_FAILURES:
        entries = _cause_bullets(causes, uses_shown=1)
    return _fit(entries, _ROOM_FOR_FAILURES)


def _bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {_code(text)}" for text in texts]


def _cause_bullets(causes: Iterable[Cause], uses_shown: int) -> list[str]:
    bullets = []
    for cause in causes:
        lines = [
            f"- **{cause.verdict}** {_code(cause.target)}: {_code(cause.reason)}, {_describe_reach(cause)}"
        ]
        if uses_shown and cause.new_uses:
            lines += _use_bullets(cause.new_uses, uses_shown)
        bullets.append("\n".join(lines))
    return bullets


def _use_bullets(uses: Sequence[Use], shown: int) -> Iterator[str]:
    for use in uses[:shown]:
        advice = f", use {_code(use.suggestion)}" if use.suggestion else ""
        yield f"  - {_code(use.place)}: {_code(use.written)}{advice}"

    if uses[0].lead:
        yield f"  - {_code(uses[0].lead)}"
    if len(uses) > shown:
        yield f"  - and {len(uses) - shown:,} more"


def _fit(entries: Sequence[str], room: int = _ROOM_FOR_A_LIST) -> str:
    """Join as many entries as fit into `room` bytes."""
    for index, entry in enumerate(entries):
        room -= _line_size(entry)
        if room < 0:
            return "\n".join([*entries[:index], f"- and {len(entries) - index:,} more, not shown here"])
    return "\n".join(entries)


def _line_size(line: str) -> int:
    return len(line.encode()) + 1


def _code(text: str) -> str:
    """Return a code span that no backtick in the text can end."""
    text = shortened(printable(text), _LONGEST_CODE).strip() or '""'
    if "`" not in text:
        return f"`{text}`"

    fence = max(re.findall("`+", text), key=len) + "`"
    return f"{fence} {text} {fence}"


# JUnit.


def junit(findings: Findings) -> str:
    root = Element("testsuites", name="sitecrawl")
    suite = SubElement(root, "testsuite", name=_xml_text(f"Links of {findings.start}"))

    if findings.stopped:
        case = _add_case(suite, "check", "The check ran to its end")
        _add_result(case, "error", findings.stopped)
    if findings.unread:
        case = _add_case(suite, "check", "Every page was read")
        _add_result(case, "error", _describe_unread(findings), map(_describe_omission, findings.unread))

    for cause in findings.failures:
        _add_cause(suite, cause, "failure" if cause.new_uses else "skipped")
    for cause in findings.others:
        _add_cause(suite, cause, "skipped" if cause.verdict == verdicts.UNVERIFIED else "system-out")

    remarks = [
        _describe_tally(findings),
        *(f"Mended, and can leave the baseline: {entry}" for entry in findings.mended),
        *(f"Dead in the sitemap: {url}" for url in findings.dead_in_sitemap),
        *(f"Nothing links to: {page}" for page in findings.orphans),
    ]
    case = _add_case(suite, "check", "Summary")
    SubElement(case, "system-out").text = _xml_lines(remarks)

    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        count = str(len(suite.findall(f".//{tag}")))
        root.set(attribute, count)
        suite.set(attribute, count)
    suite.set("skipped", str(len(suite.findall(".//skipped"))))

    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_cause(suite: Element, cause: Cause, tag: str) -> None:
    case = _add_case(suite, cause.verdict, cause.target)
    uses = cause.new_uses or cause.uses
    if uses and uses[0].path:
        case.set("file", _xml_text(uses[0].path))

    message = f"{cause.reason}: {_describe_reach(cause)}"
    places = [f"{use.place}: {_describe_link(use)}" for use in uses]
    if tag == "system-out":
        SubElement(case, tag).text = _xml_lines([message, *places])
    else:
        _add_result(case, tag, message, places)


def _add_case(suite: Element, group: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=f"links.{group}", name=_xml_text(name))


def _add_result(case: Element, tag: str, message: str, details: Iterable[str] = ()) -> None:
    SubElement(case, tag, message=_xml_text(message)).text = _xml_lines(details)


def _xml_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(_xml_text, lines))


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", printable(text))


# SARIF.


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
        examples = ", ".join(map(_describe_omission, findings.unread[:_UNREAD_SHOWN]))
        yield {"level": "error", "message": _message(f"{_describe_unread(findings)} Among them: {examples}")}

    excess = sum(len(cause.uses) for cause in findings.failures) - _MOST_RESULTS
    if excess > 0:
        yield {"level": "warning", "message": _message(f"{format_count(excess, 'more result')} did not fit.")}

    yield {"level": "note", "message": _message(_describe_tally(findings))}


def _results(findings: Findings) -> Iterator[Json]:
    """Yield the new results first, since a viewer may keep only so many."""
    failures = [(cause, use) for cause in findings.failures for use in cause.uses]
    new = [(cause, use) for cause, use in failures if not use.known]
    known = [(cause, use) for cause, use in failures if use.known]

    occurrences = Counter[str]()
    for cause, use in new + known:
        # The line is left out, so that an edit above a link does not make it a new result.
        identity = ascii((use.file or use.source, use.url))
        occurrences[identity] += 1
        digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        yield _result(cause, use, fingerprint=f"{digest}:{occurrences[identity]}")


def _result(cause: Cause, use: Use, fingerprint: str) -> Json:
    location = {"artifactLocation": {"uri": _uri(use)}, "region": {"startLine": use.line or 1}}
    page = "" if use.path else f", on {use.source}"
    return {
        "ruleId": cause.verdict,
        "level": "note" if use.known else "error",
        "baselineState": "unchanged" if use.known else "new",
        "message": _message(f"{_describe_link(use)}: {cause.reason}{page}"),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"link/v1": fingerprint},
    }


def _uri(use: Use) -> str:
    """GitHub refuses a whole upload for one web address, so a live page is named by its path."""
    path = use.path
    if not path:
        path = unquote(urls.target(use.source).partition("?")[0]).lstrip("/")
        if not path or path.endswith("/"):
            path += "index.html"
    return quote(path, errors="surrogateescape")


def _message(text: str) -> Json:
    """Escape what SARIF would read as a link or a placeholder (sections 3.11.5 and 3.11.6)."""
    without_links = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": without_links.replace("{", "{{").replace("}", "}}")}
