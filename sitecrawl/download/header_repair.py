"""Taking the sloppy answers that browsers take, and that aiohttp's parser would refuse.

Old servers and scripts send header lines that are none, two lengths, or bytes past the end of an answer.
Those are dropped before the parser sees them. The body itself is never touched.
"""

import asyncio
import re
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from sitecrawl import limits

_STATUS_LINE = re.compile(rb"HTTP/1\.\d +(\d{3})")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"^([-!#$%&'*+.^_`|~\w]+)[ \t]*:(.*(?:\n[ \t].*)*)", re.MULTILINE)


class HeaderRepair:
    """For the bytes of one answer, as they arrive."""

    def __init__(self) -> None:
        self._head: bytes | None = b""  # until it is whole
        self._left: int | None = None  # of the body, if its length is known
        self.overran = False

    def feed(self, data: bytes) -> bytes:
        passed = b""
        while self._head is not None:
            data = self._head + data
            status = _STATUS_LINE.search(data)  # what comes before it is left over from the last answer
            if not status or not (end := _END_OF_HEAD.search(data, status.end())):
                hopeless = len(data) > limits.HEAD_SIZE
                self._head = None if hopeless else data
                return passed + data if hopeless else passed
            passed += self._repaired(data[status.start() : end.start() + 1], int(status[1]))
            data, self._head = data[end.end() :], b"" if int(status[1]) < 200 else None
        if self._left is not None:
            self.overran |= len(data) > self._left
            data = data[: self._left]
            self._left -= len(data)
        return passed + data

    def _repaired(self, head: bytes, status: int) -> bytes:
        first, _, rest = head.partition(b"\n")
        lines, lengths, chunked = [first.rstrip()], set(), False
        for name, value in _FIELD.findall(rest):
            if name.lower() == b"content-length":
                lengths.add(value.strip())
            else:
                chunked |= name.lower() == b"transfer-encoding" and b"chunked" in value.lower()
                lines.append(name + b":" + value.rstrip())
        # RFC 9112, 6.3. Lengths that differ are passed on to be refused, as they are by browsers.
        lengths = set() if chunked else {length for length in lengths if length.isdigit()}
        lines += [b"Content-Length: " + length for length in lengths]
        self._left = 0 if status in (204, 304) else int(min(lengths)[:20]) if lengths else None
        return b"\r\n".join(lines) + b"\r\n\r\n"


class _Protocol(ResponseHandler):
    _repair: HeaderRepair | None = None

    def set_response_params(self, **parameters: Any) -> None:
        self._repair = HeaderRepair()
        super().set_response_params(**parameters)

    def data_received(self, data: bytes) -> None:
        if not self._repair:
            return super().data_received(data)
        repaired = self._repair.feed(data)
        if self._repair.overran:
            self.force_close()  # once this answer has been read
        return super().data_received(repaired)


class Connector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        protocol: type[ResponseHandler] = _Protocol
        self._factory = partial(protocol, loop=asyncio.get_running_loop())
