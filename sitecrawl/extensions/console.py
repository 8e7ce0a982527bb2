"""Lines for the user, whatever the log level: on standard error, and in the log file if there is one."""

import logging
import sys

from scrapy.settings import BaseSettings
from scrapy.utils.log import get_scrapy_root_handler

from sitecrawl import hints
from sitecrawl.model.formatting import printable
from sitecrawl.options.fronts import COMMAND, FRONT


class Console:
    """Says a line to the user, with its hints spelt for the way in which sitecrawl was started."""

    def __init__(self, settings: BaseSettings, spider: str = "") -> None:
        self._front, self._job = settings.get(FRONT, "scrapy"), settings[COMMAND] or spider
        self._logs = bool(settings["LOG_FILE"])
        self.aloud = self._front != "python"

    def format_hints(self, line: str) -> str:
        return hints.format_hints(printable(line), self._front, self._job)

    def say(self, line: str) -> None:
        if self.aloud:
            print(self.format_hints(line), file=sys.stderr, flush=True)
        self.log(line)

    def log(self, line: str) -> None:
        if self._logs and (handler := get_scrapy_root_handler()):
            handler.handle(
                logging.LogRecord("sitecrawl", logging.INFO, "", 0, "%s", (self.format_hints(line),), None)
            )
