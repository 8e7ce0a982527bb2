"""Reading a body off the wire and decoding it, within the limits."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic

import aiohttp

from sitecrawl import compat
from sitecrawl.download import decoding
from sitecrawl.download.bandwidth import Bandwidth
from sitecrawl.download.partial import PartialDownload
from sitecrawl.model import limits, media
from sitecrawl.model.formatting import format_size
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, HttpResponse, check_document
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.parsing.secrets import Secrets, StreamBlanker

_STREAMS = {"text/event-stream", "multipart/x-mixed-replace"}

# Seconds that `read_briefly` waits for a whole body.
_BRIEF_SECONDS = 3.0

# Bytes that it takes off the wire.
_BRIEF_SIZE = limits.MIB // 2

# Bytes that it lets those unpack to.
_BRIEF_UNPACKED_SIZE = 8 * _BRIEF_SIZE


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
        bandwidth: Bandwidth,
    ) -> None:
        self._bandwidth = bandwidth
        self._media_type = media_type
        self._timeout = timeout
        self._spool = spool
        self._codings = codings
        self._bodies: list[Body] = []

        # Secrets show only in what is decoded, so that is where they are blanked.
        self._blanker = StreamBlanker(secrets)
        self._wire_blanker = StreamBlanker(Secrets()) if codings else self._blanker

        guides_the_crawl = kind in (Kind.ROBOTS, Kind.SITEMAP)
        self._truncates = kind is Kind.ROBOTS
        self._max_size = None if guides_the_crawl else max_size
        self._in_memory = media_type in media.DOCUMENTS or guides_the_crawl or not spool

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
        body = part.begin(response, self._media_type, wire.content_length)
        if body:
            self._bodies.append(body)
        else:
            body = self._new_body()

        try:
            await self._fill(body, wire, opening, count, part)
            if part.span and body.size < part.span.length:
                raise aiohttp.ClientPayloadError("the range ends before the file does")
        except BaseException as error:
            if _is_an_interruption(error):
                part.keep(body)
            else:
                body.discard()
                part.drop()
            raise

        part.finish(body)
        body.close()

        # Documents and small files are expected in memory.
        if body.path and (self._in_memory or body.size <= limits.MIB):
            return Body(body.read())
        return body

    async def _fill(
        self,
        body: Body,
        wire: aiohttp.ClientResponse,
        opening: bytes,
        count: Callable[[int], None],
        part: PartialDownload | None,
    ) -> None:
        """Add what comes over the wire to a body, for as long as it keeps within the limits."""
        if self._media_type in _STREAMS:
            raise UrlSkipped(SkipReason.TOO_BIG, "it is a stream that never ends")

        length = part.span.length if part and part.span else wire.content_length
        if length and not self._truncates:
            self._check_size(length)

        began = monotonic()
        async with _least_rate(body, limits.TRICKLE_TIMEOUTS * self._timeout) as note_growth:
            chunk = opening or await _next_chunk(wire)
            while chunk:
                body.write(self._wire_blanker.feed(chunk))
                count(len(chunk))
                if self._has_enough(body):
                    break

                self._check_size(body.size)
                if length is None:
                    self._check_stream(body.size, monotonic() - began)
                if part:
                    part.grew(body)

                # The time for which `max_rate` holds a body up is no fault of the server's.
                wait = self._bandwidth.wait()
                note_growth(wait)
                if wait:
                    began += wait
                    await asyncio.sleep(wait)
                chunk = await _next_chunk(wire)
            body.write(self._wire_blanker.rest())

    async def decode(self, raw: Body, archive: bool) -> Body:
        """Undo the codings. With `archive`, the URL ends in .gz, so gzip may be what the file itself is."""
        body = raw
        for number, coding in enumerate(self._codings, 1):
            if archive and "gzip" in coding and not _holds_gzip(body, coding):
                break
            is_last = number == len(self._codings)
            blanker = self._blanker if is_last else self._wire_blanker
            body = await self._undo(coding, body, blanker, raw.size)
        return body

    async def _undo(self, coding: str, coded: Body, blanker: StreamBlanker, raw_size: int) -> Body:
        largest = limits.most_unpacked(raw_size)
        body = self._new_body()
        for piece in decoding.pieces(coded, coding):
            body.write(blanker.feed(piece))
            if self._has_enough(body):
                break

            self._check_size(body.size)
            if body.size > largest:
                raise UrlSkipped(SkipReason.TOO_BIG, f"it unpacks to over {limits.EXPANSION} times its size")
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
        body = Body(spool=None if self._in_memory else self._spool)
        self._bodies.append(body)
        return body

    def _has_enough(self, body: Body) -> bool:
        """Return whether the rest can be left unread, as that of a long robots.txt is."""
        return self._truncates and body.size > limits.ROBOTS_SIZE

    def _check_size(self, size: int) -> None:
        if self._max_size and size > self._max_size:
            raise UrlSkipped(SkipReason.MAX_SIZE, f"larger than {format_size(self._max_size)}")
        if self._in_memory:
            check_document(size)

    def _check_stream(self, size: int, seconds: float) -> None:
        """Raise if a body that states no length seems never to end."""
        is_slow = seconds > limits.STREAM_TIMEOUTS * self._timeout and size < limits.STREAM_RATE * seconds
        is_huge = size > limits.UNSTATED_SIZE and not self._max_size
        if is_slow or is_huge:
            sent = f"{format_size(size)} in {seconds:.0f} s"
            raise UrlSkipped(SkipReason.TOO_BIG, f"it states no length and has not ended after {sent}")


@asynccontextmanager
async def _least_rate(body: Body, window: float) -> AsyncIterator[Callable[[float], None]]:
    """Cut a block short if a body grows too little in `window` seconds.

    The block gets a function to call whenever the body has grown, with the seconds that it will now pause.
    """
    loop = asyncio.get_running_loop()
    deadline = asyncio.timeout(window)
    size_at_start = body.size  # of the present window

    def note_growth(pause: float) -> None:
        nonlocal size_at_start
        has_grown_enough = body.size - size_at_start >= limits.TRICKLE_RATE * window
        if (has_grown_enough or pause) and not deadline.expired():
            size_at_start = body.size
            deadline.reschedule(loop.time() + pause + window)

    try:
        async with deadline:
            yield note_growth
    except TimeoutError:
        if not deadline.expired():
            raise
        came = format_size(body.size - size_at_start)
        raise UrlSkipped(SkipReason.TOO_SLOW, f"only {came} came in {window:g} s") from None


def _is_an_interruption(error: BaseException) -> bool:
    """Return whether an error leaves what has come of a body worth keeping."""
    if isinstance(error, UrlSkipped):
        return error.reason is SkipReason.TOO_SLOW
    return isinstance(error, aiohttp.ClientError | OSError | asyncio.CancelledError)


def _holds_gzip(body: Body, coding: str) -> bool:
    """Return whether a body is still gzip once a coding is undone."""
    first_piece = next(decoding.pieces(body, coding), b"")
    return first_piece.startswith(decoding.GZIP_MAGIC)


async def _next_chunk(wire: aiohttp.ClientResponse) -> bytes:
    """Return the next bytes of a body, or none at its end. What came before a break is returned first."""
    try:
        return await wire.content.readany()
    except aiohttp.ClientPayloadError:
        if rest := compat.take_unread(wire.content):
            return rest
        raise


async def read_briefly(
    wire: aiohttp.ClientResponse, opening: bytes, codings: list[str], count: Callable[[int], None]
) -> Body | None:
    """Return the decoded body if all of it is small and comes promptly."""
    if (wire.content_length or 0) > _BRIEF_SIZE:
        return None

    try:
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
    except (OSError, aiohttp.ClientError, UrlSkipped):
        return None
    return body


def _check_brief(size: int) -> None:
    if size > _BRIEF_UNPACKED_SIZE:
        raise UrlSkipped(SkipReason.TOO_BIG)
