"""The table of a link report: a row for each URL, and for each page that was not read."""

from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.tally import LinkTally, Source
from sitecrawl.model.outcome import Outcome
from sitecrawl.reports.table import Table, cause_of

_GROUPS = {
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


def data(
    outcome: Outcome, tally: LinkTally, findings: Findings | None, format_hints: HintFormatter
) -> dict[str, object]:
    table, short = Table(_GROUPS), findings.short if findings else str
    causes = (*findings.failures, *findings.others) if findings else ()
    by_url = {use.url: cause for cause in causes for use in cause.uses}
    new = {use.url for cause in causes for use in cause.new_uses}
    for row in tally.kept:
        url, group = row["url"], row.get("verdict") or ("internal" if row["internal"] else "external")
        name = ("fine" if findings else f"{group} links", "")
        if findings and (cause := by_url.get(url)):
            name = (
                findings.name(cause),
                cause.reason + "; most likely in a template" * cause.in_template,
            )
            group = group if url in new else "in the baseline"
        notes = (
            row.get("reason"),
            row["suggestion"] and group != verdicts.MOVED and f"use {short(row['suggestion'])}",
            row["failing_since"] and f"failing since {row['failing_since']}",
            row["via"] and f"reached through {row['via']}",
        )
        table.add(
            group,
            name,
            short(url),
            row.get("status"),
            "; ".join(str(note) for note in notes if note),
            tally.sources[url].values(),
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
    for url in findings.dead_in_sitemap if findings and findings.folder else ():
        table.add("not read", ("in the sitemap, but not there", ""), url, None, "", ())
    return table.data(
        views=["cause", "page", "host", "all"],
        columns=["Verdict" if findings else "Kind", "URL", "Status", "Reason", "Linked from"],
    )
