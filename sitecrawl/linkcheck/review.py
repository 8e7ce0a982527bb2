"""Everything that a check remembers of its links, and the findings that come of that at the end."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path

from sitecrawl.config import UNPUBLISHED, CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.baseline import Baseline
from sitecrawl.linkcheck.build_folder import BuildFolder
from sitecrawl.linkcheck.cache import VerdictCache
from sitecrawl.linkcheck.checker import Judged, LinkChecker
from sitecrawl.linkcheck.findings import Cause, Findings, Use, from_here
from sitecrawl.linkcheck.occurrences import LinkOccurrence
from sitecrawl.linkcheck.sources import Sources, page_key
from sitecrawl.linkcheck.tally import LinkTally
from sitecrawl.linkcheck.verdicts import Verdict
from sitecrawl.model import urls
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import DONE, FAILED, FAULTS, Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.model.urls import Url

_WAYBACK = "https://web.archive.org/web/"
_MOST_LOOKED_FOR = 200  # missing pages


class Review:
    """Gathers the verdicts of a check, and turns them into findings."""

    def __init__(self, config: CrawlConfig, tally: LinkTally) -> None:
        self._config, self._tally, arguments = config, tally, config.arguments
        self._baseline = Baseline(arguments.baseline, config) if arguments.baseline else None
        self.cache = None if arguments.cache is None else VerdictCache(arguments.out, arguments.cache)
        self.not_fine: list[Judged] = []
        self.linked: set[Url] = set()  # the site's own URLs that another page links to
        self.exempt: set[Url] = set()  # those that a link has which is not to be checked
        self.in_sitemap: dict[Url, None] = {}
        self.findings: Findings | None = None

    def conclude(
        self, crawl: Crawl, checker: LinkChecker, folder: BuildFolder | None, outcome: Outcome
    ) -> None:
        """Make the findings, and add them to the outcome."""
        self.findings = findings = self._findings(crawl, folder, outcome)
        self._trace(findings)
        is_partial = findings.stopped or findings.unread or checker.network_is_down or self._config.page
        if self._baseline and not is_partial:
            findings.mended = self._baseline.mended(crawl)
        if self._baseline and self._config.arguments.update_baseline:
            written = format_count(self._baseline.write(findings.mended), "known failure")
            findings.mended = []
            outcome.notes.append(f"{self._config.arguments.baseline} now has {written}.")
        outcome.counts |= findings.counts
        counted = ", ".join(f"{n:,} {verdict}" for verdict, n in findings.counts.items())
        outcome.headline.append(f"Checked: {counted}. A URL counts once, however many links it has.")
        if findings.unread:
            unread = format_count(len(findings.unread), "page")
            outcome.headline.append(f"That is not the whole site: {unread} went unread, and any beyond them.")
        if checker.from_cache:
            outcome.notes.append(
                f"From the cache, with no request: {format_count(checker.from_cache, 'link')}."
            )
        if checker.network_is_down:
            outcome.notes.append("No other host could be reached: this machine's network seems to be down.")
        elif SkipReason.OFFLINE in crawl.frontier.reasons():
            outcome.notes.append(
                "Some hosts were out of reach, so this machine's network may have been down."
            )
        if outcome.exit_code in (DONE, FAULTS):
            fails = any(cause.new_uses for cause in findings.failures)
            outcome.exit_code = FAILED if checker.network_is_down else FAULTS if fails else outcome.exit_code

    def _trace(self, findings: Findings) -> None:
        """Find the links in the sources, and mend them there if that is asked for."""
        arguments = self._config.arguments
        causes = [*findings.failures, *(one for one in findings.others if one.verdict == verdicts.MOVED)]
        if folder := arguments.sources or (self._config.folder if arguments.fix else None):
            sources = Sources(folder, self._config)
            for cause in causes:
                sources.locate(cause)
            if arguments.fix:
                findings.fixed, findings.unfixed = list(sources.fix()), list(sources.left)

    def _findings(self, crawl: Crawl, folder: BuildFolder | None, outcome: Outcome) -> Findings:
        pages, path = outcome.counts["pages"], self._config.folder
        # A row that the user's pipeline dropped fails nothing.
        judged = (one for one in self.not_fine if self._tally.has_counted(one[0].address))
        found = group_by_cause(judged, pages, self._baseline, self.cache.failing_since if self.cache else {})
        for cause in found if path else ():
            prefix = from_here(path or Path())
            cause.uses = [use._replace(path=posixpath.normpath(f"{prefix}/{use.file}")) for use in cause.uses]
        existing = (
            one.url
            for one in crawl.frontier.records()
            if one.state is State.DONE and one.kind is not Kind.PROBE
        )
        _add_hints(found, folder.addresses() if folder else existing, crawl.course.front)
        findings = Findings(
            str(path or outcome.start),
            bool(path),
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
        reached = {
            record.url
            for url in (*self.linked, *self.exempt, self._config.start)
            for record in crawl.frontier.chain(url)
        }
        read_all = not findings.unread and not findings.stopped
        for url in self.in_sitemap:
            end = next(reversed(crawl.frontier.chain(url)), None)
            if end and end.reason is SkipReason.NOT_FOUND:
                findings.dead_in_sitemap.append(url)
            elif end and end.state is State.DONE and end.url not in reached and read_all:
                findings.orphans.append(url)
        return findings


def _add_hints(causes: list[Cause], pages: Iterable[str], root: str) -> None:
    """Name the nearest page for a missing one, and the Wayback Machine for a dead outside link."""
    by_name = defaultdict[str, list[str]](list)
    broken = [cause for cause in causes if cause.verdict == verdicts.BROKEN and cause.sort != "malformed"]
    targets = {cause.target for cause in broken}  # a soft 404 is among the pages
    for url in pages if broken else ():
        if url not in targets:
            by_name[_last_name(url)].append(url)
    letters = {name: _letters(name) for name in by_name}
    for number, cause in enumerate(broken):
        if urls.host(cause.target) != urls.host(root):
            cause.uses = [
                use._replace(lead=f"it may be archived at {_WAYBACK}{use.url}") for use in cause.uses
            ]
        elif number < _MOST_LOOKED_FOR and (names := _closest(_last_name(cause.target), letters)):
            [nearest] = get_close_matches(cause.target, by_name[names[0]], 1, 0)
            lead = f"the nearest that exists is {urls.target(nearest)}"
            above = urls.target(cause.target).removesuffix(urls.target(nearest))
            is_from_the_top = any(use.written.startswith("/") for use in cause.uses)
            if (
                root.startswith(UNPUBLISHED)
                and is_from_the_top
                and above not in ("", urls.target(cause.target))
            ):
                lead += f"; if the site is published under {above}/, give its address as `base_url=URL`"
            cause.uses = [use if use.suggestion else use._replace(lead=lead) for use in cause.uses]


def _closest(name: str, letters: Mapping[str, int]) -> list[str]:
    """Return the name that is most like this one, if any is. Few have enough of its letters to be tried."""
    own, size, cutoff = _letters(name), len(name), 0.75 if name[3:] else 1
    likely = (
        one for one in letters if 2 * (size - (own & ~letters[one]).bit_count()) >= cutoff * (size + len(one))
    )
    return get_close_matches(name, likely, 1, cutoff)


def _letters(name: str) -> int:
    """Return a name's letters as bits, with another bit for each time that one comes again."""
    return sum(
        {1 << (ord(letter) % 128 + 128 * name.count(letter, 0, at)) for at, letter in enumerate(name[:200])}
    )


