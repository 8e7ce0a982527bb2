"""Between a document's bytes and its text, so that it reads the same from disk as it did live.

A file on disk has no Content-Type header, so it must declare its own charset. It keeps the charset that
it was served in, and with that its bytes. Only if Python cannot write those bytes back does it become
UTF-8.
"""

import codecs
import io
import re
from collections.abc import Iterable

from w3lib import encoding

from sitecrawl.model import media
from sitecrawl.parsing.references import Edit

UTF8 = "UTF-8"
_CSS_RULE = re.compile(r'@charset "([^"]{1,40})";')
_XML_DECLARATION = re.compile(
    r"""<\?xml\s+version\s*=\s*["'][^"']*["'](\s+encoding\s*=\s*["']([^"']*)["'])?"""
)
_PROLOGUE = re.compile(r"(?>\s*+(?:<!--.{0,500}?-->|<(?:\?xml|!doctype|html|head)\b[^>]*+>))*+", re.I | re.S)
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


# The label that browsers know for a Python codec, where `_label` cannot derive it.
_LABELS = {
    "cp866": "IBM866",
    "cp932": "Shift_JIS",
    "cp949": "EUC-KR",
    "big5hkscs": "Big5",
    "gb18030": "gb18030",
    "iso2022_jp": "ISO-2022-JP",
    "iso8859-8": "ISO-8859-8-I",
    "mac-roman": "macintosh",
    "mac-cyrillic": "x-mac-cyrillic",
    "utf-16-be": "UTF-16BE",
    "utf-16-le": "UTF-16LE",
}
_VISUAL_HEBREW = re.compile(r"iso-8859-8(?!-i)", re.IGNORECASE)


def _label(codec: str) -> str:
    derived = codec.upper().replace("CP", "windows-").replace("ISO8859", "ISO-8859").replace("_", "-")
    return _LABELS.get(codec, derived)


def stated(content_type: str) -> str | None:
    """Return the label of the charset that a Content-Type header names."""
    codec = encoding.http_content_type_encoding(content_type)
    return _label(codec) if codec else None


def to_text(body: bytes, content_type: str | None = None) -> str:
    """Decode a file that is only read, such as robots.txt."""
    return encoding.html_to_unicode(content_type, _sniffable(body))[1]


def _sniffable(body: bytes) -> bytes:
    """Pad a body that ends in "<meta", on which w3lib 2.6 panics."""
    return body + b" " if body[-5:].lower() == b"<meta" else body


class DecodedText:
    """A document's text, and the means to write it back in its charset."""

    def __init__(self, body: bytes, media_type: str, content_type: str, url: str, inherited: str | None):
        """Decode a body. A stylesheet or script that names no charset has `inherited`, that of its page."""
        self._media_type = media_type
        self._own = _declared(body, media_type)
        label = stated(content_type) or self._own
        if media_type in (media.CSS, media.SCRIPT):
            label = label or inherited
        self.codec = encoding.html_encoding(label and f"charset={label}", _sniffable(body), url=url)
        self.served = _label(self.codec)
        if self.served != self._own and self.codec == "iso8859-8" and _VISUAL_HEBREW.search(content_type):
            self.served = "ISO-8859-8"  # the same bytes, shown in the order in which they are stored
        self._mark = encoding.read_bom(body)[1] or b""
        body = body[len(self._mark) :]
        self.text = self.exact = encoding.to_unicode(body, self.codec)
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

    def encode(self, blocks: Iterable[str]) -> bytes:
        codec = "utf-8" if self.charset == UTF8 else self.codec
        body = io.BytesIO(bytes(2 * len(self.exact)))  # growing would copy it, and unused room costs nothing
        body.write(self._mark)
        body.writelines(codecs.iterencode(blocks, codec, "surrogateescape"))
        body.truncate()
        return body.getvalue()

    def declaration(self, passed_on: bool) -> Edit | None:
        """Return the edit that makes the file name its charset. With `passed_on`, scripts inherit that."""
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
    """Return the charset that a browser would find in the file itself."""
    if media_type == media.HTML:
        codec = encoding.html_body_declared_encoding(_sniffable(body))
        return _label(codec) if codec else None
    opening = body[:200].decode("latin-1")
    if media_type in (media.SVG, media.XHTML):
        found = _XML_DECLARATION.match(opening)
        label = (found and found[2]) or UTF8
    elif media_type == media.CSS and (rule := _CSS_RULE.match(opening)):
        label = rule[1]
    else:
        return UTF8 if media_type == media.MANIFEST else None
    name = stated(f"charset={label}")
    return UTF8 if name and name.startswith("UTF-16") else name  # read as ASCII, so it cannot be
