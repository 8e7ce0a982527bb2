"""The table of a save's report: a row for each URL, and what became of it."""

from collections import defaultdict

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck.tally import Source
from sitecrawl.model.kinds import SPECULATIVE
from sitecrawl.model.omissions import Omission
from sitecrawl.model.outcome import Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.reports.table import Table, cause_of
from sitecrawl.storage.site import SavedSite

_RETRY, _CUT, _LACKS, _ELSEWHERE = "a rerun may get", "cut off", "the site lacks", "on other hosts"
_GROUPS = {
    _RETRY: "bad",
    _CUT: "warn",
    "gone": "warn",
    "refused": "warn",
    _LACKS: "plain",
    _ELSEWHERE: "plain",
    "left out": "plain",
    "junk": "plain",
    "changed": "info",
    "new": "good",
    "unchanged": "good",
}
_BY_CATEGORY = {SkipCategory.FAULT: _RETRY, SkipCategory.LIMIT: _CUT, SkipCategory.ANSWER: _LACKS}
_BY_REASON = {
    SkipReason.OTHER_HOST: _ELSEWHERE,
    SkipReason.OTHER_HOST_ASSET: _ELSEWHERE,
    SkipReason.JUNK: "junk",
    SkipReason.TRAP: "left out",
    SkipReason.DENIED: "refused",
    SkipReason.ROBOTS: "refused",
}


def data(crawl: Crawl, site: SavedSite, outcome: Outcome, format_hints: HintFormatter) -> dict[str, object]:
    table, files = Table(_GROUPS), {}
    omissions = {omission.url: omission for omission in outcome.left_out}
    holders = defaultdict[str, dict[str, Source]](dict)  # of the links that the site should mend
    to_mend = {
        url
        for url, one in omissions.items()
        if one.skip_reason.category in (SkipCategory.ANSWER, SkipCategory.FAULT)
    }
    for file in site.manifest.files():
        files[file.url] = file.path, file.capture.media_type, file.capture.size
        for link in file.outlinks() if to_mend else ():
            if (url := crawl.scope.clean(link.url)) in to_mend:
                holders[url][file.url] = Source(file.url, None, link.written, "")
    for record in crawl.records():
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
            return group, (omission.detail, "a shape of address that brought nothing new"), ""
        return group, cause_of(reason, format_hints), omission.detail or reason.label
    if record.change and record.state is State.DONE:
        return record.change, (f"{record.change}: {media_type or 'the same as another page'}", ""), ""
    if record.redirect and record.kind not in SPECULATIVE:
        return "left out", ("redirects, which links in the copy follow", ""), f"leads to {record.redirect}"
    return None
