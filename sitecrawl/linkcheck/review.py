"""Everything that a check remembers of its links, and the findings that come of that at the end."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.linkcheck import leads, roots, verdicts
from sitecrawl.linkcheck.baseline import Baseline
from sitecrawl.linkcheck.build_folder import BuildFolder
from sitecrawl.linkcheck.cache import VerdictCache
from sitecrawl.linkcheck.checker import Judged, LinkChecker
from sitecrawl.linkcheck.findings import Cause, Findings, Use, from_here
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.sources import Sources
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.linkcheck.verdicts import Verdict
from sitecrawl.model import urls
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import DONE, FAILED, FAULTS, Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.model.urls import Url

# Pages. A link counts as the template's if it is on this many, and on half of all.
_LEAST_TEMPLATE_PAGES = 5

# Why a page may have gone unread, other than by the user's choice.
_UNREAD = (SkipCategory.LIMIT, SkipCategory.FAULT)


class Review:
    """Gathers the verdicts of a check, and turns them into findings."""

    def __init__(self, config: CrawlConfig, tally: LinkTally) -> None:
        arguments = config.arguments
        self._config = config
        self._tally = tally
        self._baseline = Baseline(arguments.baseline, config) if arguments.baseline else None
        self.cache = None if arguments.cache is None else VerdictCache(arguments.out, arguments.cache)

        self.not_fine: list[Judged] = []
        self.linked: set[Url] = set()  # the site's own URLs that another page links to
        self.exempt: set[Url] = set()  # those that a link has which is not to be checked
        self.in_sitemap: dict[Url, None] = {}
        self.findings: Findings | None = None

    @property
    def failing_since(self) -> Mapping[str, str]:
        """When each failing address first failed, as far as the cache knows."""
        return self.cache.failing_since if self.cache else {}

    def conclude(
        self, crawl: Crawl, checker: LinkChecker, folder: BuildFolder | None, outcome: Outcome
    ) -> None:
        """Make the findings, and add them to the outcome."""
        findings = self._findings(crawl, folder, outcome)
        self.findings = findings
        self._trace_to_sources(findings)

        if self._baseline:
            is_partial = findings.stopped or findings.unread or checker.network_is_down or self._config.page
            if not is_partial:
                findings.mended = self._baseline.mended(crawl)
            if self._config.arguments.update_baseline:
                written = format_count(self._baseline.write(findings.mended), "known failure")
                findings.mended = []
                outcome.notes.append(f"{self._config.arguments.baseline} now has {written}.")

        outcome.counts |= findings.counts
        outcome.headline.extend(_headline(findings))
        outcome.notes.extend(_notes(crawl, checker))

        if outcome.exit_code in (DONE, FAULTS):
            if checker.network_is_down:
                outcome.exit_code = FAILED
            elif findings.unwritten or any(cause.new_uses for cause in findings.failures):
                outcome.exit_code = FAULTS

    def _trace_to_sources(self, findings: Findings) -> None:
        """Find the links in the sources, and mend them there if that is asked for."""
        arguments = self._config.arguments
        folder = arguments.sources
        if not folder and arguments.fix:
            folder = self._config.folder
        if not folder:
            return

        sources = Sources(folder, self._config)
        moved = [cause for cause in findings.others if cause.verdict == verdicts.MOVED]
        for cause in (*findings.failures, *moved):
            sources.locate(cause)

        if arguments.fix:
            findings.fixed = list(sources.fix())
            findings.unfixed = list(sources.left)
            findings.unwritten = sources.unwritten

    def _findings(self, crawl: Crawl, folder: BuildFolder | None, outcome: Outcome) -> Findings:
        pages = outcome.counts["pages"]
        causes = self._causes(pages)
        existing = folder.addresses() if folder else _fetched_urls(crawl)
        leads.add(causes, existing, crawl.course.front)

        findings = Findings(
            start=str(self._config.folder or outcome.start),
            is_folder=bool(self._config.folder),
            pages=pages,
            counts={verdict: self._tally.verdicts[verdict] for verdict in verdicts.WORST_FIRST},
            failures=[cause for cause in causes if cause.verdict in verdicts.FAILING],
            others=[cause for cause in causes if cause.verdict not in verdicts.FAILING],
            unread=[omission for omission in outcome.left_out if omission.skip_reason.category in _UNREAD],
            stopped=outcome.stopped,
        )

        if folder:
            assert self._config.folder
            findings.other_root = roots.better_root(
                self._config.folder, self._config.start, findings.failures
            )
            findings.orphans = folder.orphans
            findings.dead_in_sitemap = folder.dead_in_sitemap
        else:
            self._compare_with_sitemap(crawl, findings)
        return findings

    def _causes(self, pages: int) -> list[Cause]:
        # A row that the user's pipeline dropped fails nothing.
        judged = ((link, verdict) for link, verdict in self.not_fine if self._tally.has_counted(link.address))
        causes = group_by_cause(judged, pages, self._baseline, self.failing_since)

        if self._config.folder:
            prefix = from_here(self._config.folder)
            for cause in causes:
                cause.uses = [
                    use._replace(path=posixpath.normpath(f"{prefix}/{use.file}")) for use in cause.uses
                ]
        return causes

    def _compare_with_sitemap(self, crawl: Crawl, findings: Findings) -> None:
        """Add the sitemap's addresses that are dead, and those that no link leads to."""
        reached: set[Url] = set()
        for url in (*self.linked, *self.exempt, self._config.start):
            reached.update(record.url for record in crawl.frontier.chain(url))

        has_read_all = not findings.unread and not findings.stopped
        for url in self.in_sitemap:
            chain = crawl.frontier.chain(url)
            if not chain:
                continue
            end = chain[-1]
            if end.reason is SkipReason.NOT_FOUND:
                findings.dead_in_sitemap.append(url)
            elif has_read_all and end.state is State.DONE and end.url not in reached:
                findings.orphans.append(url)


