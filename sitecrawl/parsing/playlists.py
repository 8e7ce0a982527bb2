"""References in an HLS playlist (RFC 8216): each line that is no tag, and each URI attribute of a tag."""

import re

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference

_URI = re.compile(r'^[ \t]*([^#\s][^\r\n]*?)[ \t\r]*$|^#EXT[^\r\n]*?[:,]URI="([^"\r\n]+)"', re.MULTILINE)


def scan(text: str) -> list[Reference]:
    if "#EXT-X-" not in text:  # a plain M3U list names whole tracks or radio streams
        return []
    spans = (found.span(found.lastindex or 0) for found in _URI.finditer(text))
    return [Reference(text[start:end], Kind.ASSET, start, end) for start, end in spans]
