"""A brief look at a page that is only being checked: enough to know a stand-in, and never a reason to
fail.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from sitecrawl import limits
from sitecrawl.crawling.skips import UrlSkipped
from sitecrawl.download import decoding
from sitecrawl.download.body import Body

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
            packed, body = body, Body()
            for piece in decoding.pieces(packed, coding):
                body.write(piece)
                if body.size > 8 * _MOST:
                    return None
            body.close()
        return body
    return None