def _last_name(url: str) -> str:
    return page_key(urls.target(url)).rpartition("/")[2].lower()


_TEMPLATE_PAGES = 5  # at least, and half of all


def group_by_cause(
    judged: Iterable[Judged], pages: int, baseline: Baseline | None, failing_since: Mapping[str, str]
) -> list[Cause]:
    """Return the causes, those with new uses first, then the worst, then those with the most links."""
    causes: dict[tuple[str, str, str], Cause] = {}
    for link, verdict in judged:
        sort, target = _cause_of(link, verdict)
        since = failing_since.get(link.address)
        cause = causes.setdefault(
            (verdict.verdict, sort, target),
            Cause(verdict.verdict, sort, target, verdict.reason, verdict.status, since),
        )
        cause.failing_since = min(filter(None, (since, cause.failing_since)), default=None)
        known = bool(baseline and verdict.verdict in verdicts.FAILING and baseline.excuses(link))
        if baseline and verdict.verdict == verdicts.UNVERIFIED:
            baseline.note_unverified(link)
        cause.uses += (
            Use(
                link.address,
                link.source,
                link.file,
                *place,
                verdict.suggestion,
                known,
                is_indirect=bool(link.via),
            )
            for place in link.places
        )
    for cause in causes.values():
        cause.uses.sort(key=lambda use: (use.known, use.file or use.source, use.line or 0, use.url))
        cause.in_template = len({use.source for use in cause.uses}) >= max(_TEMPLATE_PAGES, pages / 2)
    worst = verdicts.WORST_FIRST.index
    return sorted(causes.values(), key=lambda c: (not c.new_uses, worst(c.verdict), -len(c.uses), c.target))


def _cause_of(link: LinkOccurrence, verdict: Verdict) -> tuple[str, str]:
    """Return the sort and the target of a link's cause."""
    if not urls.is_web(link.url) or verdict.reason == verdicts.INVALID:
        return "malformed", "file:" if link.url.lower().startswith("file:") else link.url
    if verdict.verdict == verdicts.MISSING_ANCHOR:
        return "anchor", link.address
    if verdict.status is None and not link.internal and "after a redirect" not in verdict.reason:
        return "host", urls.origin(link.url)
    return "page", link.url
