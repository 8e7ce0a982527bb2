"""The requests that tell a session id from a page's id.

`evidence/` draws the conclusions. An answer is held back until those that it needs are drawn.
"""

import asyncio
import re
from functools import partial

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.probes import Prober
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import sessions
from sitecrawl.evidence.fingerprint import Fingerprint, Part, part_of
from sitecrawl.evidence.session_values import IgnoredValue, SessionValues
from sitecrawl.evidence.sessions import Place, Sighting, Sightings
from sitecrawl.model import media
from sitecrawl.model.kinds import ASSETS, PAGES, Kind
from sitecrawl.model.records import Hint, UrlRecord
from sitecrawl.model.urls import Url

_MOST_PLACES = _MOST_RETESTS = 20
_RECENT_COOKIES = 4000  # characters
_UNFOLLOWED = (Hint.PLUMBING, Hint.ACTION)


class SessionWatch:
    """Learns one crawl's rules for session ids and time stamps, and their exceptions."""

    def __init__(self, scope: Scope, frontier: Frontier, prober: Prober) -> None:
        self._scope, self._frontier, self._prober = scope, frontier, prober
        self.values = SessionValues(scope.clean)
        self._first_cookies = self._recent_cookies = ""
        self._held_by_cookies: set[Place] = set()
        self._tested: dict[Place, str] = {}  # with the value that it had
        self._retests = 0
        self._settling = asyncio.Lock()

    async def settle(self, fetched: FetchedDocument, at_start: bool) -> None:
        """Learn the rules that an answer's links need, and their exceptions."""
        async with self._settling:
            while await self._test(fetched, at_start) or await self._compare(fetched):
                pass

    def note_cookie(self, value: str, from_robots: bool) -> None:
        """Note a cookie that the site has set. A session may begin with any answer, even with robots.txt."""
        self._recent_cookies = f"{self._recent_cookies[-_RECENT_COOKIES:]}={value};"
        if from_robots:
            self._first_cookies += f"={value};"

    def sent_with(self, record: UrlRecord) -> IgnoredValue | None:
        """Return the value in a request's address that alone names its session, if it has one."""
        rules, cookies = self._scope.rules, self._first_cookies + self._recent_cookies
        if not record.spelling or not rules.has_learnt or rules.is_ignored_by_software(record.spelling):
            return None
        return self.values.sent_with(Url(record.spelling), cookies)

    # Learning a rule.

    async def _test(self, fetched: FetchedDocument, at_start: bool) -> bool:
        """Hold back an answer whose links may hold a session id or a time stamp, until that is known."""
        if fetched.record.kind not in PAGES or not fetched.response:
            return False
        cookies = fetched.response.headers.get("set-cookie", "")
        if at_start:
            self._first_cookies += cookies
        untested: Sightings = {}
        for place, seen in sessions.sightings(self._suspects(fetched)).items():
            unknown = self._less_known_values(place, seen, cookies)
            if unknown and self._is_due(place, unknown, fetched):
                untested[place] = unknown
        if not untested or len(self._tested.keys() - untested) >= _MOST_PLACES:
            return False
        fetched.was_tested = True
        for place, seen in untested.items():
            self._retests += place in self._tested and not sessions.is_now(seen[0].value)
            self._tested[place] = seen[0].value
        if any(sessions.is_now(one.value) for seen in untested.values() for one in seen):
            await asyncio.sleep(1.0)
        await self._compare_visits(
            fetched, list(untested), await self._prober.probe(fetched.record.requested)
        )
        return True

    def _suspects(self, fetched: FetchedDocument) -> list[sessions.Link]:
        found = [(fetched.onward.url, True)] if fetched.onward else []
        found += ((link.url, link.kind in PAGES) for link in fetched.links if link.hint not in _UNFOLLOWED)
        scope = self._scope
        return [
            sessions.Link(scope.clean(url), is_page)
            for url, is_page in found
            if sessions.may_hold_a_value(url) and scope.is_site(url) and not self._frontier.get(url)
        ]

    def _less_known_values(self, place: Place, seen: list[Sighting], cookies: str) -> list[Sighting]:
        """Add the rules for values that need no second visit, and return the rest."""
        # A cookie that is set later may only record what the visitor has looked at.
        holders = self._first_cookies + (cookies if place.has_a_usual_name else "")
        holders += self._recent_cookies if place.never_names_a_page else ""
        if held := [one for one in seen if sessions.is_held(one.value, holders)]:
            self._scope.rules.add(sessions.held_by_a_cookie(place, held, place in self._held_by_cookies))
            self._held_by_cookies.add(place)
            self.values.note(place, held[0].value)
        seen = [one for one in seen if not sessions.is_held(one.value, holders)]
        if carried := [one for one in seen if self.values.is_latest(place, one.value)]:
            self._scope.rules.add(sessions.carried_on(place, carried))
        return [one for one in seen if not self.values.is_latest(place, one.value)]

    def _is_due(self, place: Place, seen: list[Sighting], fetched: FetchedDocument) -> bool:
        """A place may hold ids in one part of a site and a session in another, so it may be tested again."""
        adds_it = fetched.onward and seen[0].rest.url == fetched.record.url
        if not adds_it and not sessions.is_worth_a_second_visit(place, seen):
            return False
        if place not in self._tested or sessions.has_outlived(seen[0].value, self._tested[place]):
            return True
        may_be_tested = self._retests < _MOST_RETESTS and not fetched.was_tested
        return may_be_tested and self.values.is_worth_another_test(place, seen)

    async def _compare_visits(
        self, first: FetchedDocument, places: list[Place], second: FetchedDocument
    ) -> None:
        links = self._labelled_links(first), self._labelled_links(second)
        for place in reversed(places):  # the page itself waits for the first
            before, after = self.values.without_lasting_values(place, *links)
            seen = sessions.sightings(before).get(place, [])
            rule = sessions.changed(place, seen, after) if seen else None
            pair = rule and sessions.links_to_compare(place, before, after)
            if rule and (not pair or await self._give_the_same(pair)):
                self._scope.rules.add(rule)
                self.values.note(place, seen[0].value)

    def _labelled_links(self, fetched: FetchedDocument) -> list[sessions.Link]:
        """A link to a page that is chosen at random changes its words together with its address."""
        clean, page = self._scope.clean, fetched.served
        if fetched.onward:
            return [sessions.Link(clean(fetched.onward.url), True)]
        references = page.references if page and page.media_type in media.PAGES else ()
        return [
            sessions.Link(clean(r.url), r.kind in PAGES, "" if r.written in r.label.text else r.label.text)
            for r in references
            if r.url and self._scope.is_site(r.url)
        ]

    # Its exceptions.

    async def _compare(self, fetched: FetchedDocument) -> bool:
        """Hold back a page with a link that a rule may wrongly merge, until two values are compared."""
        scope = self._scope
        if not scope.rules.has_learnt or fetched.record.kind not in PAGES:
            return False
        links, files = self._own_links(fetched, PAGES), self._own_links(fetched, ASSETS)
        doubtful = partial(
            self.values.doubtful, fetched.record, cookies=self._first_cookies + self._recent_cookies
        )
        found = [one for one in doubtful(links) if not scope.refuses(one.url, Kind.LINK)]
        found += (
            one for one in doubtful(files) if one.may_be_an_id and not scope.refuses(one.url, Kind.ASSET)
        )
        if not found:
            return False
        if fetched.linked_again is None:
            self._note_second_visit(
                fetched, links + files, await self._prober.probe(fetched.record.requested)
            )
            return True
        if not (due := next(self.values.comparisons(found, links, fetched.linked_again), None)):
            return False
        pair = tuple(sessions.Link(url, due.link.url in links) for url in (due.link.url, due.other))
        if exception := self.values.conclude(due, await self._give_the_same(pair)):
            self._scope.rules.add(exception)
        return True

    def _own_links(self, fetched: FetchedDocument, kinds: frozenset[Kind]) -> list[Url]:
        scope = self._scope
        linked = (one.url for one in fetched.links if one.kind in kinds and one.hint not in _UNFOLLOWED)
        own = (url for url in linked if scope.is_site(url) and not scope.rules.is_ignored_by_software(url))
        return [scope.without_dropped(url) for url in own]

    def _note_second_visit(self, first: FetchedDocument, links: list[Url], second: FetchedDocument) -> None:
        """A visit that gets an error, or another page, shows no value to have changed."""
        again, addresses = second.addresses, set(map(self._scope.clean, links))
        is_the_same = len(addresses.intersection(map(self._scope.clean, again))) > len(addresses) / 2
        first.linked_again = again if is_the_same else links

    async def _give_the_same(self, pair: tuple[sessions.Link, ...]) -> bool | None:
        """Find whether two links give the same, which is None if neither gives anything."""
        kind = Kind.LINK if pair[0].is_page else Kind.ASSET
        values, onward = sessions.differing_values(pair[0].url, pair[1].url), set[Url | None]()

        async def ask(url: Url) -> set[Part | str]:
            answer = await self._prober.probe(url)
            if answer.onward and self._scope.clean(answer.onward.url) == self._scope.clean(url):
                values.update(sessions.differing_values(url, answer.onward.url))
                answer = await self._prober.probe(answer.onward.url)
            onward.add(answer.onward and self._scope.clean(answer.onward.url))
            return _content_parts(answer, values)

        if any(self._scope.refuses(link.url, kind) for link in pair):
            return None
        first, second = await ask(pair[0].url), await ask(pair[1].url)
        again = first if first == second else await ask(pair[0].url)
        if not (first or second or again) and len(onward) == 1:
            return None
        return bool(first & again) and first & again <= second


def _content_parts(answer: FetchedDocument, values: set[str]) -> set[Part | str]:
    """Return what a reader gets from an answer, less some values. An error or a redirect gives nothing."""
    if answer.page and not answer.onward:
        texts = (text for text, _ in Fingerprint(answer.page).exact_parts.values())
        echo = re.compile("|".join(map(re.escape, sorted(values, reverse=True))))
        return {part_of(echo.sub("", text)) for text in texts}
    return {answer.body.sha256} if answer.body and not answer.onward else set()
