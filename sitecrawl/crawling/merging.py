"""Giving an address the fate of being the same as another. `evidence/repeats.py` has the rules.

No address stays merged with one that is not saved.
"""

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlStore
from sitecrawl.evidence import content, repeats
from sitecrawl.evidence.fingerprint import Fingerprint
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import Selection, State, UrlRecord
from sitecrawl.model.urls import Url

# Originals that stay in memory. A save reads an older one from its store again.
_MOST_REMEMBERED = 2000
# These speak only of the original's own address, so a repeat of it may still be had.
_OF_THE_ADDRESS = {SkipReason.ROBOTS, SkipReason.NOT_INCLUDED}


class Merger:
    """Compares the pages that may be repeats with their originals, and merges those that are."""

    def __init__(self, frontier: Frontier, novelty: content.Novelty, store: CrawlStore | None) -> None:
        self._frontier = frontier
        self._novelty = novelty
        self._store = store
        self._tally = repeats.RepeatTally()
        self._originals: dict[Url, repeats.Original] = {}

    def remember(self, url: Url, page: Fingerprint) -> None:
        """Keep what is needed of a page that others may repeat."""
        self._originals[url] = repeats.Original.of(page)
        if len(self._originals) > _MOST_REMEMBERED:
            del self._originals[next(iter(self._originals))]

    def merge(self, record: UrlRecord, original: Url, evidence: str) -> None:
        self._frontier.mark_same(record, original, evidence)
        if self._store:
            self._store.add_alias(record.url, original, evidence)

    def merges_unasked(self, record: UrlRecord) -> bool:
        """Merge a link whose turn has come, if enough of its shape have agreed. Return whether it was."""
        if not record.original or record.hint not in repeats.SAYS_IT_IS_THE_PAGE or self._is_saved(record):
            return False
        shape = repeats.shape_of(record.url, record.original)
        if not self._tally.is_proven(f"{record.hint} {shape}"):
            return False

        self.merge(
            record,
            record.original,
            f"{shape}: not requested, since the first few like it only showed a saved page again",
        )
        return True

    def compare(self, fetched: FetchedDocument, page: Fingerprint | None) -> None:
        """Compare an answer with its original. A save keeps no second file of a page that is the same."""
        record = fetched.record
        original = record.original
        if not original or record.status == 304:
            return
        if self._adds_only_saved_parts(fetched):
            fetched.added = b""

        agreed = self._is_the_same(fetched, page, original)
        if agreed is None:
            return

        shape = repeats.shape_of(record.url, original)
        self._tally.note(f"{record.hint} {shape}", agreed)
        if agreed and self._store and record.state is State.ACTIVE and not self._is_saved(record):
            self.merge(record, original, f"{shape}: compared with a saved page, and found to be the same")

    def _is_the_same(self, fetched: FetchedDocument, page: Fingerprint | None, original: Url) -> bool | None:
        """Return None if the two cannot be compared."""
        if fetched.record.redirect:
            return fetched.record.redirect == original
        if not page:
            return None if fetched.is_page else False
        if page.page.is_script_shell:  # a script may draw another page for each query
            return False

        known = self._read(original)
        if not known:
            return None
        return repeats.shows_again(page, content.unpack(fetched.added or b""), known, self._novelty.volatile)

    def _adds_only_saved_parts(self, fetched: FetchedDocument) -> bool:
        """Return whether an earlier pass's repeat seems to add something only because it came first now."""
        if not self._store or not fetched.added or self._is_saved(fetched.record):
            return False
        if not self._store.original_of(fetched.record.url):
            return False
        return all(map(self._store.has_part, content.unpack(fetched.added)))

    def _read(self, url: Url) -> repeats.Original | None:
        if url not in self._originals and self._store:
            stored = self._store.stored_version(url)
            if page := stored and stored.page():
                self.remember(url, Fingerprint(page))
        return self._originals.get(url)

    def _is_saved(self, record: UrlRecord) -> bool:
        return self._store is not None and self._store.has_page(record.url)

    def undo_where_unsaved(self) -> bool:
        """Find another fate for each address whose original was not saved. Return whether any is queued."""
        if not self._frontier.counts[State.SAME]:
            return False

        for record in self._frontier.records(Selection.SAME):
            if record.state is not State.SAME:
                continue
            original = self._frontier.end_of(record)
            if original.state is State.DONE:
                continue

            record.original = None
            reason = original.reason
            if not reason or reason.category is SkipCategory.ANSWER or reason in _OF_THE_ADDRESS:
                self._frontier.requeue(record)
            else:
                self._frontier.leave_out(record, UrlSkipped(reason, f"as {original.url} is"), State.REFUSED)
        return self._frontier.counts[State.QUEUED] > 0
