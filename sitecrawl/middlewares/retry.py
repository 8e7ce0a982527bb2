"""Retries that back off. Scrapy's own go again at once."""

from dataclasses import replace

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl.download import backoff
from sitecrawl.download.partial import InterruptedWithProgress
from sitecrawl.evidence.shapes import FailingShapes
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import SkipReason, UrlSkipped, reason_for_status
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component


class RetryMiddleware(Component):
    """Sends a GET again after a fault that may pass, with a longer pause each time.

    A shape of address that has only ever failed gets no retries.
    """

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("RETRY_ENABLED"):
            raise NotConfigured
        super().__init__(crawler)
        self._failing = FailingShapes()

    def process_request(self, request: Request) -> None:
        options = replace(translate.options(request), expected_to_fail=self._failing.is_suspect)
        request.meta[translate.OPTIONS] = options

    def process_response(self, request: Request, response: Response) -> Request | Response:
        if response.status >= 400:
            return self._again(request, reason_for_status(response.status)) or response
        if translate.options(request).kind is not Kind.ROBOTS:
            self._failing.worked(request.url)
        return response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, UrlSkipped) and not exception.whole_host:
            return self._again(request, exception.reason, isinstance(exception, InterruptedWithProgress))
        return None

    def _again(self, request: Request, reason: SkipReason, made_progress: bool = False) -> Request | None:
        """Return the request to send after a fault, or None to give up."""
        options = translate.options(request)
        # A download that gets further each time is not failing, however often it breaks.
        tries = max(1, options.tries) if made_progress else options.tries + 1
        pause = self._pause(request, reason, tries, made_progress)

        stats = self.crawler.stats
        if pause is None or request.method != "GET" or request.meta.get("dont_retry"):
            if options.tries and reason in backoff.TRANSIENT:
                stats.inc_value("retry/max_reached")
            return None
        stats.inc_value("retry/count")
        stats.inc_value(f"retry/reason_count/{reason.code}")

        again = request.copy()
        again.meta[translate.OPTIONS] = replace(options, tries=tries, pause=pause)
        again.meta["retry_times"] = tries
        return again

    def _pause(self, request: Request, reason: SkipReason, tries: int, made_progress: bool) -> float | None:
        """Note a failed try. Return the seconds to wait before the next, or None if there is to be none."""
        retries = request.meta.get("max_retry_times", self.crawler.settings.getint("RETRY_TIMES"))
        pause = backoff.retry_pause(reason, tries, retries, self.scope.is_site(request.url))
        if reason not in backoff.OF_ONE_URL or made_progress:
            return pause

        self._failing.failed(request.url, is_first_try=tries == 1, is_last_try=pause is None)
        return None if self._failing.is_hopeless(request.url) else pause
