"""What a report shows, as data for table.js: the rows, each with its group, its cause and its sources.

A row is [group, cause, URL, number, note, sources, file in the copy, whether it was requested]. A source is
[page, line, link as written, link text]. Groups, causes and pages are indexes into lists.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from sitecrawl.hints import HintFormatter
from sitecrawl.items import Item
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Cause, Findings
from sitecrawl.linkcheck.tally import LinkTally, Source
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import lacking

T = TypeVar("T")

# The groups of a report on links, in order, each with its tone.
_LINK_GROUPS = {
    verdicts.BROKEN: "bad",
    verdicts.MISSING_ANCHOR: "bad",
    "not read": "warn",
    "in the baseline": "plain",
    verdicts.UNVERIFIED: "plain",
    "unlinked": "info",
    verdicts.MOVED: "info",
    verdicts.OK: "good",
    "external": "info",
    "internal": "plain",
}

_RERUN_MAY_GET = "a rerun may get"
_CUT_OFF = "cut off"
_GONE = "gone"
_REFUSED = "refused"
_MAY_HIDE_MORE = "may hide more"
_SITE_LACKS = "the site lacks"
_ON_OTHER_HOSTS = "on other hosts"
_LEFT_OUT = "left out"

# The groups of a save's report, in order, each with its tone.
_SAVE_GROUPS = {
    _RERUN_MAY_GET: "bad",
    _CUT_OFF: "warn",
    _GONE: "warn",
    _REFUSED: "warn",
    _MAY_HIDE_MORE: "warn",
    _SITE_LACKS: "plain",
    _ON_OTHER_HOSTS: "plain",
    _LEFT_OUT: "plain",
    "junk": "plain",
    "merged": "plain",
    "changed": "info",
    "new": "good",
    "unchanged": "good",
}
_GROUP_BY_CATEGORY = {
    SkipCategory.FAULT: _RERUN_MAY_GET,
    SkipCategory.LIMIT: _CUT_OFF,
    SkipCategory.ANSWER: _SITE_LACKS,
    SkipCategory.UNSEEN: _MAY_HIDE_MORE,
}
_GROUP_BY_REASON = {
    SkipReason.OTHER_HOST: _ON_OTHER_HOSTS,
    SkipReason.OTHER_HOST_ASSET: _ON_OTHER_HOSTS,
    SkipReason.JUNK: "junk",
    SkipReason.TRAP: _LEFT_OUT,
    SkipReason.COMBINATIONS: _LEFT_OUT,
    SkipReason.DENIED: _REFUSED,
    SkipReason.SIGN_IN: _REFUSED,
    SkipReason.ROBOTS: _REFUSED,
}

# The groups whose links fail on the site itself.
_TO_MEND = (*verdicts.FAILING, _RERUN_MAY_GET, _SITE_LACKS, _GONE)


class _RowCause(NamedTuple):
    """What the rows that are listed together have in common."""

    name: str
    explanation: str = ""


class _Result(NamedTuple):
    """What a report says of one URL."""

    group: str
    cause: _RowCause
    note: str = ""


class _SavedFile(NamedTuple):
    path: str = ""
    media_type: str = ""
    size: int | None = None


class _Table:
    """Collects rows. `tones` names the groups, in order."""

    def __init__(self, tones: Mapping[str, str]) -> None:
        self._tones = tones
        self._groups = {name: index for index, name in enumerate(tones)}
        self._causes: dict[_RowCause, int] = {}
        self._pages: dict[str, int] = {}
        self._rows: list[list[Any]] = []

    def add(
        self,
        url: str,
        result: _Result,
        sources: Iterable[Source] = (),
        number: int | None = None,
        in_copy: tuple[str, int] | tuple[()] = (),
    ) -> None:
        """Add a row. `number` is a status or a size.

        Only a save's row has `in_copy`: the path of its file, and 1 if it was requested or else 0.
        """
        indexed_sources = []
        for source in sources:
            if source.page:
                page = self._pages.setdefault(source.page, len(self._pages))
                indexed_sources.append([page, source.line, source.written, source.text])

        group = self._groups[result.group]
        cause = self._causes.setdefault(result.cause, len(self._causes))
        self._rows.append([group, cause, url, number, result.note, indexed_sources, *in_copy])

    def data(self, **options: object) -> dict[str, object]:
        """Return the data, with the rows by group, and within that the most linked first."""

        def order(row: list[Any]) -> tuple[int, int]:
            group, _, _, _, _, sources, *_ = row
            return group, -len(sources)

        groups = [
            {"name": name, "tone": tone, "mend": name in _TO_MEND} for name, tone in self._tones.items()
        ]
        return {
            "groups": groups,
            "rows": sorted(self._rows, key=order),
            "pages": list(self._pages),
            "causes": list(self._causes),
            **options,
        }


def _cause_of(reason: SkipReason, format_hints: HintFormatter) -> _RowCause:
    return _RowCause(reason.label, format_hints(reason.remedy))


# Links.


def link_table(
    outcome: Outcome, tally: LinkTally, findings: Findings | None, format_hints: HintFormatter
) -> dict[str, object]:
    table = _Table(_LINK_GROUPS)
    if findings:
        _add_checked_links(table, tally, findings)
    else:
        _add_listed_links(table, tally)

    # Pages that the crawl could not read may hold links too.
    judged = {row["url"].partition("#")[0] for row in tally.kept if "verdict" in row}
    unread = set(findings.unread if findings else ())
    for omission in outcome.left_out:
        if omission in unread or omission.url not in judged:
            result = _Result("not read", _cause_of(omission.skip_reason, format_hints), omission.detail)
            table.add(omission.url, result, [Source(omission.referrer or "", None, "", "")])

    if findings:
        for url in findings.orphans:
            table.add(url, _Result("unlinked", _RowCause("pages that nothing links to")))
    if findings and findings.is_folder:
        for url in findings.dead_in_sitemap:
            table.add(url, _Result("not read", _RowCause("in the sitemap, but not there")))

    return table.data(
        views=["cause", "page", "host", "all"],
        columns=["Verdict" if findings else "Kind", "URL", "Status", "Reason", "Linked from"],
    )


def _add_listed_links(table: _Table, tally: LinkTally) -> None:
    for row in tally.kept:
        group = _link_group(row)
        result = _Result(group, _RowCause(f"{group} links"), _link_note(row, group, row["suggestion"]))
        table.add(row["url"], result, tally.sources[row["url"]], row.get("status"))


def _add_checked_links(table: _Table, tally: LinkTally, findings: Findings) -> None:
    """Add a row for each URL, and another for those of its links that the baseline excuses."""
    causes: dict[str, Cause] = {}
    leads: dict[str, str | None] = {}
    sources = defaultdict[tuple[str, bool], list[Source]](list)  # by URL, and whether they are excused
    for cause in (*findings.failures, *findings.others):
        for use in cause.uses:
            causes[use.url] = cause
            leads[use.url] = use.lead
            written = "" if use.written == use.url else use.written
            sources[use.url, use.known].append(Source(use.holder, use.line, written, use.text))

    for row in tally.kept:
        url = row["url"]
        group = _link_group(row)
        by_group = {group: sources.get((url, False)), "in the baseline": sources.get((url, True))}
        if url not in causes:
            by_group = {group: tally.sources[url] or [Source("", None, "", "")]}

        suggestion = row["suggestion"] and findings.short(row["suggestion"])
        for group, listed in by_group.items():
            if listed:
                note = _link_note(row, group, suggestion, leads.get(url))
                result = _Result(group, _link_cause(causes.get(url), findings), note)
                table.add(findings.short(url), result, listed, row.get("status"))


def _link_group(row: Item) -> str:
    if verdict := row.get("verdict"):
        return str(verdict)
    return "internal" if row["internal"] else "external"


def _link_cause(cause: Cause | None, findings: Findings) -> _RowCause:
    if not cause:
        return _RowCause("fine")
    if cause.in_template:
        return _RowCause(findings.name(cause), f"{cause.reason}; most likely in a template")
    return _RowCause(findings.name(cause), cause.reason)


def _link_note(row: Item, group: str, suggestion: str | None, lead: str | None = None) -> str:
    notes = []
    if row.get("reason"):
        notes.append(str(row["reason"]))
    if suggestion and group != verdicts.MOVED:
        notes.append(f"use {suggestion}")
    if lead:
        notes.append(lead)
    if row["failing_since"]:
        notes.append(f"failing since {row['failing_since']}")
    if row["via"]:
        notes.append(f"reached through {row['via']}")
    return "; ".join(notes)


# A save.


def save_table(site: SavedSite, outcome: Outcome, format_hints: HintFormatter) -> dict[str, object]:
    omissions = {omission.url: omission for omission in outcome.left_out}
    failing = {
        url
        for url, omission in omissions.items()
        if omission.skip_reason.category in (SkipCategory.ANSWER, SkipCategory.FAULT)
    }
    files, failing_sources = _read_files(site, failing, lacking.files(SiteView(site)))

    table = _Table(_SAVE_GROUPS)
    for record in site.manifest.records():
        file = files.get(record.url) or _SavedFile()
        result = _save_result(record, omissions.get(record.address), file.media_type, format_hints)
        if not result:
            continue

        if file.path and result.group in (_RERUN_MAY_GET, _CUT_OFF, _GONE):
            note = f"{result.note}; the copy keeps its earlier version"
            result = result._replace(note=note.removeprefix("; "))

        sources = failing_sources.get(record.url) or [_first_source(record)]
        was_requested = record.status is not None
        table.add(record.address, result, sources, file.size, in_copy=(file.path, int(was_requested)))

    return table.data(
        views=["cause", "folder", "page", "host", "all"],
        sizes=True,
        columns=["Result", "URL", "Size", "In the copy, or why not", "Linked from"],
    )


def _group_of(reason: SkipReason) -> str:
    return _GROUP_BY_REASON.get(reason) or _GROUP_BY_CATEGORY.get(reason.category, _LEFT_OUT)


def grouped(by_reason: Mapping[SkipReason, T]) -> list[tuple[str, str, dict[SkipReason, T]]]:
    """Return the name and the tone of each of a save's groups that has any of some reasons, with those."""
    groups = []
    for name, tone in _SAVE_GROUPS.items():
        members = {reason: value for reason, value in by_reason.items() if _group_of(reason) == name}
        if members:
            groups.append((name, tone, members))
    return groups


