"""Retries that back off. Scrapy's own go again at once."""

from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl import translate
from sitecrawl.net import pace
from sitecrawl.reasons import Refusal, Why, why_for_status
from sitecrawl.spiders.base import Component


class RetryMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("RETRY_ENABLED"):
            raise NotConfigured
        super().__init__(crawler)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        return (response.status >= 400 and self._again(request, why_for_status(response.status))) or response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, Refusal) and not exception.whole_host:
            return self._again(request, exception.why)
        return None

    def _again(self, request: Request, why: Why) -> Request | None:
        order, patient = translate.order(request), self.spider.walk.scope.is_site(request.url)
        pause = pace.backoff(why, order.tries + 1, self.crawler.settings.getint("RETRY_TIMES"), patient)
        if pause is None or request.method != "GET":
            return None
        self.crawler.stats.inc_value(f"retry/{why.name.lower()}")
        again = request.copy()
        again.meta[translate.ORDER] = replace(order, tries=order.tries + 1, pause=pause)
        return again
