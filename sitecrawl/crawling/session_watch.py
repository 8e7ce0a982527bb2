"""The probes that tell a session id or a time stamp from a page's id. `evidence/sessions.py` has the rules.

What is proven becomes an alias rule that names the exact value. So a link that no rule names stays an address
of its own, and is requested.
"""

import asyncio
import time
from collections import Counter, defaultdict
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.interfaces import CrawlPolicy, CrawlStore
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import sessions
from sitecrawl.evidence.content import BloomFilter
from sitecrawl.evidence.fingerprint import PartHash, part_of
from sitecrawl.evidence.sessions import Suspicion
from sitecrawl.model import aliases, media, url_values
from sitecrawl.model.aliases import AliasRule
from sitecrawl.model.kinds import ASSETS, PAGES, Kind
from sitecrawl.model.messages import http_date
from sitecrawl.model.records import Hint, Outlink, UrlRecord
from sitecrawl.model.url_values import UrlValue
from sitecrawl.model.urls import Url

# Of the paths that a fleeting value is found on. If none of so many differs, it is no random id.
_PATHS_COMPARED = 4
# The latest values of cookies. A site may set a new one with every answer.
_MOST_COOKIES = 200
_COMPARED_KINDS = PAGES | ASSETS
_FLEETING = "it is new on every visit, and its links gave the same with another value"
_LASTING = "its link gave the same with another value"
_SECRET = "it is the cookie of the login"


class _Suspect(NamedTuple):
    """A suspect value in one link."""

    value: UrlValue  # in the link without the sessions that are known
    link: Url  # as it is sent
    suspicion: Suspicion
    address: Url  # the link without all its suspect values
    is_page: bool
    may_be_asked: bool


