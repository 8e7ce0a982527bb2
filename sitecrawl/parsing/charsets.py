"""Between a document's bytes and its text, so that it reads the same from disk as it did live.

A file on disk has no Content-Type header, so it must declare its own charset. It keeps the charset that
it was served in, and with that its bytes. Only if Python cannot write those bytes back does it become
UTF-8.
"""

import re

from frostwork import encoding as whatwg
from w3lib.encoding import http_content_type_encoding

from sitecrawl.parsing import media
from sitecrawl.parsing.references import Edit

UTF8 = "UTF-8"
_CSS_RULE = re.compile(r'@charset "([^"]{1,40})";')
_XML_DECLARATION = re.compile(
    r"""<\?xml\s+version\s*=\s*["'][^"']*["'](\s+encoding\s*=\s*["']([^"']*)["'])?"""
)
_PROLOGUE = re.compile(r"(?>\s*+(?:<!--.{0,500}?-->|<(?:\?xml|!doctype|html|head)\b[^>]*+>))*+", re.I | re.S)
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class DecodedText:
    def __init__(self, body: bytes, media_type: str, content_type: str, url: str, inherited: str | None):
        """`inherited` is the charset of the page that loads it, for a stylesheet or script with none."""
        self._media_type = media_type
        self._own = _declared(body, media_type)
        stated = http_content_type_encoding(content_type) or self._own
        if media_type in (media.CSS, media.SCRIPT):
            stated = stated or inherited
        self.served = whatwg.detect_encoding(body, stated, url=url)
        self.codec = whatwg.codec_name(self.served) or "utf-8"
        self._mark = body[: (whatwg.bom_encoding(body) or ("", 0))[1]]
        body = body[len(self._mark) :]
        self.text = self.exact = whatwg.decode(body, self.served)
        self.charset = self.served  # on disk
        if self.served == UTF8:
            if "\ufffd" in self.text:  # a stray byte: it reads as U+FFFD, and is written back as it was
                self.exact = body.decode("utf-8", "surrogateescape")
                self.text = _ESCAPED_BYTE.sub("\ufffd", self.exact)
        elif not self._writes_back(body):
            self.charset, self._mark = UTF8, b""

    def _writes_back(self, body: bytes) -> bool:
        if self.served.startswith("UTF-16") and not self._mark:
            return False  # no declaration can say UTF-16
        try:
            return self.text.encode(self.codec) == body
        except (UnicodeError, LookupError):
            return False

    def encode(self, text: str) -> bytes:
        return self._mark + text.encode("utf-8" if self.charset == UTF8 else self.codec, "surrogateescape")

    def declaration(self, passed_on: bool) -> Edit | None:
        """What makes the file name its charset. `passed_on`: it loads scripts, which inherit it."""
        if self._mark or self._own == self.charset:
            return None
        if self.text.isascii() and not passed_on and self.charset == self.served:
            return None
        if self._media_type == media.HTML:
            # The first declaration wins, so a wrong one further on can stay.
            place = prologue.end() if (prologue := _PROLOGUE.match(self.text)) else 0
            return (place, place, f'<meta charset="{self.charset}">')
        if self._media_type == media.CSS:
            rule = _CSS_RULE.match(self.text)
            return (0, rule.end() if rule else 0, f'@charset "{self.charset}";')
        if self._media_type in (media.SVG, media.XHTML):
            old = _XML_DECLARATION.match(self.text)
            new = f'<?xml version="1.0" encoding="{self.charset}"'
            return (0, old.end(), new) if old else (0, 0, new + "?>")
        return None


def _declared(body: bytes, media_type: str) -> str | None:
    """The charset that a browser would find in the file itself."""
    if media_type == media.HTML:
        return whatwg.declared_encoding(body)
    opening = body[:200].decode("latin-1")
    if media_type in (media.SVG, media.XHTML):
        found = _XML_DECLARATION.match(opening)
        label = (found and found[2]) or UTF8
    elif media_type == media.CSS and (rule := _CSS_RULE.match(opening)):
        label = rule[1]
    else:
        return UTF8 if media_type == media.MANIFEST else None
    name = whatwg.resolve_label(label)
    return UTF8 if name and name.startswith("UTF-16") else name  # read as ASCII, so it cannot be