def _fetched_urls(crawl: Crawl) -> Iterator[Url]:
    for record in crawl.frontier.records():
        if record.state is State.DONE and record.kind is not Kind.PROBE:
            yield record.url


def _headline(findings: Findings) -> Iterator[str]:
    counted = ", ".join(f"{count:,} {verdict}" for verdict, count in findings.counts.items())
    yield f"Checked: {counted}. A URL counts once, however many links it has."

    if findings.unread:
        unread = format_count(len(findings.unread), "page")
        yield f"That is not the whole site: {unread} went unread, and any beyond them."


def _notes(crawl: Crawl, checker: LinkChecker) -> Iterator[str]:
    if checker.from_cache:
        yield f"From the cache, with no request: {format_count(checker.from_cache, 'link')}."

    if checker.network_is_down:
        yield "No other host could be reached: this machine's network seems to be down."
    elif SkipReason.OFFLINE in crawl.frontier.reasons():
        yield "Some hosts were out of reach, so this machine's network may have been down."


def group_by_cause(
    judged: Iterable[Judged], pages: int, baseline: Baseline | None, failing_since: Mapping[str, str]
) -> list[Cause]:
    """Return the causes, those with new uses first, then the worst, then those with the most links."""
    causes: dict[tuple[str, str, str], Cause] = {}
    for link, verdict in judged:
        sort, target = _cause_of(link, verdict)
        key = (verdict.verdict, sort, target)
        if key not in causes:
            causes[key] = Cause(verdict.verdict, sort, target, verdict.reason, verdict.status, None)
        cause = causes[key]

        if since := failing_since.get(link.address):
            cause.failing_since = min(since, cause.failing_since or since)

        is_known = False
        if baseline and verdict.verdict in verdicts.FAILING:
            is_known = baseline.excuses(link)
        elif baseline and verdict.verdict == verdicts.UNVERIFIED:
            baseline.note_unverified(link)
        cause.uses.extend(_uses(link, verdict, is_known))

    for cause in causes.values():
        cause.uses.sort(key=lambda use: (use.known, use.file or use.source, use.line or 0, use.url))
        linking_pages = {use.source for use in cause.uses}
        cause.in_template = len(linking_pages) >= max(_LEAST_TEMPLATE_PAGES, pages / 2)
    return sorted(causes.values(), key=_rank)


def _uses(link: LinkOccurrence, verdict: Verdict, is_known: bool) -> Iterator[Use]:
    for place in link.places:
        yield Use(
            url=link.address,
            source=link.source,
            file=link.file,
            line=place.line,
            written=place.written,
            text=place.text,
            suggestion=verdict.suggestion,
            known=is_known,
            is_indirect=bool(link.via),
        )


def _rank(cause: Cause) -> tuple[bool, int, int, str]:
    return not cause.new_uses, verdicts.WORST_FIRST.index(cause.verdict), -len(cause.uses), cause.target


def _cause_of(link: LinkOccurrence, verdict: Verdict) -> tuple[str, str]:
    """Return the sort and the target of a link's cause."""
    if not urls.is_web(link.url) or verdict.reason == verdicts.INVALID:
        target = "file:" if link.url.lower().startswith("file:") else link.url
        return "malformed", target
    if verdict.verdict == verdicts.MISSING_ANCHOR:
        return "anchor", link.address
    if verdict.status is None and not link.internal and "after a redirect" not in verdict.reason:
        return "host", urls.origin(link.url)
    return "page", link.url
