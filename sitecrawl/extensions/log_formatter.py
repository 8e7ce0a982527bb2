"""Log lines about responses and items: one short line each, and only at DEBUG."""

import logging
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.logformatter import LogFormatter, LogFormatterResult

from sitecrawl.model.formatting import printable


class ItemLogFormatter(LogFormatter):
    """Names an item by its URL, where Scrapy would log all its fields.

    Scrapy filters by level only after a record is made, which costs. So lines that nobody will see are None.
    """

    _debug = True

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        formatter = cls()
        formatter._debug = crawler.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)
        return formatter

    def crawled(self, request: Request, response: Any, spider: Spider) -> Any:
        return super().crawled(request, response, spider) if self._debug else None

    def scraped(self, item: Any, response: Any, spider: Spider) -> Any:
        return self._line("Emitted %(url)s", item)

    def dropped(self, item: Any, exception: BaseException, response: Any, spider: Spider) -> Any:
        return self._line("Dropped %(url)s: %(reason)s", item, reason=printable(str(exception)))

    def _line(self, text: str, item: Any, **more: str) -> LogFormatterResult | None:
        if not self._debug:
            return None
        url = printable(str(item.get("url"))) if isinstance(item, dict) else type(item).__name__
        return {"level": logging.DEBUG, "msg": text, "args": {"url": url, **more}}
