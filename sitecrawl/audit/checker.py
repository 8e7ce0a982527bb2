"""Getting a verdict for each listed link, with one request per URL.

Checks begin when the crawl is over. Only then is it known which pages must be read for their anchors,
and which of the site's own URLs the crawl has answered for already.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from sitecrawl import media, urls
from sitecrawl.audit import verdicts
from sitecrawl.audit.mentions import Mention
from sitecrawl.audit.verdicts import Sight
from sitecrawl.items import Link
from sitecrawl.kinds import Kind
from sitecrawl.reasons import Why
from sitecrawl.urls import Url
from sitecrawl.walk.entry import Entry, State
from sitecrawl.walk.frontier import Frontier
from sitecrawl.walk.visit import Visit

_UNREACHED = {Why.NO_HOST, Why.OFFLINE}
_TOO_MANY_FOR_CHANCE = 3  # hosts that cannot be reached, while no other answers


class Checker:
    def __init__(self, frontier: Frontier, is_site: Callable[[str], bool]) -> None:
        self._frontier, self._is_site = frontier, is_site
        self._unasked: list[Mention] = []
        self._waiting: defaultdict[Url, list[Mention]] = defaultdict(list)  # by the URL that they wait for
        self._need_anchors: set[Url] = set()
        self._asked_again: set[Url] = set()
        self._sights: dict[Url, Sight] = {}
        self.offline = False

    def add(self, mention: Mention) -> None:
        self._unasked.append(mention)

    def needs_body(self, entry: Entry) -> bool:
        return entry.url in self._need_anchors

    def look(self, visit: Visit) -> None:
        document, sight = visit.document, Sight(unread=visit.media_type in media.PAGES and bool(visit.answer))
        page = document if document and document.media_type in media.PAGES else None
        if page:
            doubt = "scripts build it, so its anchors are unknown" if page.is_script_shell else ""
            sight = Sight(page.anchors, doubt=doubt)
        title = page.title if page and visit.entry.kind is Kind.PROBE else None
        if visit.answer and verdicts.is_challenge(visit.answer.headers, title):
            sight = Sight(doubt=verdicts.CHALLENGE)
        self._sights[visit.entry.url] = sight

    def begin(self) -> list[Link]:
        """Queue the requests. Returns the rows that need none."""
        mentions, self._unasked = self._unasked, []
        # Those with anchors first: a page that a redirect leads to is then less often needed twice.
        mentions.sort(key=lambda mention: verdicts.anchor(mention.fragment) is None)
        return [row for mention in mentions for row in self._route(mention)]

    def answered(self, entry: Entry) -> Iterator[Link]:
        for mention in self._waiting.pop(entry.url, ()):
            yield from self._route(mention)

    def _route(self, mention: Mention) -> Iterator[Link]:
        chain = self._frontier.chain(mention.url)
        if not chain or (chain[-1].state is State.REFUSED and chain[-1].why is not Why.LOGOUT):
            self._frontier.offer(Entry(chain[-1].url if chain else mention.url, Kind.PROBE, mention.depth))
            chain = self._frontier.chain(mention.url)
        end = chain[-1]
        if verdicts.anchor(mention.fragment):
            self._need_anchors.add(end.url)
            # A redirect can show late that a page's anchors are needed.
            unread = self._sights.get(end.url, Sight()).unread and end.url not in self._asked_again
            if unread and end.state is State.DONE:
                end.kind = Kind.PROBE
                self._asked_again.add(end.url)
                self._frontier.requeue(end)
        if end.pending or end.why in _UNREACHED:  # the latter wait until it is known whose fault that is
            self._waiting[end.url].append(mention)
        else:
            yield self._row(mention)

    def finish(self, site_has_a_name: bool) -> Iterator[Link]:
        """The rows that are left. `site_has_a_name`: one that a name server resolved."""
        others = [
            e for e in self._frontier.entries.values() if e.kind is Kind.PROBE and not self._is_site(e.url)
        ]
        others = [entry for entry in others if entry.state is not State.REFUSED and not entry.pending]
        others = [
            entry for entry in others if not urls.hostname(entry.url).endswith(".invalid")
        ]  # never exist
        whys = {entry.why for entry in others}
        self.offline = (
            whys <= _UNREACHED
            and len({urls.hostname(entry.url) for entry in others}) >= _TOO_MANY_FOR_CHANCE
            and (Why.OFFLINE in whys or not site_has_a_name)
        )
        for entry in others if self.offline else ():
            entry.why, entry.detail = Why.OFFLINE, "this machine's network seems to be down"
        while self._waiting:
            self._unasked += self._waiting.popitem()[1]
        return map(self._row, self._unasked)

    def _row(self, mention: Mention) -> Link:
        chain = self._frontier.chain(mention.url) or [Entry(mention.url, Kind.PROBE, mention.depth)]
        sight = self._sights.get(chain[-1].url, Sight())
        return Link(mention.row(), **verdicts.judge(chain, mention.fragment, sight)._asdict())
