"""A brief look at a page that is only being checked. It can show a stand-in, and never fails."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from sitecrawl.download import decoding
from sitecrawl.model import limits
from sitecrawl.model.messages import Body
from sitecrawl.model.reasons import SkipReason, UrlSkipped

_SECONDS, _MOST = 3.0, limits.MIB // 2


async def read(
    wire: aiohttp.ClientResponse, opening: bytes, codings: list[str], count: Callable[[int], None]
) -> Body | None:
    """Return the decoded body if all of it is small and comes promptly."""
    if (wire.content_length or 0) > _MOST:
        return None
    with suppress(OSError, aiohttp.ClientError, UrlSkipped):
        body = Body(opening)
        async with asyncio.timeout(_SECONDS):
            async for chunk in wire.content.iter_any():
                body.write(chunk)
                count(len(chunk))
                if body.size > _MOST:
                    return None
        body.close()
        for coding in codings:
            body = decoding.unpacked(body, coding, _check)
        return body
    return None


def _check(size: int) -> None:
    if size > 8 * _MOST:
        raise UrlSkipped(SkipReason.TOO_BIG)
