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
    r"""<\?xml\s+version\s*=\s*["'][^"']*["']"""
    r"""(\s+encoding\s*=\s*["'](?P<charset>[^"']*)["'])?"""
)
# What must stay ahead of a new <meta charset>: short comments, and the tags that open a page.
_PROLOGUE = re.compile(r"(?>\s*+(?:<!--.{0,500}?-->|<(?:\?xml|!doctype|html|head)\b[^>]*+>))*+", re.I | re.S)
# What the error handler "surrogateescape" makes of a byte that is not UTF-8.
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
# Bytes at the start of a stylesheet or an XML file that are searched for its declaration.
_OPENING_BYTES = 200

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
        self._declared = _declared(body, media_type)

        label = stated(content_type) or self._declared
        if media_type in (media.CSS, media.SCRIPT):
            label = label or inherited
        self.codec = encoding.html_encoding(label and f"charset={label}", _sniffable(body), url=url)

        self.served = _label(self.codec)
        is_visual_hebrew = self.codec == "iso8859-8" and _VISUAL_HEBREW.search(content_type)
        if is_visual_hebrew and self.served != self._declared:
            self.served = "ISO-8859-8"  # the same bytes, shown in the order in which they are stored

        self._byte_order_mark = encoding.read_bom(body)[1] or b""
        body = body[len(self._byte_order_mark) :]
        self.text = encoding.to_unicode(body, self.codec)  # to read
        self.exact = self.text  # to write back
        self.charset = self.served  # on disk

        if self.served == UTF8:
            if "\ufffd" in self.text:  # a stray byte: it reads as U+FFFD, and is written back as it was
                self.exact = body.decode("utf-8", "surrogateescape")
                self.text = _ESCAPED_BYTE.sub("\ufffd", self.exact)
        elif not self._writes_back(body):
            self.charset = UTF8
            self._byte_order_mark = b""

    def _writes_back(self, body: bytes) -> bool:
        if self.served.startswith("UTF-16") and not self._byte_order_mark:
            return False  # no declaration can say UTF-16
        try:
            return self.text.encode(self.codec) == body
        except (UnicodeError, LookupError):
            return False

    def encode(self, blocks: Iterable[str]) -> bytes:
        codec = "utf-8" if self.charset == UTF8 else self.codec
        body = io.BytesIO(bytes(2 * len(self.exact)))  # growing would copy it, and unused room costs nothing
        body.write(self._byte_order_mark)
        body.writelines(codecs.iterencode(blocks, codec, "surrogateescape"))
        body.truncate()
        return body.getvalue()

    def declaration(self, passed_on: bool) -> Edit | None:
        """Return the edit that makes the file name its charset. With `passed_on`, scripts inherit that."""
        if self._byte_order_mark or self._declared == self.charset:
            return None
        if self.text.isascii() and not passed_on and self.charset == self.served:
            return None

        if self._media_type == media.HTML:
            # The first declaration wins, so a wrong one further on can stay.
            prologue = _PROLOGUE.match(self.text)
            place = prologue.end() if prologue else 0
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

    opening = body[:_OPENING_BYTES].decode("latin-1")
    if media_type in (media.SVG, media.XHTML):
        declaration = _XML_DECLARATION.match(opening)
        label = (declaration and declaration["charset"]) or UTF8
    elif media_type == media.CSS:
        rule = _CSS_RULE.match(opening)
        if not rule:
            return None
        label = rule[1]
    else:
        return UTF8 if media_type == media.MANIFEST else None

    charset = stated(f"charset={label}")
    if charset and charset.startswith("UTF-16"):
        return UTF8  # the declaration could be read as ASCII, so the file is not UTF-16
    return charset
