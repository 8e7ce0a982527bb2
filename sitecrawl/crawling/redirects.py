"""Following redirects, each hop as a URL of its own, and those of the start to where the site really is."""

from collections import Counter

from sitecrawl.crawling import outlinks
from sitecrawl.crawling.follower import Follower
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import limits
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.file_names import looks_like_a_file

_RESPELLINGS = 3  # redirects of a URL to another spelling of itself


class StartLeavesSite(Exception):
    """The start redirects to another site."""


class Redirects:
    """The part of a `Crawl` that follows redirects."""

    def __init__(self, start: Url, scope: Scope, frontier: Frontier, follower: Follower) -> None:
        self._scope, self._frontier, self._follower = scope, frontier, follower
        self.front = start  # or where it has redirected to so far
        self._laps = Counter[Url]()  # how often a redirect has led back to each

    def retrace(self) -> None:
        """Follow the start as an earlier run of this pass did."""
        for record in self._frontier.chain(self.front)[1:]:
            self._scope.follow_start(record.url)
            self.front = record.url

    def follow(self, record: UrlRecord, onward: outlinks.Onward, at_front: bool) -> Url | None:
        """Take one hop. Return the URL that it leads back to, if that is to be requested a second time."""
        if record.kind is Kind.MADE_UP or (record.kind is Kind.GUESS and not looks_like_a_file(onward.url)):
            raise UrlSkipped(SkipReason.NOT_FOUND, "it redirects to a page")
        if at_front and not self._scope.follow_start(onward.url):
            self._frontier.mark(record, State.QUEUED)
            raise StartLeavesSite(onward.url)
        way = self._follower.way_onward(record, onward)
        if way.url == record.url and way.spelling != record.spelling and self._laps[way.url] < _RESPELLINGS:
            self._laps[way.url] += 1
            record.spelling = way.spelling
            self._frontier.requeue(record)
            return None
        loops = any(further.url == record.url for further in self._frontier.chain(way.url))
        # Some sites send a browser round once to give it a cookie, so a loop gets a second lap.
        if loops and self._laps[way.url]:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirect loop")
        record.redirect, record.fragment = way.url, onward.fragment
        self._frontier.mark(record, State.REDIRECT)
        if loops:
            self._laps[way.url] += 1
            self._frontier.requeue(self._frontier.chain(way.url)[0])
        elif at_front and record.hops >= limits.HOPS:
            raise UrlSkipped(SkipReason.REDIRECT_LOOP, "redirects without end")
        self._frontier.offer(way, exempt=at_front)
        if at_front:
            self.front = way.url
        return way.url if loops else None
