"""Everything that a check remembers of its links, and the findings that come of that at the end."""

from pathlib import Path

from sitecrawl.crawling.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.linkcheck import causes, verdicts
from sitecrawl.linkcheck.baseline import Baseline
from sitecrawl.linkcheck.build_folder import BuildFolder
from sitecrawl.linkcheck.cache import VerdictCache
from sitecrawl.linkcheck.checker import Judged, LinkChecker
from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.model.formatting import format_count
from sitecrawl.model.outcome import DONE, FAILED, FAULTS, Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.model.urls import Url
from sitecrawl.reports import work_list


class Review:
    """The part of a `LinkCollector` that exists only with `check`."""

    def __init__(self, config: CrawlConfig, tally: LinkTally) -> None:
        self._config, self._tally, arguments = config, tally, config.arguments
        path = arguments.baseline
        self._baseline = Baseline(path, config.start, arguments.update_baseline) if path else None
        self.cache = None if arguments.cache is None else VerdictCache(arguments.out, arguments.cache)
        self.not_fine: list[Judged] = []
        self.linked: set[Url] = set()  # the site's own URLs that another page links to
        self.in_sitemap: dict[Url, None] = {}
        self.findings: Findings | None = None

    def conclude(
        self, crawl: Crawl, checker: LinkChecker, folder: BuildFolder | None, outcome: Outcome
    ) -> None:
        """Make the findings, and add them to the outcome."""
        self.findings = findings = self._findings(crawl, folder, outcome)
        whole = not findings.stopped and not findings.unread and not checker.network_is_down
        if self._baseline:
            findings.mended = self._baseline.mended(whole)
        if self._baseline and self._config.arguments.update_baseline:
            written, findings.mended = format_count(self._baseline.write(whole), "known failure"), []
            outcome.notes.append(f"{self._config.arguments.baseline} now has {written}.")
        outcome.counts |= findings.counts
        counted = ", ".join(f"{n:,} {verdict}" for verdict, n in findings.counts.items())
        outcome.headline.append(f"Checked: {counted}.")
        if findings.unread:
            unread = format_count(len(findings.unread), "page")
            outcome.headline.append(f"That is not the whole site: {unread} went unread, and any beyond them.")
        outcome.headline += work_list.lines(findings)
        if checker.from_cache:
            outcome.notes.append(
                f"From the cache, with no request: {format_count(checker.from_cache, 'link')}."
            )
        if checker.network_is_down:
            outcome.notes.append("No other host could be reached: this machine's network seems to be down.")
        elif SkipReason.OFFLINE in crawl.reasons():
            outcome.notes.append(
                "Some hosts were out of reach, so this machine's network may have been down."
            )
        if outcome.exit_code in (DONE, FAULTS):
            fails = any(cause.new_uses for cause in findings.failures)
            outcome.exit_code = FAILED if checker.network_is_down else FAULTS if fails else outcome.exit_code

    def _findings(self, crawl: Crawl, folder: BuildFolder | None, outcome: Outcome) -> Findings:
        pages, path = outcome.counts["pages"], self._config.folder
        # A row that the user's pipeline dropped fails nothing.
        judged = (one for one in self.not_fine if self._tally.has_counted(one[0].address))
        found = causes.group(judged, pages, self._baseline, self.cache.failing_since if self.cache else {})
        findings = Findings(
            str(path or outcome.start),
            _from_here(path) if path else None,
            pages,
            {verdict: self._tally.verdicts[verdict] for verdict in verdicts.WORST_FIRST},
            [cause for cause in found if cause.verdict in verdicts.FAILING],
            [cause for cause in found if cause.verdict not in verdicts.FAILING],
            stopped=outcome.stopped,
        )
        unseen = (SkipCategory.LIMIT, SkipCategory.FAULT)
        findings.unread = [
            omission for omission in outcome.left_out if omission.skip_reason.category in unseen
        ]
        if folder:
            findings.orphans, findings.dead_in_sitemap = folder.orphans, folder.dead_in_sitemap
            return findings
        reached = {record.url for url in (*self.linked, self._config.start) for record in crawl.chain(url)}
        for url in self.in_sitemap:
            end = next(reversed(crawl.chain(url)), None)
            if end and end.reason is SkipReason.NOT_FOUND:
                findings.dead_in_sitemap.append(url)
            elif end and end.state is State.DONE and end.url not in reached:
                findings.orphans += [url] * (not findings.unread and not findings.stopped)
        return findings


def _from_here(folder: Path) -> str:
    whole = folder.absolute()
    return (whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole).as_posix()
