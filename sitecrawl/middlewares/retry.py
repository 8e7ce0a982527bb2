"""Retries that back off. Scrapy's own go again at once."""

from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl.crawling.skips import SkipReason, UrlSkipped, reason_for_status
from sitecrawl.download import backoff, translate
from sitecrawl.spiders.base import Component


class RetryMiddleware(Component):
    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("RETRY_ENABLED"):
            raise NotConfigured
        super().__init__(crawler)

    def process_response(self, request: Request, response: Response) -> Request | Response:
        return (
            response.status >= 400 and self._again(request, reason_for_status(response.status))
        ) or response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, UrlSkipped) and not exception.whole_host:
            return self._again(request, exception.reason)
        return None

    def _again(self, request: Request, reason: SkipReason) -> Request | None:
        options, on_site = translate.options(request), self.spider.walk.scope.is_site(request.url)
        pause = backoff.backoff(
            reason, options.tries + 1, self.crawler.settings.getint("RETRY_TIMES"), on_site
        )
        if pause is None or request.method != "GET":
            return None
        self.crawler.stats.inc_value(f"retry/{reason.name.lower()}")
        again = request.copy()
        again.meta[translate.ORDER] = replace(options, tries=options.tries + 1, pause=pause)
        return again
