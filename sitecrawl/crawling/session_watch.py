"""The requests that tell a session id from a page's id, and that replace a session which has expired.

`evidence/sessions.py` draws the conclusions. An answer is held back until those that it needs are drawn.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

from sitecrawl.crawling.controls import Controls, Listener
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import sessions
from sitecrawl.evidence.fingerprint import Fingerprint, Part, part_of
from sitecrawl.evidence.sessions import IgnoredValue, Place, Sighting, Sightings
from sitecrawl.model import media
from sitecrawl.model.aliases import AliasRule
from sitecrawl.model.kinds import ASSETS, PAGES, SPECULATIVE, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, UrlRecord
from sitecrawl.model.urls import Url

_MOST_PLACES = _MOST_RETESTS = 20
_RECENT_COOKIES = 4000  # characters
_MOST_RENEWALS = 5  # for one URL
_UNFOLLOWED = (Hint.PLUMBING, Hint.ACTION)


class SessionWatch:
    """Learns one crawl's rules for session ids and time stamps, and their exceptions."""

    def __init__(self, scope: Scope, frontier: Frontier, controls: Controls, go_on: Listener) -> None:
        """`go_on` gets each answer that was held back."""
        self._scope, self._frontier, self._controls, self._go_on = scope, frontier, controls, go_on
        self._values = sessions.SessionValues(scope.clean)
        self._first_cookies = self._recent_cookies = ""
        self._held_by_cookies: set[Place] = set()
        self._tested: dict[Place, str] = {}  # with the value that it had
        self._retests = 0
        self._testing: dict[Place, list[FetchedDocument]] = {}  # with the pages that wait for it
        self._comparing: dict[str, list[FetchedDocument]] = {}  # by path: the pages that wait
        self._passes_on: dict[
            Place, bool
        ] = {}  # whether a page's links have the value that it was asked with
        self._refusals: dict[Url, list[int]] = {}  # the texts that came, of each URL that is asked for again
        self._texts = Counter[int]()  # how many URLs have had each of those
        self._notices: set[int] = set()  # those that a new session has put an end to
        self._replaced: set[str] = set()  # the values of old sessions
        self.pauses: dict[Url, float] = {}  # before a second visit, so that a time stamp has moved on

    def note_cookie(self, value: str, from_robots: bool) -> None:
        """Note a cookie that the site has set. A session may begin with any answer, even with robots.txt."""
        self._recent_cookies = f"{self._recent_cookies[-_RECENT_COOKIES:]}={value};"
        if from_robots:
            self._first_cookies += f"={value};"

    # Learning a rule.

    def waits_for_second_visit(self, fetched: FetchedDocument, at_start: bool) -> bool:
        """Hold back an answer whose links may hold a session id or a time stamp, until that is known."""
        if fetched.record.kind not in PAGES or not fetched.response:
            return False
        cookies = fetched.response.headers.get("set-cookie", "")
        if at_start:
            self._first_cookies += cookies
        untested: Sightings = {}
        for place, seen in sessions.sightings(self._suspects(fetched)).items():
            if place in self._testing:
                self._testing[place].append(fetched)
                return True
            unknown = self._less_known_values(place, seen, cookies)
            if unknown and self._is_due(place, unknown, fetched):
                untested[place] = unknown
        if not untested or len(self._tested.keys() - untested) >= _MOST_PLACES:
            return False
        listener = partial(self._compare_visits, fetched, list(untested))
        control = self._controls.visit_again(fetched.record, listener)
        fetched.was_tested = True
        for place, seen in untested.items():
            self._retests += place in self._tested and not sessions.is_now(seen[0].value)
            self._tested[place], self._testing[place] = seen[0].value, []
        if any(sessions.is_now(one.value) for seen in untested.values() for one in seen):
            self.pauses[control] = 1.0
        self._testing[next(iter(untested))].append(fetched)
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
            self._values.note(place, held[0].value)
        seen = [one for one in seen if not sessions.is_held(one.value, holders)]
        if carried := [one for one in seen if self._values.is_latest(place, one.value)]:
            self._scope.rules.add(sessions.carried_on(place, carried))
        return [one for one in seen if not self._values.is_latest(place, one.value)]

    def _is_due(self, place: Place, seen: list[Sighting], fetched: FetchedDocument) -> bool:
        """A place may hold ids in one part of a site and a session in another, so it may be tested again."""
        adds_it = fetched.onward and seen[0].rest.url == fetched.record.url
        if not adds_it and not sessions.is_worth_a_second_visit(place, seen):
            return False
        if place not in self._tested or sessions.has_outlived(seen[0].value, self._tested[place]):
            return True
        may_be_tested = self._retests < _MOST_RETESTS and not fetched.was_tested
        return may_be_tested and self._values.is_worth_another_test(place, seen)

    def _compare_visits(self, first: FetchedDocument, places: list[Place], second: FetchedDocument) -> None:
        links = self._labelled_links(first), self._labelled_links(second)
        for place in reversed(places):  # the page itself waits for the first
            before, after = self._values.less_lasting(place, *links)
            seen = sessions.sightings(before).get(place, [])
            rule = sessions.changed(place, seen, after) if seen else None
            settle = partial(self._settle, place, rule, seen)
            if rule and (pair := sessions.links_to_compare(place, before, after)):
                self._compare_answers(pair, settle)
            else:
                settle(True)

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

    def _settle(self, place: Place, rule: AliasRule | None, seen: list[Sighting], holds: bool | None) -> None:
        if rule and holds:
            self._scope.rules.add(rule)
            self._values.note(place, seen[0].value)
        for fetched in self._testing.pop(place):
            self._go_on(fetched)

    # Its exceptions.

    def waits_for_comparison(self, fetched: FetchedDocument) -> bool:
        """Hold back a page with a link that a rule may wrongly merge, until two values are compared."""
        scope = self._scope
        if not scope.rules.has_learnt or fetched.record.kind not in PAGES:
            return False
        links, files = self._own_links(fetched, PAGES), self._own_links(fetched, ASSETS)
        doubtful = partial(
            self._values.doubtful, fetched.record, cookies=self._first_cookies + self._recent_cookies
        )
        found = [one for one in doubtful(links) if not scope.refuses(one.url, Kind.LINK)]
        found += (
            one for one in doubtful(files) if one.may_be_an_id and not scope.refuses(one.url, Kind.ASSET)
        )
        if not found:
            return False
        if fetched.linked_again is None:
            self._controls.visit_again(
                fetched.record, partial(self._note_second_visit, fetched, links + files)
            )
            return True
        if not (due := next(self._values.comparisons(found, links, fetched.linked_again), None)):
            return False
        self._comparing.setdefault(due.link.path, []).append(fetched)
        if len(self._comparing[due.link.path]) == 1:
            pair = tuple(sessions.Link(url, due.link.url in links) for url in (due.link.url, due.other))
            self._compare_answers(pair, partial(self._conclude_comparison, due))
        return True

    def _own_links(self, fetched: FetchedDocument, kinds: frozenset[Kind]) -> list[Url]:
        scope = self._scope
        linked = (one.url for one in fetched.links if one.kind in kinds and one.hint not in _UNFOLLOWED)
        own = (url for url in linked if scope.is_site(url) and not scope.rules.is_ignored_by_software(url))
        return [scope.without_dropped(url) for url in own]

    def _note_second_visit(self, first: FetchedDocument, links: list[Url], second: FetchedDocument) -> None:
        """A visit that gets an error, or another page, shows no value to have changed."""
        again, addresses = _addresses_in(second), set(map(self._scope.clean, links))
        is_the_same = len(addresses.intersection(map(self._scope.clean, again))) > len(addresses) / 2
        first.linked_again = " ".join(again if is_the_same else links)
        self._go_on(first)

    def _conclude_comparison(self, compared: sessions.Comparison, are_the_same: bool | None) -> None:
        if exception := self._values.conclude(compared, are_the_same):
            self._scope.rules.add(exception)
        for fetched in self._comparing.pop(compared.link.path):
            self._go_on(fetched)

    def _compare_answers(
        self, pair: tuple[sessions.Link, ...], conclude: Callable[[bool | None], None]
    ) -> None:
        """Find whether two links give the same, which is None if neither gives anything.

        Where they differ, the first is asked again, for what varies anyway.
        """
        kind, answers = Kind.LINK if pair[0].is_page else Kind.ASSET, list[set[Part | str]]()
        values, onward = sessions.differing_values(pair[0].url, pair[1].url), set[Url | None]()

        def ask(url: Url, is_redirected: bool = False) -> None:
            self._controls.visit_again(UrlRecord(url, kind, 0), partial(note, url, is_redirected))

        def note(url: Url, is_redirected: bool, answer: FetchedDocument) -> None:
            target = answer.onward and self._scope.clean(answer.onward.url)
            if answer.onward and target == self._scope.clean(url) and not is_redirected:  # for a new session
                values.update(sessions.differing_values(url, answer.onward.url))
                ask(answer.onward.url, is_redirected=True)
                return
            answers.append(_content_parts(answer, values))
            onward.add(target)
            if len(answers) == 1 or (len(answers) == 2 and answers[0] != answers[1]):
                ask(pair[len(answers) % 2].url)
            elif not any(answers) and len(onward) == 1:
                conclude(None)
            else:
                lasting = answers[0] & answers[-1]
                conclude(bool(lasting) and lasting <= answers[1])

        if any(self._scope.refuses(link.url, kind) for link in pair):
            conclude(None)
        else:
            ask(pair[0].url)

    # A session that has expired.

    def spelling(self, record: UrlRecord) -> str | None:
        """Return how to request a URL, whose session may have been replaced since it was queued."""
        sent = self._sent_with(record) if self._replaced else None
        return self._values.with_latest(sent) if sent and sent.value in self._replaced else record.spelling

    def _sent_with(self, record: UrlRecord) -> IgnoredValue | None:
        rules, cookies = self._scope.rules, self._first_cookies + self._recent_cookies
        if not record.spelling or not rules.has_learnt or rules.is_ignored_by_software(record.spelling):
            return None
        return self._values.sent_with(Url(record.spelling), cookies)

    def asks_again(self, fetched: FetchedDocument, front: Url) -> bool:
        """Request a URL again with a new session, if its answer may only say that the old one has expired.

        That is so if the answer does not pass on the session's value, on a site whose pages do. Raise if a
        known notice of expiry is all that ever comes.
        """
        record, sent = fetched.record, self._sent_with(fetched.record)
        earlier = self._refusals.pop(record.url, [])
        if not sent or record.kind in SPECULATIVE or not _may_be_a_refusal(fetched):
            return False
        if any(sent.value in url for url in _addresses_in(fetched)):
            self._passes_on[sent.place] = True
            self._notices.update(text for text in earlier if text and text != _text_of(fetched))
            return False
        renews_itself = fetched.onward and self._scope.clean(fetched.onward.url) == record.url
        if renews_itself or self._passes_on.get(sent.place) is False:
            return False
        if (text := _text_of(fetched)) and not earlier:
            self._texts[text] += 1
        may_be_a_notice = self._texts[text] > 1 or text in self._notices
        if earlier and not may_be_a_notice and self._own_links(fetched, PAGES):
            self._passes_on.setdefault(sent.place, False)
        if text in self._notices and len(earlier) >= _MOST_RENEWALS:
            raise UrlSkipped(SkipReason.NO_CONTENT, "its session expired each time")
        if len(earlier) >= (
            _MOST_RENEWALS if may_be_a_notice else 2 if self._passes_on.get(sent.place) else 1
        ):
            return False
        self._refusals[record.url] = [*earlier, text]
        fetched.discard()
        self._controls.visit_again(
            UrlRecord(front, Kind.LINK, record.depth), partial(self._renew, record, sent)
        )
        return True

    def _renew(self, record: UrlRecord, sent: IgnoredValue, front: FetchedDocument) -> None:
        if has_new_one := self._values.note_commonest(sent.place, _addresses_in(front)):
            self._replaced.add(sent.value)
        self._frontier.respell(record, self._values.with_latest(sent) if has_new_one else sent.rest)
        self._frontier.requeue(record)


def _text_of(answer: FetchedDocument) -> int:
    """Return a hash of a page's text, or 0 if there is none."""
    return hash(answer.page.text) if answer.page and answer.page.text else 0


def _may_be_a_refusal(fetched: FetchedDocument) -> bool:
    return bool(fetched.page or fetched.onward) or 400 <= (fetched.record.status or 0) < 500


def _addresses_in(answer: FetchedDocument) -> list[Url]:
    if answer.onward:
        return [answer.onward.url]
    return [url for url, _ in answer.page.targets] if answer.page else []


def _content_parts(answer: FetchedDocument, values: set[str]) -> set[Part | str]:
    """Return what a reader gets from an answer, less some values. An error or a redirect gives nothing."""
    if answer.page and not answer.onward:
        texts = (text for text, _ in Fingerprint(answer.page).exact_parts.values())
        echo = re.compile("|".join(map(re.escape, sorted(values, reverse=True))))
        return {part_of(echo.sub("", text)) for text in texts}
    return {answer.body.sha256} if answer.body and not answer.onward else set()
