"""Spending the tries of `evidence/tries.py` on the links that only empty pages have."""

from collections import Counter

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlStore
from sitecrawl.evidence import shapes
from sitecrawl.evidence.tries import Shape, Tries
from sitecrawl.model import media
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Hint, Selection, State, UrlRecord, Worth
from sitecrawl.model.scratch import Scratch
from sitecrawl.model.urls import Url

# Empty pages in a row, after which their like wait behind the others. Until then they keep their place,
# since the depth of what lies behind a page that waits is not exact.
_UNPROMISING = 10
# Queued URLs. In a shorter queue, the links of content pages are soon done in any order.
_LONG_QUEUE = 200
# Shapes whose empty pages are counted for that. It bounds the memory that is used.
_MOST_COUNTED = 20_000


class Sampler:
    """Leaves out the addresses whose shape has no try left, and takes them up again if content refills it."""

    def __init__(self, config: CrawlConfig, frontier: Frontier, store: CrawlStore | None) -> None:
        self._frontier = frontier
        self._store = store
        self._tries = Tries()
        self._left_out = Scratch[Url]()  # by the name of their shape
        self._empty_in_a_row = Counter[str]()  # by fine shape

        self._limited: set[SkipReason] = set()
        if config.arguments.junk == "skip":
            self._limited |= {SkipReason.JUNK, SkipReason.COMBINATIONS}
        if config.detect_traps:
            self._limited.add(SkipReason.TRAP)

    def close(self) -> None:
        self._left_out.clear()

    def restore(self) -> None:
        """Count the tries that the earlier runs of this pass have used."""
        for record in self._frontier.records(Selection.SAMPLED):
            if not record.sampled:
                continue
            shape = self._tries.shape(record.url)
            if record.worth == Worth.CONTENT:
                self._tries.refill(shape)
            elif record.worth:
                self._tries.use(shape)
            elif record.is_set_aside:
                self._left_out.add(shape.name, record.url)

    def holds_back(self, record: UrlRecord) -> bool:
        """Leave out a link whose turn has come, or put it behind the others. Return True if so."""
        if record.sampled and self._leave_out_if_no_try(record):
            return True
        if self._is_unpromising(record):
            record.hint = Hint.LATE
            self._frontier.requeue(record)
            return True
        return False

    def _leave_out_if_no_try(self, record: UrlRecord) -> bool:
        shape = self._tries.shape(record.url)
        if shape.reason not in self._limited:
            return False
        if self._store and self._store.has(record.url):  # what the copy has is always kept up to date
            return False

        # What the last pass left out stays so, or each refresh would go further than the last.
        was_left_out = self._store is not None and self._store.was_unasked(record.url)
        if not was_left_out and self._tries.are_left(shape):
            return False

        self._frontier.leave_out(record, shape.used_up(), State.REFUSED)
        if not was_left_out:
            self._left_out.add(shape.name, record.url)
        return True

    def _is_unpromising(self, record: UrlRecord) -> bool:
        if record.hint or not self._empty_in_a_row or media.is_download(record.url):
            return False
        if not record.sampled and self._frontier.counts[State.QUEUED] < _LONG_QUEUE:
            return False
        return self._empty_in_a_row[shapes.of(record.url)] >= _UNPROMISING

    def note(self, fetched: FetchedDocument) -> None:
        """Let an answer use up a try of its shape, or refill them."""
        record = fetched.record
        if record.adds_nothing:
            if record.sampled:
                self._tries.use(self._tries.shape(record.url))
            if len(self._empty_in_a_row) < _MOST_COUNTED:
                self._empty_in_a_row[shapes.of(record.url)] += 1
        elif record.worth == Worth.CONTENT:
            if self._empty_in_a_row:
                self._empty_in_a_row.pop(shapes.of(record.url), None)
            # A file may be its page in another format, as each month of a calendar is.
            self._refill_from(record, also_the_way_there=fetched.is_page)

    def _refill_from(self, content: UrlRecord, also_the_way_there: bool) -> None:
        """Refill the shape of some content, and those of the empty pages that led to it."""
        record: UrlRecord | None = content
        passed = set()
        while record and record.sampled and record.url not in passed:
            passed.add(record.url)
            self._refill(self._tries.shape(record.url))
            if not also_the_way_there or not record.referrer:
                return
            record = self._frontier.get(record.referrer)
            if record and not record.adds_nothing:
                return

    def _refill(self, shape: Shape) -> None:
        self._tries.refill(shape)
        for url in self._left_out.pop(shape.name):
            record = self._frontier.get(url)
            if record and record.is_set_aside:
                self._frontier.requeue(record)