class SessionWatch:
    """Learns which values in a crawl's links name nothing."""

    def __init__(
        self, scope: Scope, frontier: Frontier, prober: Prober, policy: CrawlPolicy, store: CrawlStore | None
    ) -> None:
        self._scope = scope
        self._frontier = frontier
        self._prober = prober
        self._policy = policy
        self._store = store
        self._settling = defaultdict[str, asyncio.Lock](asyncio.Lock)  # by place
        self._comparisons = sessions.Comparisons()
        self._cookies: dict[str, None] = {}
        self._pages_with_tokens = Counter[str]()  # by place
        self._merged_links = BloomFilter()
        self.lasting: set[str] = set()  # the values that a second visit had too
        self.latest: dict[str, str] = {}  # the session at each place
        self.merged = 0  # links from which a value was taken

    def note_cookie(self, value: str) -> None:
        if len(value) >= sessions.SHORTEST_IN_A_COOKIE:
            self._cookies[value] = None
        if len(self._cookies) > _MOST_COOKIES:
            del self._cookies[next(iter(self._cookies))]

    def sent_with(self, record: UrlRecord) -> UrlValue | None:
        """Return the value in a request's address that alone names its session, if it has one."""
        if not record.spelling or self._scope.rules.is_ignored_by_software(record.spelling):
            return None
        for value in url_values.values_in(self._scope.without_dropped(Url(record.spelling))):
            was_taken_out = unquote(value.text) not in unquote(record.url)
            if was_taken_out and not sessions.is_stamp(value.text) and value.text not in self._cookies:
                return value
        return None

    def add_session(self, value: UrlValue) -> None:
        """Take a value out of every link from now on."""
        self._scope.rules.add(AliasRule(aliases.RuleKind.VALUE, value.key, _FLEETING))
        if not sessions.is_stamp(value.text):
            self.latest[value.place] = value.text

    async def settle(self, fetched: FetchedDocument) -> None:
        """Find which of the suspect values in an answer's links can be taken out of them."""
        links = self._links_with_values(fetched)
        if not links:
            return

        suspects = self._suspects(fetched, links)
        for suspect in suspects:
            if suspect.suspicion is Suspicion.SECRET and suspect.may_be_asked:
                self._scope.rules.add(AliasRule(aliases.RuleKind.VALUE, suspect.value.key, _SECRET))

        visited_again = None
        if self._needs_second_visit(fetched, suspects):
            visited_again = (await self._prober.probe(fetched.record.requested)).addresses
        fleeting = self._fleeting(suspects, visited_again)
        for group in fleeting.values():
            await self._settle_fleeting(group, visited_again or [], suspects)

        # The sessions are out of the links now, so the other values are judged without them.
        for suspect in self._suspects(fetched, links) if fleeting else suspects:
            if suspect.suspicion not in (Suspicion.LOOK, Suspicion.SECRET):
                await self._settle_lasting(suspect)

        for link in links:
            if self._scope.rules.without_compared(link.url) != link.url:
                self.merged += self._merged_links.add(part_of(link.url))

    def _links_with_values(self, fetched: FetchedDocument) -> list[Outlink]:
        """Return the links in the site that may hold a value, and are not known as they stand."""
        record = fetched.record
        if record.kind is Kind.PROBE:
            return []
        links = [link for link in fetched.links if sessions.may_hold_a_value(link.url)]
        if fetched.onward and sessions.may_hold_a_value(fetched.onward.url):
            links.append(Outlink(fetched.onward.url, record.kind, fetched.onward.spelling))

        found = []
        for link in links:
            if link.kind not in _COMPARED_KINDS or not self._scope.is_site(link.url):
                continue
            url = self._scope.without_dropped(link.url)
            if self._frontier.get(url) or self._scope.rules.is_ignored_by_software(url):
                continue
            if self._policy.follows(link):
                found.append(link._replace(url=url))
        return found

    def _suspects(self, fetched: FetchedDocument, links: list[Outlink]) -> list[_Suspect]:
        """Return the suspect values in some links, less those that are settled."""
        rules = self._scope.rules
        stated_time = http_date(fetched.response.headers.get("date", "")) if fetched.response else None
        now = stated_time or time.time()

        suspects = []
        for link in links:
            url = rules.without_sessions(link.url)
            is_page = link.kind in PAGES and not media.is_download(url)
            suspicions = {}
            for value in url_values.values_in(url):
                suspicion = sessions.suspicion(value, now, self._cookies, self.latest)
                # A file's address often has a hash of its content.
                if suspicion and (is_page or suspicion is not Suspicion.LOOK):
                    suspicions[value] = suspicion
            if not suspicions or self._is_an_address_of_its_own(url):
                continue

            may_be_asked = self._may_be_asked(fetched.record, link)
            for value, suspicion in suspicions.items():
                # Beside another value, one that only looks random is most likely an id.
                others = [
                    other for other, why in suspicions.items() if other is value or why is not Suspicion.LOOK
                ]
                address = url_values.without(url, others)
                if not rules.is_merged(value):
                    suspects.append(_Suspect(value, link.url, suspicion, address, is_page, may_be_asked))
        return suspects

    def _is_an_address_of_its_own(self, url: Url) -> bool:
        return bool(self._frontier.get(url) or (self._store and self._store.has(url)))

    def _may_be_asked(self, page: UrlRecord, link: Outlink) -> bool:
        if link.hint == Hint.ACTION and self._scope.skips_actions:
            return False
        return not self._frontier.objection(UrlRecord(link.url, link.kind, page.depth))

    def _needs_second_visit(self, fetched: FetchedDocument, suspects: list[_Suspect]) -> bool:
        if not fetched.is_page and not fetched.onward:
            return False

        addresses_with_tokens = defaultdict[str, set[Url]](set)
        for suspect in suspects:
            value = suspect.value
            is_ended = self._comparisons.at_address(value.place, suspect.address) is False
            if value.text in self.lasting or is_ended or not suspect.may_be_asked:
                continue
            if suspect.suspicion is Suspicion.NAME_OR_COOKIE:
                return True
            if suspect.suspicion is Suspicion.LOOK:
                if suspect.address == fetched.record.url and fetched.onward:  # the redirect only adds it
                    return True
                addresses_with_tokens[value.place].add(suspect.address)

        # A token that alone tells links apart is an id. Others mostly are too, so they are tried ever less.
        shared = [place for place, addresses in addresses_with_tokens.items() if len(addresses) > 1]
        self._pages_with_tokens.update(shared)
        return any(self._pages_with_tokens[place].bit_count() == 1 for place in shared)

    def _fleeting(
        self, suspects: list[_Suspect], visited_again: list[Url] | None
    ) -> dict[str, list[_Suspect]]:
        """Return the links of each value that is the present time, or that a second visit lacks."""
        again = " ".join(visited_again or ())
        fleeting = defaultdict(list)
        for suspect in suspects:
            value = suspect.value
            if suspect.suspicion is Suspicion.PRESENT:
                fleeting[value.key].append(suspect)
            elif visited_again is None or suspect.suspicion in (Suspicion.RECENT, Suspicion.SECRET):
                continue
            elif again and value.text not in again and value.text not in self.lasting:
                fleeting[value.key].append(suspect)
            else:
                self.lasting.add(value.text)
        return fleeting

    async def _settle_fleeting(
        self, links: list[_Suspect], visited_again: list[Url], suspects: list[_Suspect]
    ) -> None:
        """Compare a few of a fleeting value's links. It may yet name a page that is chosen at random."""
        value = links[0].value
        successor = sessions.commonest_value(
            value.place, visited_again, {suspect.value.text for suspect in suspects}
        )
        other = successor.text if successor else None

        async with self._settling[value.place]:
            if self._scope.rules.is_merged(value):  # by another page, meanwhile
                return
            results = Counter[bool | None]()
            for suspect in self._sample(links):
                agreed = self._comparisons.at_address(value.place, suspect.address)
                if agreed is None:
                    agreed = await self._compare(suspect, other)
                results[agreed] += 1
                if results[agreed] == _PATHS_COMPARED:
                    break

            if results[True] and not results[False]:
                self.add_session(value)
            elif results[True] and other:  # it matters at some address, so it is judged link by link
                self.latest[value.place] = other

    def _sample(self, links: list[_Suspect]) -> list[_Suspect]:
        """Return one link for each path: first those to known addresses, then other pages, then files."""

        def urgency(suspect: _Suspect) -> tuple[bool, bool]:
            return not self._frontier.get(suspect.address), not suspect.is_page

        by_path: dict[str, _Suspect] = {}
        for suspect in sorted(links, key=urgency):
            if suspect.may_be_asked:
                by_path.setdefault(suspect.address.partition("?")[0], suspect)
        return list(by_path.values())

    async def _settle_lasting(self, suspect: _Suspect) -> None:
        value = suspect.value
        async with self._settling[value.place]:
            if self._scope.rules.is_merged(value) or self._frontier.get(
                value.url
            ):  # by another page, meanwhile
                return
            is_new_address = not self._frontier.get(suspect.address)
            agreed = self._comparisons.for_lasting(value, suspect.address, is_new_address)
            if agreed is None and suspect.may_be_asked:
                agreed = await self._compare(suspect, self.latest.get(value.place))
            if agreed:
                self._scope.rules.add(AliasRule(aliases.RuleKind.LINK, aliases.link_pattern(value), _LASTING))

    async def _compare(self, suspect: _Suspect, other_session: str | None) -> bool | None:
        """Find whether a link gives the same with another value, or none. None says that both fail."""
        value = next(
            value for value in url_values.values_in(suspect.link) if value.text == suspect.value.text
        )
        replacements = self._replacements(suspect, other_session)
        texts = {value.text, *filter(None, replacements)}

        first = await self._content(value.url, value.place, texts)
        second: set[PartHash] = set()
        for replacement in replacements:
            second = second or await self._content(value.replaced(replacement), value.place, texts)
        if not first and not second:
            return None

        agreed = first == second
        if first & second and not agreed:
            first_again = await self._content(value.url, value.place, texts)
            agreed = sessions.differ_only_by_chance(first, second, first_again)
        self._comparisons.note(value, suspect.address, agreed)
        return agreed

    def _replacements(self, suspect: _Suspect, other_session: str | None) -> list[str | None]:
        """Return what to put in a value's place, to be tried in turn until one gives anything.

        The address without it may be a page of its own, which a merge would hide. But a site that has
        sessions may answer that with a notice, so there it is asked for only if something links to it.
        """
        if other_time := sessions.another_time(suspect.value.text, time.time()):
            return [None, other_time]
        if not other_session or other_session == suspect.value.text:
            return [None]
        known = self._frontier.get(suspect.address)
        return [None, other_session] if known and not known.spelling else [other_session]

    async def _content(self, url: Url, place: str, texts: set[str]) -> set[PartHash]:
        """Return what a reader gets at an address. An error, or a redirect to another page, gives nothing."""
        answer = await self._prober.probe(url)
        onward = answer.onward
        if onward and sessions.without_place(onward.url, place) == sessions.without_place(url, place):
            answer = await self._prober.probe(onward.spelling)  # it has only been given a new session

        if answer.onward or not answer.body:
            return set()
        if answer.page:
            return sessions.parts_for_comparing(answer.page, place, texts)
        body = answer.body.read()
        for text in texts:
            body = body.replace(text.encode(), b"")
        return {hash(body)}
