"""Reading a body off the wire and decoding it, within the limits."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path
from time import monotonic

import aiohttp

from sitecrawl import limits
from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.download import decoding
from sitecrawl.download.body import Body, check_document
from sitecrawl.parsing import media
from sitecrawl.parsing.kinds import Kind
from sitecrawl.reports.formatting import format_size

_STREAMS = {"text/event-stream", "multipart/x-mixed-replace"}


class BodyReader:
    """Reads one response. What it wrote to disk is deleted unless the caller takes it."""

    def __init__(
        self, media_type: str, kind: Kind, max_size: int | None, timeout: float, spool: Path | None
    ) -> None:
        self._media_type, self._timeout, self._spool = media_type, timeout, spool
        self._truncates = kind is Kind.ROBOTS
        self._max_size = None if kind in (Kind.ROBOTS, Kind.SITEMAP) else max_size
        self._parsed = media_type in media.DOCUMENTS or kind in (Kind.ROBOTS, Kind.SITEMAP) or not spool
        self._bodies: list[Body] = []

    async def read(
        self, response: aiohttp.ClientResponse, opening: bytes, count: Callable[[int], None]
    ) -> Body:
        if self._media_type in _STREAMS:
            raise UrlSkipped(SkipReason.TOO_BIG, "it is a stream that never ends")
        if not self._truncates:
            self._check(response.content_length or 0)
        body, began, chunk = self._new_body(), monotonic(), opening or await response.content.readany()
        while chunk:
            body.write(chunk)
            count(len(chunk))
            if self._truncates and body.size > limits.ROBOTS_SIZE:
                break
            self._check(body.size)
            if response.content_length is None:
                self._check_stream(body.size, monotonic() - began)
            chunk = await response.content.readany()
        body.close()
        return body

    async def decode(self, raw: Body, names: Iterable[str], archive: bool) -> Body:
        """Undo the codings. With `archive`, the URL ends in .gz, so gzip may be what the file itself is."""
        body = raw
        for name in names:
            if (
                archive
                and "gzip" in name
                and not next(decoding.pieces(body, name), b"").startswith(decoding.GZIP_MAGIC)
            ):
                break
            source, body = body, self._new_body()
            for piece in decoding.pieces(source, name):
                body.write(piece)
                if self._truncates and body.size > limits.ROBOTS_SIZE:
                    break
                self._check(body.size)
                if body.size > max(limits.DOCUMENT_SIZE, limits.EXPANSION * raw.size):
                    raise UrlSkipped(
                        SkipReason.TOO_BIG, f"it unpacks to over {limits.EXPANSION} times its size"
                    )
                if body.size > limits.MIB:
                    await asyncio.sleep(0)  # let other downloads move
            body.close()
        return body

    def discard(self, keep: Body | None) -> None:
        for body in self._bodies:
            if body is not keep:
                body.discard()

    def _new_body(self) -> Body:
        self._bodies.append(Body(spool=None if self._parsed else self._spool))
        return self._bodies[-1]

    def _check(self, size: int) -> None:
        if self._max_size and size > self._max_size:
            raise UrlSkipped(SkipReason.MAX_SIZE, f"larger than {format_size(self._max_size)}")
        if self._parsed:
            check_document(size)

    def _check_stream(self, size: int, seconds: float) -> None:
        slow = seconds > limits.STREAM_TIMEOUTS * self._timeout and size < limits.STREAM_RATE * seconds
        if slow or (size > limits.UNSTATED_SIZE and not self._max_size):
            sent = f"{format_size(size)} in {seconds:.0f} s"
            raise UrlSkipped(SkipReason.TOO_BIG, f"it states no length and has not ended after {sent}")
