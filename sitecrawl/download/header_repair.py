"""Taking the sloppy answers that browsers take, and that aiohttp's parser would refuse.

Old servers and scripts send header lines that are none, two lengths, or bytes past the end of an answer.
Those are dropped before the parser sees them. The body itself is never touched.
"""

import re

from sitecrawl.model import limits

_STATUS_LINE = re.compile(rb"HTTP/1\.\d +(\d{3})")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"^([-!#$%&'*+.^_`|~\w]+)[ \t]*:(.*(?:\n[ \t].*)*)", re.MULTILINE)


class HeaderRepair:
    """Repairs the bytes of one response as they arrive."""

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
            elif (name.lower(), value.strip().lower()) != (b"transfer-encoding", b"identity"):
                chunked |= name.lower() == b"transfer-encoding" and b"chunked" in value.lower()
                lines.append(name + b":" + value.rstrip())
        # RFC 9112, 6.3. Lengths that differ are passed on to be refused, as they are by browsers.
        lengths = set() if chunked else {length for length in lengths if length.isdigit()}
        lines += [b"Content-Length: " + length for length in lengths]
        self._left = 0 if status in (204, 304) else int(min(lengths)[:20]) if lengths else None
        return b"\r\n".join(lines) + b"\r\n\r\n"
