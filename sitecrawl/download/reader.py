"""Reading a body off the wire and decoding it, within the limits."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

import aiohttp

from sitecrawl import compat
from sitecrawl.download import decoding
from sitecrawl.download.partial import PartialDownload
from sitecrawl.model import limits, media
from sitecrawl.model.formatting import format_size
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, HttpResponse, check_document
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.parsing.secrets import Secrets, StreamBlanker

_STREAMS = {"text/event-stream", "multipart/x-mixed-replace"}


class BodyReader:
    """Reads one response. What it wrote to disk is deleted unless the caller takes it."""

    def __init__(
        self,
        media_type: str,
        kind: Kind,
        max_size: int | None,
        timeout: float,
        spool: Path | None,
        secrets: Secrets,
        codings: list[str],
    ) -> None:
        self._codings = codings
        # Secrets show only in what is decoded, so that is where they are blanked.
        self._blanker = StreamBlanker(secrets)
        self._as_it_comes = StreamBlanker(Secrets()) if codings else self._blanker
        self._media_type, self._timeout, self._spool = media_type, timeout, spool
        self._truncates = kind is Kind.ROBOTS
        self._max_size = None if kind in (Kind.ROBOTS, Kind.SITEMAP) else max_size
        self._parsed = media_type in media.DOCUMENTS or kind in (Kind.ROBOTS, Kind.SITEMAP) or not spool
        self._bodies: list[Body] = []

    async def read(self, wire: aiohttp.ClientResponse, opening: bytes, count: Callable[[int], None]) -> Body:
        body = self._new_body()
        await self._fill(body, wire, opening, count, None)
        body.close()
        return body

    async def read_resumably(
        self,
        wire: aiohttp.ClientResponse,
        opening: bytes,
        count: Callable[[int], None],
        response: HttpResponse,
        part: PartialDownload,
    ) -> Body:
        """Read a body or the rest of one. If the line fails or the run ends, `part` keeps what has come."""
        if body := part.begin(response, self._media_type, wire.content_length):
            self._bodies.append(body)
        body = body or self._new_body()
        try:
            await self._fill(body, wire, opening, count, part)
            if part.span and body.size < part.span.length:
                raise aiohttp.ClientPayloadError("the range ends before the file does")
        except BaseException as error:
            too_slow = isinstance(error, UrlSkipped) and error.reason is SkipReason.TOO_SLOW
            if too_slow or isinstance(error, aiohttp.ClientError | OSError | asyncio.CancelledError):
                part.keep(body)
            else:
                body.discard()
                part.drop()
            raise
        part.finish(body)
        body.close()
        # Documents and small files are expected in memory.
        return Body(body.read()) if body.path and (self._parsed or body.size <= limits.MIB) else body

    async def _fill(
        self,
        body: Body,
        wire: aiohttp.ClientResponse,
        opening: bytes,
        count: Callable[[int], None],
        part: PartialDownload | None,
    ) -> None:
        if self._media_type in _STREAMS:
            raise UrlSkipped(SkipReason.TOO_BIG, "it is a stream that never ends")
        length = part.span.length if part and part.span else wire.content_length
        if not self._truncates:
            self._check(length or 0)
        window, loop = limits.TRICKLE_TIMEOUTS * self._timeout, asyncio.get_running_loop()
        began, size_before = monotonic(), body.size  # the size is that at the start of the window
        try:
            async with asyncio.timeout(window) as deadline:
                chunk = opening or await _next_chunk(wire)
                while chunk:
                    body.write(self._as_it_comes.feed(chunk))
                    count(len(chunk))
                    if self._truncates and body.size > limits.ROBOTS_SIZE:
                        break
                    self._check(body.size)
                    if length is None:
                        self._check_stream(body.size, monotonic() - began)
                    if part:
                        part.grew(body)
                    if body.size - size_before >= limits.TRICKLE_RATE * window and not deadline.expired():
                        size_before = body.size
                        deadline.reschedule(loop.time() + window)
                    chunk = await _next_chunk(wire)
                body.write(self._as_it_comes.rest())
        except TimeoutError:
            if not deadline.expired():
                raise
            came = format_size(body.size - size_before)
            raise UrlSkipped(SkipReason.TOO_SLOW, f"only {came} came in {window:g} s") from None

    async def decode(self, raw: Body, archive: bool) -> Body:
        """Undo the codings. With `archive`, the URL ends in .gz, so gzip may be what the file itself is."""
        body = raw
        for left, name in zip(reversed(range(len(self._codings))), self._codings, strict=True):
            if (
                archive
                and "gzip" in name
                and not next(decoding.pieces(body, name), b"").startswith(decoding.GZIP_MAGIC)
            ):
                break
            source, body = body, self._new_body()
            blanker = self._as_it_comes if left else self._blanker
            for piece in decoding.pieces(source, name):
                body.write(blanker.feed(piece))
                if self._truncates and body.size > limits.ROBOTS_SIZE:
                    break
                self._check(body.size)
                if body.size > max(limits.DOCUMENT_SIZE, limits.EXPANSION * raw.size):
                    raise UrlSkipped(
                        SkipReason.TOO_BIG, f"it unpacks to over {limits.EXPANSION} times its size"
                    )
                if body.size > limits.MIB:
                    await asyncio.sleep(0)  # let other downloads move
            body.write(blanker.rest())
            body.close()
        return body

    @property
    def has_blanked(self) -> bool:
        return self._blanker.has_blanked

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


async def _next_chunk(wire: aiohttp.ClientResponse) -> bytes:
    """Return the next bytes of a body, or none at its end. What came before a break is returned first."""
    try:
        return await wire.content.readany()
    except aiohttp.ClientPayloadError:
        if rest := compat.take_unread(wire.content):
            return rest
        raise


_BRIEF_SECONDS, _BRIEF_SIZE = 3.0, limits.MIB // 2


async def read_briefly(
    wire: aiohttp.ClientResponse, opening: bytes, codings: list[str], count: Callable[[int], None]
) -> Body | None:
    """Return the decoded body if all of it is small and comes promptly."""
    if (wire.content_length or 0) > _BRIEF_SIZE:
        return None
    with suppress(OSError, aiohttp.ClientError, UrlSkipped):
        body = Body(opening)
        async with asyncio.timeout(_BRIEF_SECONDS):
            async for chunk in wire.content.iter_any():
                body.write(chunk)
                count(len(chunk))
                if body.size > _BRIEF_SIZE:
                    return None
        body.close()
        for coding in codings:
            body = decoding.unpacked(body, coding, _check_brief)
        return body
    return None


def _check_brief(size: int) -> None:
    if size > 8 * _BRIEF_SIZE:
        raise UrlSkipped(SkipReason.TOO_BIG)
