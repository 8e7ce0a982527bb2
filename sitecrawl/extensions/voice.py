"""Lines for the user, whatever the log level: on standard error, and in the log file if there is one."""

import logging
import sys

from scrapy.settings import BaseSettings
from scrapy.utils.log import get_scrapy_root_handler

from sitecrawl.report import summary
from sitecrawl.words import printable

# Which front the user came through, and so how to spell an argument: scrapy, sitecrawl or python.
FRONT = "_SITECRAWL_FRONT"


class Voice:
    def __init__(self, settings: BaseSettings, spider: str = "") -> None:
        self._front, self._spider = settings.get(FRONT, "scrapy"), spider
        self._logs = bool(settings["LOG_FILE"])
        self.aloud = self._front != "python"

    def spelt(self, line: str) -> str:
        return summary.spelt(printable(line), self._front, self._spider)

    def say(self, line: str) -> None:
        if self.aloud:
            print(self.spelt(line), file=sys.stderr, flush=True)
        self.log(line)

    def log(self, line: str) -> None:
        if self._logs and (handler := get_scrapy_root_handler()):
            handler.handle(
                logging.LogRecord("sitecrawl", logging.INFO, "", 0, "%s", (self.spelt(line),), None)
            )
