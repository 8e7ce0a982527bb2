"""What a report shows, as data for report.js: the rows, each with its group, its cause and its sources.

A row is [group, cause, URL, number, note, sources, file in the copy, whether it was requested]. A source is
[page, line, link as written, link text]. Groups, causes and pages are indexes into lists.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.tally import LinkTally, Source
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView


class Table:
    """Collects rows. `tones` names the groups, in order."""

    def __init__(self, tones: Mapping[str, str]) -> None:
        self._tones, self._groups = tones, {name: index for index, name in enumerate(tones)}
        self._rows: list[list[Any]] = []
        self._pages: dict[str, int] = {}
        self._causes: dict[tuple[str, str], int] = {}

    def add(
        self,
        group: str,
        cause: tuple[str, str],
        url: str,
        number: int | None,
        note: str,
        sources: Iterable[Source],
        *more: object,
    ) -> None:
        """Add a row. A cause is its name and what explains it."""
        indexed = [
            [self._pages.setdefault(one.page, len(self._pages)), *one[1:]] for one in sources if one.page
        ]
        self._rows.append(
            [
                self._groups[group],
                self._causes.setdefault(cause, len(self._causes)),
                url,
                number,
                note,
                indexed,
                *more,
            ]
        )

    def data(self, **more: object) -> dict[str, object]:
        self._rows.sort(key=lambda row: (row[0], -len(row[5])))
        groups = [
            {"name": name, "tone": tone, "mend": name in _TO_MEND} for name, tone in self._tones.items()
        ]
        return {
            "groups": groups,
            "rows": self._rows,
            "pages": [*self._pages],
            "causes": [*self._causes],
            **more,
        }


def cause_of(reason: SkipReason, format_hints: HintFormatter) -> tuple[str, str]:
    return reason.label, format_hints(reason.remedy)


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


def link_table(
    outcome: Outcome, tally: LinkTally, findings: Findings | None, format_hints: HintFormatter
) -> dict[str, object]:
    table, short = Table(_LINK_GROUPS), findings.short if findings else str
    causes = (*findings.failures, *findings.others) if findings else ()
    by_url = {use.url: cause for cause in causes for use in cause.uses}
    new = defaultdict[str, dict[Source, None]](dict)  # where each URL is not excused by the baseline
    leads = {}
    for use in (use for cause in causes for use in cause.new_uses):
        new[use.url][
            Source(use.holder, use.line, use.written if use.written != use.url else "", use.text)
        ] = None
        leads[use.url] = use.lead
    for row in tally.kept:
        url, group = row["url"], row.get("verdict") or ("internal" if row["internal"] else "external")
        name = ("fine" if findings else f"{group} links", "")
        if findings and (cause := by_url.get(url)):
            name = (
                findings.name(cause),
                f"{cause.reason}; most likely in a template" if cause.in_template else cause.reason,
            )
            group = group if url in new else "in the baseline"
        notes = (
            row.get("reason"),
            row["suggestion"] and group != verdicts.MOVED and f"use {short(row['suggestion'])}",
            leads.get(url),
            row["failing_since"] and f"failing since {row['failing_since']}",
            row["via"] and f"reached through {row['via']}",
        )
        table.add(
            group,
            name,
            short(url),
            row.get("status"),
            "; ".join(str(note) for note in notes if note),
            new.get(url) or tally.sources[url],
        )
    # Pages that the crawl could not read may hold links too.
    listed = {row["url"].partition("#")[0] for row in tally.kept if "verdict" in row}
    unread = set(findings.unread) if findings else set()
    for omission in (one for one in outcome.left_out if one in unread or one.url not in listed):
        source = Source(omission.referrer or "", None, "", "")
        table.add(
            "not read",
            cause_of(omission.skip_reason, format_hints),
            omission.url,
            None,
            omission.detail,
            [source],
        )
    for url in findings.orphans if findings else ():
        table.add("unlinked", ("pages that nothing links to", ""), url, None, "", ())
    for url in findings.dead_in_sitemap if findings and findings.is_folder else ():
        table.add("not read", ("in the sitemap, but not there", ""), url, None, "", ())
    return table.data(
        views=["cause", "page", "host", "all"],
        columns=["Verdict" if findings else "Kind", "URL", "Status", "Reason", "Linked from"],
    )


_RETRY, _CUT, _LACKS, _ELSEWHERE = "a rerun may get", "cut off", "the site lacks", "on other hosts"
_HIDES = "may hide more"
_TO_MEND = (*verdicts.FAILING, _RETRY, _LACKS, "gone")  # the groups whose links fail on the site itself
_SAVE_GROUPS = {
    _RETRY: "bad",
    _CUT: "warn",
    "gone": "warn",
    "refused": "warn",
    _HIDES: "warn",
    _LACKS: "plain",
    _ELSEWHERE: "plain",
    "left out": "plain",
    "junk": "plain",
    "merged": "plain",
    "changed": "info",
    "new": "good",
    "unchanged": "good",
}
_BY_CATEGORY = {
    SkipCategory.FAULT: _RETRY,
    SkipCategory.LIMIT: _CUT,
    SkipCategory.ANSWER: _LACKS,
    SkipCategory.UNSEEN: _HIDES,
}
_BY_REASON = {
    SkipReason.OTHER_HOST: _ELSEWHERE,
    SkipReason.OTHER_HOST_ASSET: _ELSEWHERE,
    SkipReason.JUNK: "junk",
    SkipReason.TRAP: "left out",
    SkipReason.COMBINATIONS: "left out",
    SkipReason.DENIED: "refused",
    SkipReason.SIGN_IN: "refused",
    SkipReason.ROBOTS: "refused",
}


def save_table(site: SavedSite, outcome: Outcome, format_hints: HintFormatter) -> dict[str, object]:
    table, files = Table(_SAVE_GROUPS), {}
    omissions = {omission.url: omission for omission in outcome.left_out}
    holders = defaultdict[str, dict[str, Source]](dict)  # of the links that the site should mend
    to_mend = {
        url
        for url, one in omissions.items()
        if one.skip_reason.category in (SkipCategory.ANSWER, SkipCategory.FAULT)
    }
    rules = SiteView(site).rules
    for file in site.manifest.files("NOT retired"):
        capture = file.capture
        files[capture.url] = file.path, capture.media_type, capture.size
        for link in capture.outlinks() if to_mend else ():
            if (url := link.url if link.url in to_mend else rules.strip(link.url)) in to_mend:
                holders[url][capture.url] = Source(capture.url, None, link.written, "")
    for record in site.manifest.records():
        path, media_type, size = files.get(record.url) or ("", "", None)
        if not (found := _result(record, omissions.get(record.address), media_type, format_hints)):
            continue
        group, cause, note = found
        if path and group in (_RETRY, _CUT, "gone"):
            note = f"{note}; the copy keeps its earlier version".removeprefix("; ")
        written = record.written if record.written != record.address else None
        sources = (
            holders[record.url].values()
            if record.url in holders
            else [Source(record.referrer or "", None, written or "", "")]
        )
        table.add(group, cause, record.address, size, note, sources, path, int(record.status is not None))
    return table.data(
        views=["cause", "folder", "page", "host", "all"],
        sizes=True,
        columns=["Result", "URL", "Size", "In the copy, or why not", "Linked from"],
    )


def _result(
    record: UrlRecord, omission: Omission | None, media_type: str, format_hints: HintFormatter
) -> tuple[str, tuple[str, str], str] | None:
    """Return the group, the cause and the note of a URL, unless it is of no interest."""
    if record.change == "gone":
        return "gone", ("gone from the site", format_hints("`prune=1` deletes them")), record.detail
    if omission:
        reason = omission.skip_reason
        group = _BY_REASON.get(reason) or _BY_CATEGORY.get(reason.category, "left out")
        if reason is SkipReason.JUNK:
            return group, (omission.detail, format_hints(reason.remedy)), ""
        return group, cause_of(reason, format_hints), omission.detail or reason.label
    if record.change and record.state is State.DONE:
        return record.change, (f"{record.change}: {media_type or 'the same as another page'}", ""), ""
    if record.state is State.SAME:
        return "merged", (record.detail, ""), f"the same as {record.original}"
    if record.redirect and record.kind is not Kind.GUESS:
        return "left out", ("redirects, which links in the copy follow", ""), f"leads to {record.redirect}"
    return None
