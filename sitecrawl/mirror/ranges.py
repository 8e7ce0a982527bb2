"""Sending a file over HTTP, whole or as the range that a media player asks for.

aiohttp's own FileResponse would answer for app.js with app.js.gz, which in a copy is another URL's file.
"""

import os
from contextlib import suppress

from aiohttp import web

_PIECE = 256 * 1024


async def file_response(request: web.BaseRequest, path: str, headers: dict[str, str]) -> web.StreamResponse:
    try:
        size = os.path.getsize(path)
    except OSError:
        raise web.HTTPNotFound(text="This file is missing from the copy.") from None
    first, end, response = 0, size, web.StreamResponse(headers={**headers, "Accept-Ranges": "bytes"})
    with suppress(ValueError):  # a Range header that cannot be read is ignored
        if "Range" in request.headers:
            first, end, _ = request.http_range.indices(size)
            if first >= end:
                raise web.HTTPRequestRangeNotSatisfiable(headers={"Content-Range": f"bytes */{size}"})
            response.set_status(206)
            response.headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}"
    response.content_length = left = end - first
    with open(path, "rb") as file, suppress(ConnectionError):  # players hang up once they have enough
        file.seek(first)
        await response.prepare(request)
        while request.method != "HEAD" and (piece := file.read(min(left, _PIECE))):
            await response.write(piece)
            left -= len(piece)
    return response
