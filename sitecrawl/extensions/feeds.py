"""Scrapy's feeds, made to fail aloud, to show rows as they come, and to spare an old file."""

import os
import shutil
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedSlot, FileFeedStorage, StdoutFeedStorage

from sitecrawl.compat import HookedFeedExporter
from sitecrawl.model.errors import CrawlError, UsageError, is_a_closed_pipe, writing
from sitecrawl.model.outcome import CrawlStop
from sitecrawl.spiders.base import running
from sitecrawl.storage import disk


class StandardOutput(StdoutFeedStorage):
    """Scrapy warns that standard output cannot be overwritten, but `-O -:jsonlines` is a fair request."""

    def __init__(self, uri: str, *, feed_options: dict[str, Any] | None = None) -> None:
        if not sys.stdout:
            raise UsageError("standard output is closed: name a file for the output")
        super().__init__(uri)


class ReplacingFeedStorage(FileFeedStorage):
    """Writes a feed to FILE.part, which takes the place of the old FILE only when it is whole."""

    def __init__(self, uri: str, *, feed_options: dict[str, Any] | None = None) -> None:
        super().__init__(uri, feed_options=feed_options)
        self._target = Path(self.path).resolve()
        self._part = self._target.with_name(self._target.name + ".part")
        self._file: IO[bytes] | None = None

    def open(self, spider: Spider) -> IO[bytes]:
        # A device, a pipe or a new file has nothing to lose, and shows its rows as they come.
        has_rows = self._target.is_file() and self._target.stat().st_size
        if self.write_mode != "wb" or not has_rows:
            return super().open(spider)
        if not os.access(self._target, os.W_OK) or not disk.may_create_in(self._target.parent):
            return super().open(spider)

        self._part.unlink(missing_ok=True)  # a kill leaves one
        self._file = self._part.open("xb")
        with suppress(OSError):  # FAT has no modes
            shutil.copymode(self._target, self._part)
        return self._file

    def store(self, file: IO[bytes]) -> None:
        """Leave a part open for `replace`, as Scrapy would log a disk's error here with a traceback."""
        if not self._file:
            super().store(file)

    def replace(self) -> None:
        """Close the feed, and put it in place."""
        if self._file:
            self._file.close()
            with self._part.open("r+b") as file:
                os.fsync(file.fileno())
            disk.replace(str(self._part), str(self._target))

    def keep_apart(self) -> str | None:
        """Close a feed that is not whole, and leave it beside the old one. Return where its rows are."""
        if not self._file:
            return None
        self._file.close()
        self._file = None
        return f"{self._target} was left as it was. The rows of this unfinished run are in {self._part}"

    def discard(self) -> None:
        """Delete the part, unless it was put in place or kept apart."""
        if self._file:
            with suppress(OSError):  # a full disk
                self._file.close()
            with suppress(OSError):
                self._part.unlink(missing_ok=True)


class StrictFeedExporter(HookedFeedExporter):
    """Fails the run if a feed cannot be written, and keeps an old feed if the run fails or is cut off."""

    def __init__(self, crawler: Crawler) -> None:
        try:
            super().__init__(crawler)
        except NotConfigured:
            if crawler.settings["FEEDS"]:
                raise UsageError("the output's format or storage is not one that Scrapy knows") from None
            raise
        self._spider = running(crawler)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            with writing(", ".join(slot.uri for slot in self.slots)):
                super().item_scraped(item, spider)
                for slot in self.slots:
                    if slot.file and "postprocessing" not in slot.feed_options:
                        slot.file.flush()
        except Exception as error:
            self._failed(error)

    async def close_feed(self, slot: FeedSlot, close: Callable[[], Awaitable[None]]) -> None:
        # A feed's file is opened by its first item, or else by `close`, which would empty an old one.
        course = self._spider.crawl.course
        if not course.has_start or course.failed:
            slot.store_empty = False

        storage = slot.storage
        try:
            with writing(slot.uri):
                await close()
                if any(name.startswith("feedexport/failed_count") for name in self.crawler.stats.get_stats()):
                    raise CrawlError(f"cannot store {slot.uri}")
                if isinstance(storage, ReplacingFeedStorage):
                    self._settle(storage)
        except CrawlError as error:
            self._failed(error)
        finally:
            if isinstance(storage, ReplacingFeedStorage):
                storage.discard()

    def _settle(self, storage: ReplacingFeedStorage) -> None:
        """Put a whole feed in the old one's place. Keep that of a run that was cut off beside it."""
        course = self._spider.crawl.course
        is_cut_off = course.stop is not None and bool(course.stop.exit_code)
        if not is_cut_off:
            storage.replace()
        elif not course.failed:
            note = storage.keep_apart()
            if note:
                self._spider.last_notes.append(note)

    def _failed(self, error: Exception) -> None:
        if is_a_closed_pipe(error.__cause__):
            self._spider.halt(CrawlStop("nothing reads the output any more"))
        else:
            self._spider.crash(error, "an item could not be exported")
