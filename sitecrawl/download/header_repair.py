"""Taking the sloppy answers that browsers take, and that aiohttp's parser would refuse.

Old servers and scripts send header lines that are none, two lengths, or bytes past the end of an answer.
Those are dropped before the parser sees them. The body itself is never touched.
"""

import re

from sitecrawl.model import limits

_STATUS_LINE = re.compile(rb"HTTP/1\.\d +(\d{3})")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"^([-!#$%&'*+.^_`|~\w]+)[ \t]*:(.*(?:\n[ \t].*)*)", re.MULTILINE)

# Digits of a stated length that are read, which is as many as 64 bits can need.
_MOST_DIGITS = 20


class HeaderRepair:
    """Repairs the bytes of one response as they arrive."""

    def __init__(self) -> None:
        self._in_head = True
        self._held = b""  # what has come of the head
        self._left: int | None = None  # of the body, if its length is known
        self.overran = False  # bytes followed the end, so the connection cannot be used again

    def feed(self, data: bytes) -> bytes:
        """Take the next bytes, and return those that the parser may have now."""
        heads = b""
        if self._in_head:
            heads, data = self._take_heads(self._held + data)

        if self._left is not None:
            if len(data) > self._left:
                self.overran = True
                data = data[: self._left]
            self._left -= len(data)
        return heads + data

    def _take_heads(self, data: bytes) -> tuple[bytes, bytes]:
        """Return the bytes to pass on for the heads in some data, and those of the body that follow."""
        heads = b""
        while self._in_head:
            status_line = _STATUS_LINE.search(data)  # what comes before it is left over from the last answer
            end = _END_OF_HEAD.search(data, status_line.end()) if status_line else None
            if not status_line or not end:
                return heads + self._hold(data), b""

            status = int(status_line[1])
            heads += self._repaired(data[status_line.start() : end.start() + 1], status)
            data = data[end.end() :]
            self._in_head = status < 200  # an interim answer, which another head follows
        self._held = b""
        return heads, data

    def _hold(self, unfinished: bytes) -> bytes:
        """Keep the start of a head until more comes. Return one that is too long, to be refused."""
        if len(unfinished) > limits.HEAD_SIZE:
            self._in_head = False
            return unfinished
        self._held = unfinished
        return b""

    def _repaired(self, head: bytes, status: int) -> bytes:
        """Return a head with only its valid lines, and note the length of its body."""
        status_line, _, fields = head.partition(b"\n")
        lines = [status_line.rstrip()]
        lengths = set()
        is_chunked = False
        for name, value in _FIELD.findall(fields):
            if name.lower() == b"content-length":
                lengths.add(value.strip())
                continue
            if name.lower() == b"transfer-encoding":
                if value.strip().lower() == b"identity":
                    continue
                is_chunked |= b"chunked" in value.lower()
            lines.append(name + b":" + value.rstrip())

        # RFC 9112, 6.3. Lengths that differ are passed on to be refused, as they are by browsers.
        lengths = set() if is_chunked else {length for length in lengths if length.isdigit()}
        lines += [b"Content-Length: " + length for length in lengths]

        if status in (204, 304):
            self._left = 0
        elif lengths:
            self._left = int(min(lengths)[:_MOST_DIGITS])
        else:
            self._left = None
        return b"\r\n".join(lines) + b"\r\n\r\n"
