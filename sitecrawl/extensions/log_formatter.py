"""Log lines about items: one short line each, and only at DEBUG."""

import logging
from typing import Any

from scrapy import Spider
from scrapy.logformatter import LogFormatter, LogFormatterResult

from sitecrawl.reports.formatting import printable


class ItemLogFormatter(LogFormatter):
    """Names an item by its URL. Scrapy would log all its fields."""

    def scraped(self, item: Any, response: Any, spider: Spider) -> LogFormatterResult:
        return {"level": logging.DEBUG, "msg": "Emitted %(url)s", "args": {"url": _url(item)}}

    def dropped(
        self, item: Any, exception: BaseException, response: Any, spider: Spider
    ) -> LogFormatterResult:
        arguments = {"url": _url(item), "reason": printable(str(exception))}
        return {"level": logging.DEBUG, "msg": "Dropped %(url)s: %(reason)s", "args": arguments}


def _url(item: Any) -> str:
    return printable(str(item.get("url"))) if isinstance(item, dict) else type(item).__name__
