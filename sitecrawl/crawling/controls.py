"""Requests that are made only to judge other answers by: a made-up address, and a second visit to a page."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from sitecrawl.crawling import outlinks
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import sessions, stand_ins
from sitecrawl.evidence.fingerprint import Fingerprint, Part, part_of
from sitecrawl.evidence.sessions import Place, Sightings
from sitecrawl.model import media, urls
from sitecrawl.model.aliases import AliasRule
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, UrlRecord
from sitecrawl.model.urls import Url

Listener = Callable[[FetchedDocument], None]
_MOST_CONTROLS = 20
_RECENT_COOKIES = 4000  # characters
_UNFOLLOWED = (Hint.PLUMBING, Hint.ACTION)


class Controls:
    """Asks for each control once, and holds back the pages that cannot be judged without it."""

    def __init__(self, scope: Scope, frontier: Frontier, go_on: Listener) -> None:
        """`go_on` gets each page that was held back, once its control has answered."""
        self._scope, self._frontier, self._go_on = scope, frontier, go_on
        self._listeners: defaultdict[Url, list[Listener]] = defaultdict(list)
        self._made_up: dict[Url, stand_ins.PageWords | None] = {}
        self._tested: dict[Place, str] = {}  # with the value that it had
        self._testing: dict[Place, list[FetchedDocument]] = {}  # with the pages that wait for it
        self._retests = 0
        self._first_cookies = self._recent_cookies = ""
        self._held_by_cookies: set[Place] = set()
        self._comparing: dict[str, list[FetchedDocument]] = {}  # by path: the pages that wait
        self._session = sessions.SessionValues(scope.clean)
        self._error_pages: dict[Url, Url] = {}  # where each made-up address redirects to
        self.pauses: dict[Url, float] = {}  # before a second visit, so that a time stamp has moved on

    def answered(self, control: FetchedDocument) -> None:
        if control.record.kind is Kind.MADE_UP:
            self._made_up[control.record.url] = stand_ins.PageWords.of(control.page) if control.page else None
            if onward := control.response and outlinks.of_redirect(control.record.url, control.response):
                self._error_pages[control.record.url] = onward.url
        for listener in self._listeners.pop(control.record.url, ()):
            listener(control)

    def note_cookie(self, value: str, from_robots: bool) -> None:
        """Note a cookie that the site has set. A session may begin with any answer, even with robots.txt."""
        self._recent_cookies = f"{self._recent_cookies[-_RECENT_COOKIES:]}={value};"
        if from_robots:
            self._first_cookies += f"={value};"

    def visit_again(self, page: UrlRecord, listener: Listener, kind: Kind = Kind.REVISIT) -> Url:
        again = UrlRecord(Url(f"{page.url}#{kind}"), kind, page.depth, spelling=page.spelling)
        self._listeners[again.url].append(listener)
        self._request(again)
        return again.url

    def _request(self, control: UrlRecord) -> None:
        if not (record := self._frontier.offer(control, exempt=True)).pending:
            self._frontier.requeue(record)  # it has answered before, perhaps in an earlier run of this pass

    def waits_for_made_up(self, fetched: FetchedDocument) -> bool:
        """Hold back a page that says "not found". Raise if a made-up address gives the same page."""
        record, page = fetched.record, fetched.page
        if record.kind is not Kind.LINK or not page:
            return False
        if fetched.says_not_found and record.hops:
            # Beside the page, a made-up address may only redirect to the page's proper title.
            top = stand_ins.made_up_like(Url(urls.origin(record.url) + "/"))
            if self._waits_for(top, fetched):
                return True
            if self._error_pages.get(top) == record.url:
                raise UrlSkipped(SkipReason.NOT_FOUND, "a made-up address redirects to it too")
        is_suspect = fetched.says_not_found and not stand_ins.is_named_not_found(page)
        if not is_suspect and fetched.stored and record.change == "changed":
            is_suspect = stand_ins.has_become_a_notice(page, fetched.stored.page)
        if not is_suspect:
            return False
        if self._waits_for(url := stand_ins.made_up_like(record.url), fetched):
            return True
        if (answer := self._made_up.get(url)) and stand_ins.PageWords.of(page).repeats(answer):
            raise UrlSkipped(SkipReason.NOT_FOUND, "it says so, as the site does for a made-up address")
        return False

    def _waits_for(self, made_up: Url, fetched: FetchedDocument) -> bool:
        """Hold back a page until a made-up address has answered, unless it has or may not be asked for."""
        if made_up in self._made_up:
            return False
        if made_up not in self._listeners:
            if len(self._made_up) + len(self._listeners) >= _MOST_CONTROLS or self._scope.barred(made_up):
                return False
            self._request(UrlRecord(made_up, Kind.MADE_UP, 0))
        self._listeners[made_up].append(lambda _: self._go_on(fetched))
        return True

    def waits_for_second_visit(self, fetched: FetchedDocument, at_start: bool) -> bool:
        """Hold back an answer whose links may hold a session id or a time stamp, until that is known."""
        if fetched.record.kind not in PAGES or not fetched.response:
            return False
        cookies = fetched.response.headers.get("set-cookie", "")
        if at_start:
            self._first_cookies += cookies
        untested: Sightings = {}
        for place, seen in sessions.sightings(self._suspects(fetched)).items():
            # A cookie that is set later may only record what the visitor has looked at.
            holders = self._first_cookies + (cookies if place.has_a_usual_name else "")
            holders += self._recent_cookies if place.never_names_a_page else ""
            if place in self._testing:
                self._testing[place].append(fetched)
                return True
            is_tested = place in self._tested and not sessions.has_outlived(
                seen[0].value, self._tested[place]
            )
            if rule := sessions.held_by_a_cookie(place, seen, holders, place in self._held_by_cookies):
                self._scope.rules.add(rule)
                self._held_by_cookies.add(place)
                self._session.note(place, seen[0].value)
            elif not is_tested and sessions.is_worth_a_second_visit(place, seen):
                untested[place] = seen
        if not untested or len(self._tested.keys() - untested) >= _MOST_CONTROLS:
            return False
        control = self.visit_again(fetched.record, partial(self._compare_visits, fetched, list(untested)))
        for place, seen in untested.items():
            self._tested[place], self._testing[place] = seen[0].value, []
        if any(sessions.is_now(one.value) for seen in untested.values() for one in seen):
            self.pauses[control] = 1.0
        self._testing[next(iter(untested))].append(fetched)
        return True

    def waits_for_comparison(self, fetched: FetchedDocument) -> bool:
        """Hold back a page with a link that a rule may wrongly merge, until two values are compared."""
        scope, rules = self._scope, self._scope.rules
        if not rules.has_learnt or fetched.record.kind not in PAGES:
            return False
        linked = (one.url for one in fetched.links if one.kind is Kind.LINK and one.hint not in _UNFOLLOWED)
        own = (url for url in linked if scope.is_site(url) and not rules.is_ignored_by_software(url))
        links = [scope.without_dropped(url) for url in own]
        cookies = self._first_cookies + self._recent_cookies
        doubtful = self._session.doubtful(fetched.record, links, cookies)
        if not (doubtful := [one for one in doubtful if not scope.refuses(one.url, Kind.LINK)]):
            return False
        if fetched.linked_again is None:
            self.visit_again(fetched.record, partial(self._note_second_visit, fetched, links))
            return True
        if not (due := next(self._session.comparisons(doubtful, links, fetched.linked_again), None)):
            return False
        self._comparing.setdefault(due.link.path, []).append(fetched)
        if len(self._comparing[due.link.path]) == 1:
            pair = sessions.Link(due.link.url, True), sessions.Link(due.other, True)
            self._compare_answers(pair, partial(self._conclude_comparison, due))
        return True

    def _note_second_visit(self, first: FetchedDocument, links: list[Url], second: FetchedDocument) -> None:
        """A visit that fails shows no value to have changed."""
        first.linked_again = " ".join([url for url, _ in second.page.targets] if second.page else links)
        self._go_on(first)

    def _conclude_comparison(self, compared: sessions.Comparison, are_the_same: bool | None) -> None:
        if exception := self._session.conclude(compared, are_the_same):
            self._scope.rules.add(exception)
        for fetched in self._comparing.pop(compared.link.path):
            self._go_on(fetched)

    def _suspects(self, fetched: FetchedDocument) -> list[sessions.Link]:
        found = [(fetched.onward.url, True)] if fetched.onward else []
        found += ((link.url, link.kind in PAGES) for link in fetched.links if link.hint not in _UNFOLLOWED)
        scope = self._scope
        return [
            sessions.Link(scope.clean(url), is_page)
            for url, is_page in found
            if sessions.may_hold_a_value(url) and scope.is_site(url) and not self._frontier.get(url)
        ]

    def _compare_visits(self, first: FetchedDocument, places: list[Place], second: FetchedDocument) -> None:
        before, after = self._labelled_links(first), self._labelled_links(second)
        for place in reversed(places):  # the page itself waits for the first
            seen = sessions.sightings(before).get(place)
            rule = sessions.changed(place, seen, after) if seen else None
            if rule and (pair := sessions.links_to_compare(place, before, after)):
                self._compare_answers(pair, partial(self._settle, place, rule))
            else:
                self._settle(place, rule)

    def _compare_answers(
        self, pair: tuple[sessions.Link, ...], conclude: Callable[[bool | None], None]
    ) -> None:
        """Find whether two links give the same, which is None if neither gives anything.

        Where they differ, the first is asked again, for what varies anyway.
        """
        kind, answers = Kind.LINK if pair[0].is_page else Kind.ASSET, list[set[Part | str]]()
        values, onward = sessions.differing_values(pair[0].url, pair[1].url), set[Url | None]()

        def note(answer: FetchedDocument) -> None:
            answers.append(_content_parts(answer, values))
            onward.add(answer.onward and self._scope.clean(answer.onward.url))
            if len(answers) == 1 or (len(answers) == 2 and answers[0] != answers[1]):
                self.visit_again(UrlRecord(pair[len(answers) % 2].url, kind, 0), note)
            elif not any(answers) and len(onward) == 1:
                conclude(None)
            else:
                lasting = answers[0] & answers[-1]
                conclude(bool(lasting) and lasting <= answers[1])

        if any(self._scope.refuses(link.url, kind) for link in pair):
            conclude(None)
        else:
            self.visit_again(UrlRecord(pair[0].url, kind, 0), note)

    def _settle(self, place: Place, rule: AliasRule | None, holds: bool | None = True) -> None:
        if rule and holds:
            self._scope.rules.add(rule)
            self._session.note(place, self._tested[place])
            # The rule may hold only at some paths, so a value at any other is tested again.
            if self._retests < _MOST_CONTROLS and not sessions.is_now(self._tested[place]):
                self._retests += 1
                del self._tested[place]
        for fetched in self._testing.pop(place):
            self._go_on(fetched)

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


def _content_parts(answer: FetchedDocument, values: set[str]) -> set[Part | str]:
    """Return what a reader gets from an answer, less some values. An error or a redirect gives nothing."""
    if answer.page and not answer.onward:
        texts = (text for text, _ in Fingerprint(answer.page).exact_parts.values())
        echo = re.compile("|".join(map(re.escape, sorted(values, reverse=True))))
        return {part_of(echo.sub("", text)) for text in texts}
    return {answer.body.sha256} if answer.body and not answer.onward else set()
