"""Finding what each answer adds to all that came before it. `evidence/content.py` has the rule."""

from collections.abc import Sequence

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import content, repeats, shapes
from sitecrawl.evidence.fingerprint import Fingerprint, PartHash, form_of, part_of, parts_of_file
from sitecrawl.model import media
from sitecrawl.model.kinds import LINK, PAGES
from sitecrawl.model.records import LIKELY_JUNK, Outlink, State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document

# Pages in a row whose text was read. After these, a worker finds the text of the next unasked.
_READ_IN_A_ROW = 4
# Endless spaces grow deep or wide. Within so many clicks and so many queued URLs, a dated page is a file.
_SHALLOW_CLICKS = 4
_SHORT_QUEUE = 2000
# The latest pages that added only values, and the latest texts. Each bounds the memory that is used.
_MOST_PAGES_REMEMBERED = 20_000
_MOST_TEXTS_REMEMBERED = 2000
# Lines of a page by which its text is told from others, for the summary.
_LINES_OF_A_TEXT = 200


class Reader:
    """Sets `added` on each answer. One that is not read has None, and counts as content."""

    def __init__(self, scope: Scope, frontier: Frontier, prober: Prober) -> None:
        self._scope = scope
        self._frontier = frontier
        self._prober = prober
        self.novelty = content.Novelty()
        self._pace = content.ReadingPace()
        self._visits = content.SecondVisits()
        self._only_values: dict[Url, None] = {}
        self._alike: dict[int, tuple[int, Url]] = {}  # how many pages had the very same text, and the first
        self.most_alike = (0, "")  # the largest of those
        self._read_in_a_row = 0

    @property
    def reads_text(self) -> bool:
        """Whether the next page's text will most likely be read."""
        return self._read_in_a_row >= _READ_IN_A_ROW

    async def read(self, fetched: FetchedDocument, new_links: Sequence[Outlink]) -> Fingerprint | None:
        """Find what an answer adds. Return its fingerprint, if it is a page that was read."""
        record = fetched.record
        if record.kind not in PAGES or not self._scope.is_site(record.url) or record.redirect:
            return None

        pages = [link for link in new_links if link.kind is LINK and self._scope.is_site(link.url)]
        page = self._fingerprint(fetched) if self._is_worth_reading(fetched, pages) else None
        if fetched.page:
            self._read_in_a_row = self._read_in_a_row + 1 if page else 0

        if page:
            fetched.added = content.pack(await self._added_by(fetched, page, leads_on=bool(pages)))
            self._pace.note(shapes.area(record.url), bool(fetched.added))
            self._count_alike(record.url, page)
        elif not self.recall(fetched) and not fetched.is_page:
            self._read_file(fetched)
        return page

    def _read_file(self, fetched: FetchedDocument) -> None:
        """Find what a file that is no page adds."""
        if not fetched.body:
            return
        # Data that an empty page offers of itself holds no more than the page, whatever its bytes.
        record = fetched.record
        is_export = record.sampled and shapes.is_export_of(record.url, record.referrer or "")
        is_empty = is_export and media.is_data(fetched.media_type)
        parts = set() if is_empty else parts_of_file(fetched.body, record.url, fetched.media_type)
        fetched.added = content.pack(self.novelty.add(parts))

    def recall(self, fetched: FetchedDocument) -> bool:
        """Take an earlier run's word for what an unchanged answer adds. Return whether there is one."""
        stored = fetched.stored
        if not stored or stored.capture.added is None or fetched.record.change == "changed":
            return False
        fetched.added = stored.capture.added
        self.novelty.restore(content.unpack(fetched.added))
        return True

    def _fingerprint(self, fetched: FetchedDocument) -> Fingerprint | None:
        page = fetched.page
        if not page and fetched.stored and not fetched.body:
            page = fetched.stored.page()
        return Fingerprint(page, self._scope.clean) if page else None

    def _is_worth_reading(self, fetched: FetchedDocument, new_pages: Sequence[Outlink]) -> bool:
        """Reading is slow, and an unread page is content. So read one that may be junk, or lead to it."""
        record = fetched.record
        if not fetched.is_page:
            return False
        if record.change == "changed":
            return True
        if fetched.stored and fetched.stored.capture.added is not None:
            return False

        if record.sampled or record.hint in LIKELY_JUNK or "?" in record.url:
            return True
        if any(map(_may_be_junk, new_pages)):
            return True
        if fetched.body and self._looks_static(fetched):
            return not self.novelty.is_new(fetched.body.sha256)

        repeats_a_title = not self.novelty.is_new(f"title {fetched.title}")
        if repeats_a_title and new_pages:
            return True
        return (repeats_a_title or bool(new_pages)) and self._pace.is_due(shapes.area(record.url))

    def _looks_static(self, fetched: FetchedDocument) -> bool:
        is_dated = fetched.response is not None and "last-modified" in fetched.response.headers
        is_shallow = fetched.record.depth <= _SHALLOW_CLICKS
        return is_dated and is_shallow and self._frontier.counts[State.QUEUED] < _SHORT_QUEUE

    async def _added_by(self, fetched: FetchedDocument, page: Fingerprint, leads_on: bool) -> set[PartHash]:
        record = fetched.record
        added, only_values = self.novelty.read(page)

        # A clock or a token would make every page content, so now and then a page is visited again.
        if visit := self._visit_due(record, page, added, only_values, leads_on):
            await self._learn_what_varies(visit)
            added = self.novelty.stable_parts(added)

        stored = fetched.stored
        if not stored or stored.capture.added is None:
            return added
        earlier = content.unpack(stored.capture.added)
        return earlier | self._new_since(stored.page(), page, added) if added else earlier

    def _new_since(self, before: Document | None, page: Fingerprint, added: set[PartHash]) -> set[PartHash]:
        """Return what a page adds in a refresh. Other values in the same lines do not make it content."""
        earlier = Fingerprint(before, self._scope.clean).parts if before else {}
        forms = {form_of(part) for pair in earlier.items() for part in pair}
        in_new_forms = {
            plain
            for exact, plain in page.parts.items()
            if form_of(exact) not in forms and form_of(plain) not in forms
        }
        return added & in_new_forms

    def _visit_due(
        self, record: UrlRecord, page: Fingerprint, added: set[PartHash], only_values: bool, leads_on: bool
    ) -> content.Visit | None:
        visit = self._visits.first_page_if_due(record.url, page, added)
        if not added or not only_values:
            return visit

        may_be_a_repeat = record.original is not None
        may_be_endless = leads_on and record.referrer in self._only_values
        self._only_values[record.url] = None
        if len(self._only_values) > _MOST_PAGES_REMEMBERED:
            del self._only_values[next(iter(self._only_values))]

        if not visit and (may_be_a_repeat or may_be_endless):
            return self._visits.due(record.url, page, added, urgent=may_be_a_repeat)
        return visit

    async def _learn_what_varies(self, first: content.Visit) -> None:
        record = self._frontier.get(first.url)
        again = await self._prober.probe(record.requested if record else first.url)
        if second := self._fingerprint(again):
            self.novelty.compare_visits(first.parts, content.Visit.of(first.url, second).parts)

    def _count_alike(self, url: Url, page: Fingerprint) -> None:
        lines = [part_of(phrase) for phrase in page.phrases[:_LINES_OF_A_TEXT]]
        text = hash(frozenset(self.novelty.stable_parts(lines)))
        count, first = self._alike.pop(text, (0, url))
        self._alike[text] = count + 1, first
        self.most_alike = max(self.most_alike, self._alike[text])
        if len(self._alike) > _MOST_TEXTS_REMEMBERED:
            del self._alike[next(iter(self._alike))]


def _may_be_junk(link: Outlink) -> bool:
    return link.hint in repeats.MARKS or "?" in link.url or shapes.names_an_action(link.url)