def _read_files(
    site: SavedSite, failing: Container[str], lacked: Container[str]
) -> tuple[dict[str, _SavedFile], dict[str, list[Source]]]:
    """Return the file of each URL, each link to a `failing` URL, and each file that needs a `lacked` one."""
    rules = SiteView(site).rules
    files: dict[str, _SavedFile] = {}
    sources = defaultdict[str, list[Source]](list)

    def as_recorded(url: Url) -> Url:
        """A link may be another spelling of the address that the crawl recorded."""
        return url if url in failing or url in lacked else rules.strip(url)

    for file in site.manifest.files("NOT retired"):
        capture = file.capture
        files[capture.url] = _SavedFile(file.path, capture.media_type, capture.size)
        if not failing and not lacked:
            continue

        links = {as_recorded(link.url): link.written for link in capture.outlinks()}
        times = Counter[Url]()
        if any(url in failing for url in links):  # a capture lists each link once
            document = site.document(capture, snapshot=True)
            references = document.references if document else ()
            times.update(as_recorded(reference.url) for reference in references if reference.url)

        for url, written in links.items():
            if url in failing or url in lacked:
                sources[url] += [Source(capture.url, None, written, "")] * (times[url] or 1)
    return files, dict(sources)


def _first_source(record: UrlRecord) -> Source:
    """Return the link by which the crawl first met a URL."""
    written = record.written if record.written != record.address else None
    return Source(record.referrer or "", None, written or "", "")


def _save_result(
    record: UrlRecord, omission: Omission | None, media_type: str, format_hints: HintFormatter
) -> _Result | None:
    """Return what became of a URL, unless it is of no interest."""
    if record.change == "gone":
        cause = _RowCause("gone from the site", format_hints("`prune=1` deletes them"))
        return _Result(_GONE, cause, record.detail)

    if omission:
        reason = omission.skip_reason
        group = _group_of(reason)
        if reason is SkipReason.JUNK:
            return _Result(group, _RowCause(omission.detail, format_hints(reason.remedy)))
        return _Result(group, _cause_of(reason, format_hints), omission.detail or reason.label)

    if record.change and record.state is State.DONE:
        cause = _RowCause(f"{record.change}: {media_type or 'the same as another page'}")
        return _Result(record.change, cause)

    if record.state is State.SAME:
        return _Result("merged", _RowCause(record.detail), f"the same as {record.original}")

    if record.redirect and record.kind is not Kind.GUESS:
        cause = _RowCause("redirects, which links in the copy follow")
        return _Result(_LEFT_OUT, cause, f"leads to {record.redirect}")

    return None
