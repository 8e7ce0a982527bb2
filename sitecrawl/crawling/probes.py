"""Probes: requests that are made only to judge another response by, such as a second visit to a page.

A probe has no record in the frontier, and nothing of it is saved or followed.
"""

from collections.abc import Awaitable, Callable

from sitecrawl.crawling import answers
from sitecrawl.crawling.course import Course, Stopped
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url

# Sends one request through the spider's middlewares. It raises `UrlSkipped` if no response comes.
Download = Callable[[str, Kind], Awaitable[HttpResponse]]


class Prober:
    """The one way in which a crawl asks for something that it does not keep."""

    def __init__(self, download: Download, course: Course, rules: answers.Rules) -> None:
        self._download = download
        self._course = course
        self._rules = rules

    async def probe(self, url: str, kind: Kind = Kind.REVISIT) -> FetchedDocument:
        """Request an address and read the answer, which has no response if the request failed.

        Raise `Stopped` if the run ends first.
        """
        if self._course.stop:
            raise Stopped

        answer = FetchedDocument(UrlRecord(Url(url), kind, 0))
        try:
            answer.response = await self._download(url, kind)
            answers.read(answer, self._rules)
        except UrlSkipped as skipped:
            if skipped.reason is SkipReason.NOT_YET:
                raise Stopped from None
            answer.record.reason = skipped.reason
        return answer
