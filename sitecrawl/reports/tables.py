"""What a report shows, as data: groups to count and filter by, a chart, and the rows, worst first.

A row is [group, URL, chart key, number, note, sources], and a source is [index into "pages", link text].
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from sitecrawl.crawling.outcome import Omission, Outcome
from sitecrawl.crawling.records import State, UrlRecord
from sitecrawl.crawling.skips import SkipCategory, SkipReason
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.tally import LinkTally

HintFormatter = Callable[[str], str]
Row = list[Any]
_BARS = 8
_TONES = {
    verdicts.BROKEN: "bad",
    verdicts.MISSING_ANCHOR: "warn",
    verdicts.UNVERIFIED: "plain",
    verdicts.MOVED: "info",
    verdicts.OK: "good",
    "external": "info",
    "internal": "plain",
    "not read": "warn",
    "failed": "bad",
    "left out": "plain",
    "gone": "warn",
    "changed": "info",
    "new": "good",
    "unchanged": "good",
}


class _Table:
    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._pages: dict[str, int] = {}

    def add(
        self,
        group: str,
        url: str,
        key: str,
        number: int | None,
        note: str,
        sources: Iterable[tuple[str | None, str]],
    ) -> None:
        indexed = [[self._pages.setdefault(page, len(self._pages)), text] for page, text in sources if page]
        self._rows.append([group, url, key, number, note, indexed])

    def data(self, groups: Iterable[str], **more: object) -> dict[str, object]:
        options = {group: index for index, group in enumerate(groups)}
        rows: list[Row] = [[options[row[0]], *row[1:]] for row in self._rows]
        rows.sort(key=lambda row: (row[0], -len(row[5])))
        named = [{"name": group, "tone": _TONES[group]} for group in options]
        return {"groups": named, "rows": rows, "pages": list(self._pages), **more}


def _why(omission: Omission, format_hints: HintFormatter) -> str:
    reason = omission.skip_reason
    return (
        reason.label
        + (f": {omission.detail}" if omission.detail else "")
        + (f" ({format_hints(reason.remedy)})" if reason.remedy else "")
    )


def of_links(outcome: Outcome, tally: LinkTally, format_hints: HintFormatter) -> dict[str, object]:
    table, hosts = _Table(), Counter[str]()
    for row in tally.kept:
        sources = tally.sources.get(row["url"]) or {row["source"]: row["text"]}
        note = "; ".join(filter(None, (row.get("reason"), row["via"] and f"reached through {row['via']}")))
        group = row.get("verdict") or ("internal" if row["internal"] else "external")
        table.add(group, row["url"], row["host"], row.get("status"), note, sources.items())
        hosts[row["host"]] += not row["internal"]
    # Pages that the crawl could not read may hold links too.
    listed = {row["url"].partition("#")[0] for row in tally.kept if "verdict" in row}
    unread = [omission for omission in outcome.left_out if omission.url not in listed]
    for omission in unread:
        table.add("not read", omission.url, "", None, _why(omission, format_hints), [(omission.referrer, "")])
    checked = verdicts.OK in outcome.counts
    return table.data(
        [*(verdicts.WORST_FIRST if checked else ("external", "internal")), *(["not read"] if unread else [])],
        title="Link check" if checked else "Links",
        columns=["Verdict" if checked else "Kind", "URL", "Status", "Reason", "Linked from"],
        chart={"title": "Hosts most linked to, by distinct URLs", "bars": (+hosts).most_common(_BARS)},
    )


def of_save(
    records: Iterable[UrlRecord], files: dict[str, tuple[str, str, int]], format_hints: HintFormatter
) -> dict[str, object]:
    """`files` gives each saved URL's path, media type and size."""
    table, by_type = _Table(), defaultdict[str, list[int]](list)
    for _, media_type, size in files.values():
        by_type[media_type].append(size)
    for record in sorted(
        records, key=lambda record: record.reason is SkipReason.OTHER_HOST
    ):  # those surprise no one
        path, media_type, bytes_ = files.get(record.url) or ("", "", None)
        if record.change == "gone" or (record.change and record.state is State.DONE):
            group, note = record.change, path or "pruned"
        elif record.reason or record.pending:
            group = (
                "failed"
                if record.reason and record.reason.category in (SkipCategory.FAULT, SkipCategory.ANSWER)
                else "left out"
            )
            note = _why(Omission.of(record), format_hints) + (
                "; the copy keeps its earlier version" if path else ""
            )
        else:
            continue
        written = record.written if record.written != record.address else None
        table.add(group, record.address, media_type, bytes_, note, [(record.referrer, written or "")])
    bars = sorted(
        ((name, sum(sizes), len(sizes)) for name, sizes in by_type.items()), key=lambda bar: -bar[1]
    )
    return table.data(
        ("failed", "gone", "left out", "changed", "new", "unchanged"),
        title="Saved copy",
        sizes=True,
        columns=["Result", "URL", "Size", "File, or why not", "Linked from"],
        chart={"title": "In the copy, by media type", "bars": bars[:_BARS]},
    )
