"""A pass is one walk of the whole site, and may take several runs.

This says whether a run goes on with an unfinished pass, what it may take on an earlier run's word, and what
it asks for once no link is left to follow.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import shapes, stand_ins
from sitecrawl.evidence.fingerprint import Fingerprint, risen
from sitecrawl.evidence.json_values import differing_fields
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import NARROWING, SkipCategory, SkipReason
from sitecrawl.model.records import Resumption, State
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.saving.gaps import GapFinder
from sitecrawl.storage import layout
from sitecrawl.storage.site import SavedSite, Store
from sitecrawl.storage.view import SiteView

# Changed pages that are read for counters. A site that counts visits shows it on its first pages.
_SEARCHED_FOR_COUNTERS = 100
# Risen numbers in one part of the site that are worth a second visit. Fewer may well be edits.
_FEWEST_RISES = 3
# A run goes on with an unfinished pass only if these are the same, as they decide what belongs to it.
_PASS_ARGUMENTS = (
    *("scope", "hosts", "include", "exclude", "max_pages", "max_depth", "max_size"),
    *("drop_params", "assets", "sitemap", "render", "guess", "junk", "actions", "complete", "outside"),
)


def shape(config: CrawlConfig, warc_id: str | None, signed_in: bool) -> dict[str, Any]:
    """Return what decides which URLs belong to a pass, as it is stored."""
    found = {name: getattr(config.arguments, name) for name in _PASS_ARGUMENTS}
    found |= {"start": config.start, "warc": warc_id, "signed_in": signed_in}
    found["urls"] = hashlib.sha256(" ".join(config.further_starts).encode()).hexdigest()
    found |= {"traps": config.detect_traps, "rules": config.rules}
    return dict(json.loads(json.dumps(found, default=lambda pattern: pattern.pattern)))


def login(config: CrawlConfig) -> str:
    """Return a mark of who is signed in. It is slow to make, and too short to give a password away."""
    start, cookies = config.arguments.start, config.arguments.cookies
    secret = str(start.login).encode() if start and start.login else b""
    secret += cookies.read_bytes() if cookies else b""
    secret += str(sorted(config.headers.for_url(config.start).items())).encode() if config.signed_in else b""
    return hashlib.pbkdf2_hmac("sha256", secret, b"sitecrawl", 20_000, 3).hex() if secret else ""


def has_members_pages(site: SavedSite) -> bool:
    """Return whether the site was seen to take the login that the copy was saved with."""
    if (is_member := site.manifest.fact("member")) is not None or not site.manifest.fact("signed_in"):
        return bool(is_member)
    found = (view := SiteView(site)).find(view.start)  # format 2 did not record it
    links = found.capture.outlinks() if found else []
    return any(link.kind is Kind.LOGOUT for link in links)


def resumption(site: SavedSite) -> Resumption:
    """Describe the unfinished pass.

    Whatever would cost the copy a page is asked for again, as the site may only have been down for a moment.
    """
    manifest, again = site.manifest, []
    for new in manifest.held_documents():
        if manifest.answers(new.url)[-1].title != new.title or not site.is_whole(new):
            again.append(new.url)
    for record in manifest.unsettled():
        failed = record.pending or record.category is SkipCategory.FAULT
        if failed or record.change == "gone" or (record.redirect and manifest.path(record.url)):
            again.append(record.url)
    return Resumption(*manifest.tally(), manifest.queued(), manifest.added_in_this_pass(), again)


def validators(capture: Capture) -> dict[str, str]:
    """Return the headers that ask whether a file has changed."""
    etag = capture.etag
    # Apache marks the tag of a compressed body, and then compares only the plain one.
    if etag and (plain := re.sub(r'-(?:gzip|br|zstd|deflate)"$', '"', etag)) != etag:
        etag = f"{etag}, {plain}"
    pairs = {"If-None-Match": etag, "If-Modified-Since": capture.last_modified}
    return {name: value for name, value in pairs.items() if value}


class LastRequests:
    """The closing phases of one run. A file counts as gone only when the site says so."""

    def __init__(self, store: Store, view: SiteView, run: int, resumed: bool, gaps: GapFinder) -> None:
        self._store = store
        self._view = view
        self._gaps = gaps
        self.run = run
        self.resumed = resumed
        self.damaged: dict[Url, Capture] = {}  # the versions whose bodies were found to be lost
        self.has_probed = False
        self._phases = iter(
            (
                self._request_wanted,
                self._request_strays,
                gaps.request_first,
                gaps.request_rest,
                self._request_damaged,
            )
        )

    def omissions(self) -> Iterator[Omission]:
        """Yield what these phases have found that they cannot mend."""
        yield from self._gaps.omissions()
        for url, capture in self.damaged.items():
            if not self._store.is_whole(capture):
                yield Omission(url, SkipReason.LOST_VERSION.code, f"that of run {capture.run}", None)

    def queue_next(self, crawl: Crawl) -> bool:
        """Queue the requests of the next phase. Return False if no phase is left."""
        if self._gaps.request_further(crawl):
            return True
        phase = next(self._phases, None)
        if phase:
            phase(crawl)
        return phase is not None

    def _request_wanted(self, crawl: Crawl) -> None:
        """Request what the copy's pages have asked for in vain, unless the site has said that it lacks it."""
        for url, kind in layout.read_wanted(self._store.layout):
            is_lacking = any(answer.status >= 400 for answer in self._view.answers(url)[:1])
            if not is_lacking and not crawl.scope.refuses(url, kind):
                crawl.enqueue(crawl.scope.clean(url), kind, 1)

    def _request_strays(self, crawl: Crawl) -> None:
        """Request the saved URLs that no link has led to, to learn whether they are gone."""
        reasons = crawl.frontier.reasons()
        if any(reason.category is SkipCategory.LIMIT for reason in reasons):
            return
        for capture in self._store.manifest.documents(before=self.run):
            url, kind = capture.url, Kind(capture.kind)
            # Where the crawl was narrowed, an asset may belong to a page that was left out.
            is_refused = crawl.scope.refuses(url, Kind.LINK if reasons & NARROWING else kind)
            if not crawl.frontier.get(url) and crawl.scope.clean(url) == url and not is_refused:
                crawl.enqueue(url, kind, capture.depth)

    def _request_damaged(self, crawl: Crawl) -> None:
        """Request again each lost body that this run has not checked: a large one, or an earlier run's."""
        for capture in self._store.manifest.documents(before=self.run):
            record = crawl.frontier.get(capture.url) if self.resumed or capture.is_large else None
            if not record or record.state is not State.DONE or self._store.mend(capture):
                continue
            self.damaged[capture.url] = capture
            if not self._store.manifest.held(capture.url):  # else the site has another version by now
                self._store.manifest.mark_stale(capture.url)  # its file may be the same bytes on the disk
                crawl.frontier.requeue(record)

    async def probe(self, crawl: Crawl) -> None:
        """Ask what the copy needs to know of the site as a whole, once all its pages are in."""
        self.has_probed = True
        await self._find_shell(crawl)
        await self._find_counters(crawl)
        await self._find_ticking_fields(crawl)

    async def _find_shell(self, crawl: Crawl) -> None:
        """Learn whether an app's server answers any address with the app's shell."""
        manifest = self._store.manifest
        front = crawl.course.front
        page = manifest.held(front) or self._view.document(front)
        if not page or not page.has(traits.SHELL):
            return
        if not page.has(traits.ROUTER) and not manifest.has_router():
            return

        made_up = stand_ins.made_up_like(Url(urls.folder(front) + "route"))
        if crawl.scope.barred(made_up):
            return
        answer = await crawl.prober.probe(made_up, Kind.MADE_UP)
        if answer.response and answer.response.status < 500:
            is_the_shell = answer.page is not None and answer.page.is_script_shell
            manifest.set_facts(self.run, shell=front if is_the_shell else None)

    async def _find_counters(self, crawl: Crawl) -> None:
        """Learn whether numbers that have risen since the last run only count visits, such as ours."""
        manifest = self._store.manifest
        for area, (url, lines) in self._pages_with_risen_numbers().items():
            record = crawl.frontier.get(url)
            again = await crawl.prober.probe(record.requested if record else url)
            forms = risen(lines, Fingerprint(again.page).lines) if again.page else []
            if forms:
                counters = manifest.fact("counters") or {}
                counters[area] = sorted({*counters.get(area, ()), *forms})
                manifest.set_facts(self.run, counters=counters)

    async def _find_ticking_fields(self, crawl: Crawl) -> None:
        """Learn which fields of the site's JSON files have another value on every visit, as a timing has."""
        manifest = self._store.manifest
        ticking = set(manifest.fact("ticking") or ())
        tried: set[str] = set()
        for new in islice(manifest.captures(f"held AND media_type = '{media.JSON}'"), _SEARCHED_FOR_COUNTERS):
            old = self._view.document(new.url)
            if not old or new.is_large or not crawl.scope.is_site(new.url):
                continue
            body = self._store.read(new) or b""
            fields = differing_fields(self._store.read(old) or b"", body)
            if not fields or fields <= ticking | tried:
                continue

            tried |= fields
            again = await crawl.prober.probe(new.url)
            if again.body:
                ticking |= fields & (differing_fields(body, again.body.read()) or set())
        if ticking:
            manifest.set_facts(self.run, ticking=sorted(ticking))

    def _pages_with_risen_numbers(self) -> dict[str, tuple[Url, list[str]]]:
        """Return a page and its lines for each part of the site in which several numbers have risen."""
        rises = Counter[str]()
        examples: dict[str, tuple[Url, list[str]]] = {}
        for new in islice(self._store.manifest.held_documents(), _SEARCHED_FOR_COUNTERS):
            old = self._view.document(new.url)
            if not old or not old.is_page or not new.is_page:
                continue
            before = self._store.document(old)
            now = self._store.document(new)
            if not before or not now:
                continue

            lines = Fingerprint(now).lines
            if forms := risen(Fingerprint(before).lines, lines):
                area = shapes.area(new.url)
                rises[area] += len(forms)
                examples.setdefault(area, (new.url, lines))
        return {area: example for area, example in examples.items() if rises[area] >= _FEWEST_RISES}
