"""Which links wait for samples, and what each answer says of those that wait. `evidence/` has the rules."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sitecrawl.config import CrawlConfig
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlStore
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import content, junk, shapes
from sitecrawl.evidence.endless import EndlessSpaces
from sitecrawl.evidence.fingerprint import Fingerprint, Part, form_of, part_of, parts_of_file
from sitecrawl.model import media
from sitecrawl.model.kinds import LINK, PAGES, Kind
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import LIKELY_JUNK, NEVER_JUNK, Hint, Outlink, Selection, State, UrlRecord, Worth
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.scratch import WaitingLists

K = TypeVar("K")
V = TypeVar("V")
_UNDECIDED = UrlSkipped(SkipReason.NOT_YET)
# Of two links to one address, the one that ranks higher here counts.
_RANKS: dict[str | None, int] = {Hint.TOOL: 0, Hint.NOFOLLOW: 1, Hint.SHORTLINK: 3, Hint.ANCHOR: 3}
_USUAL_RANK = 2
_NOINDEX = re.compile(r"\b(?:noindex|none)\b", re.IGNORECASE)
_GIST = 8  # the longest lines of a page, by which its repeats are known
_UNPROMISING, _LONG_QUEUE = 10, 200
_SHALLOW, _WIDE = 4, 2000
_MOST_REMEMBERED, _MOST_TEXTS = 20_000, 2000


class Sampler:
    """Judges what each answer adds, and sets addresses aside or takes them up."""

    def __init__(
        self,
        config: CrawlConfig,
        scope: Scope,
        frontier: Frontier,
        prober: Prober,
        store: CrawlStore | None,
    ) -> None:
        self._scope, self._frontier, self._prober, self._store = scope, frontier, prober, store
        self._due_visits: list[content.Visit] = []
        self.skips_junk = config.arguments.junk == "skip"
        wanted = {SkipReason.JUNK: self.skips_junk, SkipReason.TRAP: config.detect_traps}
        self._endless = EndlessSpaces({reason for reason, is_limited in wanted.items() if is_limited})
        self.novelty, self._pace, self._visits = (
            content.Novelty(),
            content.ReadingPace(),
            content.SecondVisits(),
        )
        self._junk = junk.JunkShapes(self._is_asked_for, self.novelty.stable_parts)
        self._gists: dict[Url, set[Part]] = {}  # of the pages that suspect addresses may repeat
        self._waiting_on = WaitingLists[Url]()  # the links that are set aside, by page that adds nothing
        self.close = self._waiting_on.clear
        self._only_values: dict[Url, None] = {}  # the latest pages that added no words
        self._in_a_row = Counter[str]()  # answers that added nothing, by shape
        self._alike: dict[int, tuple[int, Url]] = {}  # how many pages had the very same text, and the first
        self.most_alike = 0, ""  # the largest of those
        self.pages_read_in_a_row = 0

    @property
    def reads_text(self) -> bool:
        return self.pages_read_in_a_row >= 4

    def _is_asked_for(self, url: Url) -> bool:
        record = self._frontier.get(url)
        return record.kind is Kind.LINK and not record.reason if record else self._has(url)

    def restore(self, added: Iterable[bytes], answer_of: Callable[[UrlRecord], FetchedDocument]) -> None:
        """Go on from where an earlier run of this pass stopped, with no request."""
        for packed in added:
            self.novelty.restore(content.unpack(packed))
        samples, set_aside = [], []
        for record in self._frontier.records(Selection.FOR_SAMPLING):
            if record.kind is not Kind.LINK or record.hint == Hint.TOOL or self._frontier.objection(record):
                continue
            if record.is_set_aside:
                set_aside.append(record)
            elif record.state is not State.REFUSED:
                if self._is_suspect(record) and self._junk.add(record):
                    self._junk.count_as_asked(record.url)
                    if not record.pending:
                        fetched = answer_of(record)
                        self._junk.note(record.url, self._sample(fetched, self._fingerprint(fetched)))
                elif record.sampled:
                    samples.append(record)
        self._endless.restore(samples, self._frontier.settled_depth)
        for record in set_aside:
            self._place(record, self._route(record))
            self._note_waiting(record)

    # Links.

    def hint(self, url: Url, given: str | None) -> str | None:
        """Return what a new link, or else its address, suggests."""
        if given in NEVER_JUNK:
            return given
        if media.is_download(url) or given == Hint.CANONICAL:
            return None
        return given or (self._junk.hint(url) if self.skips_junk else None)

    def admit(self, way: UrlRecord, known: UrlRecord | None, tool: UrlSkipped | None) -> None:
        """Offer a link in the site to an address that is not requested yet. `tool` is its software's word."""
        if known and known.is_set_aside and way.hint not in NEVER_JUNK and _rank(way) <= _rank(known):
            self._frontier.offer(way, _UNDECIDED)
            self._note_waiting(way)
            return
        self._junk.remove(way.url)
        self._endless.remove(way.url)
        if tool and not self._has(way.url):
            self._frontier.set_aside(way, tool)
        elif skipped := self._route(way):
            self._frontier.set_aside(way, skipped)
            self._note_waiting(way)
        else:
            self._frontier.offer(way)

    def _note_waiting(self, way: UrlRecord) -> None:
        if way.sampled and way.referrer and way.hint != Hint.TOOL:
            self._waiting_on.add(way.referrer, way.url)

    def _has(self, url: Url) -> bool:
        return bool(self._store and self._store.has(url))

    def _was_unasked(self, url: Url) -> bool:
        return bool(self._store and self._store.was_unasked(url))

    def _is_suspect(self, record: UrlRecord) -> bool:
        is_marked = record.hint not in (Hint.TOOL_WORD, Hint.VARIANT)
        return self.skips_junk and record.hint in junk.SUSPECT and (is_marked or not record.sampled)

    def _route(self, record: UrlRecord) -> UrlSkipped | None:
        """Return why an address waits, if it does. What the copy has is always requested."""
        url = record.url
        if self._is_suspect(record) and self._junk.add(record, self._was_unasked(url)):
            if not self._has(url):
                return _UNDECIDED
            self._junk.count_as_asked(url)
        return self._route_if_sampled(record)

    def _route_if_sampled(self, record: UrlRecord) -> UrlSkipped | None:
        if not record.sampled or record.hint in NEVER_JUNK or self._has(record.url):
            return None
        return self._endless.add(record, self._was_unasked(record.url))

    def _place(self, record: UrlRecord, skipped: UrlSkipped | None) -> None:
        if not record.is_set_aside:
            return
        if skipped:
            self._frontier.leave_out(record, skipped, State.REFUSED)
        else:
            self._frontier.requeue(record)

    def draw(self, at_rest: bool = False) -> None:
        """Queue the samples that are due among the links of pages that add nothing."""
        for url, skipped in self._endless.draw(
            math.inf if at_rest else self._frontier.settled_depth, at_rest
        ):
            if record := self._frontier.get(url):
                self._place(record, skipped)

    def decide(self) -> bool:
        """With nothing in flight, take up or settle what is set aside. Return whether any is queued."""
        for url, is_sample, skipped, original in self._junk.decide():
            if (record := self._frontier.get(url)) and record.is_set_aside:
                self._place(record, skipped or (None if is_sample else self._route_if_sampled(record)))
                if original and skipped and self._store:
                    self._store.add_alias(url, original, skipped.detail)
        if not self._frontier.counts[State.QUEUED]:
            self.draw(at_rest=True)
        return self._frontier.counts[State.QUEUED] > 0

    def is_unpromising(self, record: UrlRecord) -> bool:
        """Return whether an address had better wait until the rest of a long queue is done."""
        if not self._in_a_row or record.hint or self._frontier.counts[State.QUEUED] < _LONG_QUEUE:
            return False
        return not media.is_download(record.url) and self._in_a_row[shapes.of(record.url)] >= _UNPROMISING

    # Answers.

    def judge(self, fetched: FetchedDocument, new_links: Sequence[Outlink]) -> None:
        """Find what an answer adds, before the links that are new to the frontier are followed."""
        record = fetched.record
        if record.kind not in PAGES or not self._scope.is_site(record.url):
            return
        page = self._fingerprint(fetched) if self._is_worth_reading(fetched, new_links) else None
        if fetched.page:
            self.pages_read_in_a_row = self.pages_read_in_a_row + 1 if page else 0
        if page:
            self._read(fetched, page, new_links)
        elif fetched.stored and fetched.stored.capture.added is not None and record.change != "changed":
            fetched.added = fetched.stored.capture.added
            self.novelty.restore(content.unpack(fetched.added))
        elif fetched.body and not fetched.is_page:
            parts = parts_of_file(fetched.body, record.url, fetched.media_type)
            fetched.added = content.pack(self.novelty.add(parts))
        if record.url in self._junk:
            self._junk.note(record.url, self._sample(fetched, page))
        if self._is_content(fetched):
            self._frontier.judge(record, Worth.CONTENT)
        elif record.worth is None:  # else an earlier run has followed its links
            self._frontier.judge(record, Worth.NOTHING)

    def _is_content(self, fetched: FetchedDocument) -> bool:
        record = fetched.record
        if record.redirect or (record.reason and not fetched.links):
            return False
        return fetched.added != b""

    def _fingerprint(self, fetched: FetchedDocument) -> Fingerprint | None:
        page = fetched.page or (
            fetched.stored.page() if fetched.stored and not fetched.body and fetched.is_page else None
        )
        return Fingerprint(page, self._scope.clean) if page else None

    def _is_worth_reading(self, fetched: FetchedDocument, new_links: Sequence[Outlink]) -> bool:
        """A page that is not read is content. So only one that may be junk, or lead to it, need be."""
        record, stored = fetched.record, fetched.stored
        if not fetched.is_page or record.reason or record.redirect:
            return False
        if record.url in self._junk:
            return True
        if record.change == "changed" or (stored and stored.capture.added is not None):
            return record.change == "changed"
        if record.sampled or record.hint in LIKELY_JUNK or "?" in record.url:
            return True
        pages = [link for link in new_links if link.kind is LINK and self._scope.is_site(link.url)]
        if any(
            link.hint in junk.SUSPECT or "?" in link.url or shapes.names_an_action(link.url) for link in pages
        ):
            return True
        if fetched.body and self._looks_static(fetched):
            return not self.novelty.is_new(fetched.body.sha256)
        is_repeat = not self.novelty.is_new(f"title {fetched.title}")
        if is_repeat and pages:
            return True
        return (is_repeat or bool(pages)) and self._pace.is_due(shapes.area(record.url))

    def _looks_static(self, fetched: FetchedDocument) -> bool:
        """Whether a page has a date and is shallow, in a short queue. Endless spaces grow deep or wide."""
        is_dated = fetched.response is not None and "last-modified" in fetched.response.headers
        return is_dated and fetched.record.depth <= _SHALLOW and self._frontier.counts[State.QUEUED] < _WIDE

    def _read(self, fetched: FetchedDocument, page: Fingerprint, new_links: Sequence[Outlink]) -> None:
        record, stored = fetched.record, fetched.stored
        earlier = stored.capture.added if stored else None
        added, only_values = self.novelty.read(page)
        if only_values and len(shapes.pairs(record.url)) > 1 and record.hint == Hint.VARIANT:
            added -= page.counts  # a filter has counted what it lets through
        leads_on = any(link.kind is Kind.LINK and self._scope.is_site(link.url) for link in new_links)
        self._check_values(record, page, added, only_values, leads_on)
        if earlier is not None and stored:
            added = (
                self._new_since(stored.page(), page, added) if added and record.change == "changed" else set()
            )
            added |= content.unpack(earlier)
        fetched.added = content.pack(added)
        self._pace.note(shapes.area(record.url), bool(added))
        self._count_alike(record.url, page)
        if self.skips_junk and any(link.hint or "?" in link.url for link in new_links):
            _remember(self._gists, record.url, _gist(page))

    def _new_since(self, before: Document | None, page: Fingerprint, added: set[Part]) -> set[Part]:
        """Return what a page adds in a refresh. Other values in the same lines do not make it content."""
        earlier = Fingerprint(before, self._scope.clean).parts if before else {}
        forms = {form_of(part) for pair in earlier.items() for part in pair}
        return added & {
            plain for exact, plain in page.parts.items() if forms.isdisjoint(map(form_of, (exact, plain)))
        }

    def _check_values(
        self, record: UrlRecord, page: Fingerprint, added: set[Part], only_values: bool, leads_on: bool
    ) -> None:
        """A clock or a token would make every page content, so now and then a page is visited again."""
        is_sample, due = record.url in self._junk, self._visits.first_page_if_due(record.url, page, added)
        if added and only_values:
            if is_sample or (leads_on and record.referrer in self._only_values):
                due = due or self._visits.due(record.url, page, added, urgent=is_sample)
            _remember(self._only_values, record.url, None)
        if due:
            self._due_visits.append(due)

    async def learn_what_varies(self) -> None:
        while self._due_visits:
            first = self._due_visits.pop()
            record = self._frontier.get(first.url)
            if record and (second := self._fingerprint(await self._prober.probe(record.requested))):
                self.novelty.compare_visits(first.parts, content.Visit.of(first.url, second).parts)

    def _sample(self, fetched: FetchedDocument, page: Fingerprint | None) -> junk.Sample | None:
        record, original = fetched.record, self._junk.original_of(fetched.record.url)
        if record.redirect:
            if record.redirect == original:
                return junk.Sample(lacks=())
            is_a_form = self._scope.is_site(record.redirect) and shapes.names_an_action(record.redirect)
            return junk.Sample(is_error=True) if is_a_form else None
        if not page:
            return junk.Sample(is_error=True) if record.category is SkipCategory.ANSWER else None
        canonical = next(
            (self._scope.clean(link.url) for link in fetched.links if link.hint == Hint.CANONICAL), None
        )
        if canonical not in (None, record.url, original) and "?" not in record.url:
            return None  # only asking tells which page it repeats
        disowned = "gives another canonical address" if canonical and canonical == original else ""
        if _NOINDEX.search(page.page.meta.get("robots", "")):
            disowned = "marks as noindex"
        gist = self._gist_of(original) if original else None
        lacks = None if gist is None else gist - page.exact_parts.keys()
        added, earlier = fetched.added or b"", fetched.stored and fetched.stored.capture.added
        is_news = bool(added) and added != earlier
        return junk.Sample(
            content.unpack(added), self.novelty.settled(page), lacks, disowned, is_news=is_news
        )

    def _gist_of(self, url: Url) -> set[Part] | None:
        stored = self._store.stored_version(url) if self._store and url not in self._gists else None
        page = stored and stored.page()
        return _gist(Fingerprint(page)) if page else self._gists.get(url)

    def conclude(self, fetched: FetchedDocument, leads_on: bool) -> None:
        """Draw conclusions from an answer whose links have been followed."""
        record = fetched.record
        if record.worth is None:
            return
        if record.worth == Worth.NOTHING and leads_on:
            self._frontier.judge(record, Worth.LINKS)
        if record.redirect:
            self._endless.pass_on(record.url, record.redirect)
            return
        is_content = record.worth == Worth.CONTENT
        # A file may be the page itself in another format, as each month of a calendar is.
        is_export = not fetched.is_page and _numbers(record.url) & _numbers(record.referrer or "")
        if self._endless.note(record.url, record.worth) and is_content and not is_export:
            self._promote(record.referrer)
        if record.adds_nothing and (len(self._in_a_row) < _MOST_REMEMBERED):
            self._in_a_row[shapes.of(record.url)] += 1
        elif self._in_a_row:
            self._in_a_row.pop(shapes.of(record.url), None)

    def _promote(self, url: Url | None) -> None:
        """A page that has led to content is content after all, and so is each that has led to that."""
        while url and (page := self._frontier.get(url)) and page.adds_nothing:
            self._frontier.judge(page, Worth.CONTENT)
            for link in self._waiting_on.pop(url):
                if (record := self._frontier.get(link)) and record.is_set_aside and record.sampled:
                    self._frontier.vouch_for(record)
                    self._endless.remove(link)
                    if link not in self._junk and record.hint != Hint.TOOL:
                        self._place(record, self._route(record))
            url = page.referrer

    def _count_alike(self, url: Url, page: Fingerprint) -> None:
        text = hash(frozenset(self.novelty.stable_parts([*map(part_of, page.phrases[:200])])))
        count, first = self._alike.pop(text, (0, url))
        _remember(self._alike, text, (count + 1, first), _MOST_TEXTS)
        self.most_alike = max(self.most_alike, self._alike[text])


def _rank(record: UrlRecord) -> tuple[bool, int]:
    return not record.sampled, _RANKS.get(record.hint, _USUAL_RANK)


def _gist(page: Fingerprint) -> set[Part]:
    return set(map(part_of, heapq.nlargest(_GIST, page.phrases[1:] or page.phrases, key=len)))


def _numbers(url: str) -> set[str]:
    return set(re.findall(r"\d+", url.split("/", 3)[-1]))


def _remember(recent: dict[K, V], key: K, value: V, most: int = _MOST_REMEMBERED) -> None:
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
