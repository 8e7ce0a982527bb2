"""What a save asks for once no link is left to follow."""

from collections import deque
from collections.abc import Callable, Iterator

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import NARROWING, SkipCategory, SkipReason
from sitecrawl.model.records import State
from sitecrawl.saving import site_facts
from sitecrawl.saving.gaps import GapFinder
from sitecrawl.saving.run import SaveRun
from sitecrawl.storage import layout


class LastRequests:
    """The closing phases of one run. A file counts as gone only when the site says so."""

    def __init__(self, run: SaveRun, crawl: Crawl, gaps: GapFinder) -> None:
        self._run = run
        self._crawl = crawl
        self._gaps = gaps
        self.has_probed = False
        self._phases: deque[Callable[[Crawl], None]] = deque(
            [
                self._request_wanted,
                self._request_strays,
                gaps.request_first,
                gaps.request_rest,
                self._request_damaged,
            ]
        )

    def queue_next(self) -> bool:
        """Queue the requests of the next phase. Return False if no phase is left."""
        if self._gaps.request_further(self._crawl):
            return True
        if not self._phases:
            return False
        phase = self._phases.popleft()
        phase(self._crawl)
        return True

    async def probe(self) -> None:
        """Send the probes that come after the last phase."""
        self.has_probed = True
        await site_facts.learn(self._run, self._crawl)

    def omissions(self) -> Iterator[Omission]:
        """Yield what these phases have found that they cannot mend."""
        yield from self._gaps.omissions()
        for url, capture in self._run.damaged.items():
            if not self._run.store.is_whole(capture):
                yield Omission(url, SkipReason.LOST_VERSION.code, f"that of run {capture.run}", None)

    def _request_wanted(self, crawl: Crawl) -> None:
        """Request what the copy's pages have asked for in vain, unless the site has said that it lacks it."""
        for url, kind in layout.read_wanted(self._run.store.layout):
            answers = self._run.view.answers(url)
            is_lacking = bool(answers) and answers[0].status >= 400
            if not is_lacking and not crawl.scope.refuses(url, kind):
                crawl.enqueue(crawl.scope.clean(url), kind, 1)

    def _request_strays(self, crawl: Crawl) -> None:
        """Request the saved URLs that no link has led to, to learn whether they are gone."""
        reasons = crawl.frontier.reasons()
        if any(reason.category is SkipCategory.LIMIT for reason in reasons):
            return

        was_narrowed = bool(reasons & NARROWING)
        for capture in self._run.manifest.documents(before=self._run.number):
            url = capture.url
            if crawl.frontier.get(url) or crawl.scope.clean(url) != url:
                continue
            # In a narrowed crawl an asset may belong to a page that was left out, so it is judged as one.
            kind = Kind(capture.kind)
            if not crawl.scope.refuses(url, Kind.LINK if was_narrowed else kind):
                crawl.enqueue(url, kind, capture.depth)

    def _request_damaged(self, crawl: Crawl) -> None:
        """Check the bodies that `SiteSaver.stored_version` has not, and request the lost ones again.

        Those are the large ones, and in a resumed run those of URLs that an earlier run of the pass has done.
        """
        run = self._run
        for capture in run.manifest.documents(before=run.number):
            if not run.resumes and not capture.is_large:
                continue
            record = crawl.frontier.get(capture.url)
            if not record or record.state is not State.DONE or run.store.mend(capture):
                continue

            run.damaged[capture.url] = capture
            if not run.manifest.held(capture.url):  # else the site has another version by now
                run.manifest.mark_stale(capture.url)  # its file may be the same bytes on the disk
                crawl.frontier.requeue(record)
