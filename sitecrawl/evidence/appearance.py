"""What a reader sees of a page, by which an edit is told from what differs on every request."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.model import media
from sitecrawl.parsing import page_text, xml
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import software

_TRAIL = re.compile("|".join(one.trail for one in software.SOFTWARE if one.trail))
_IMAGE = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|textarea)\b.*?(?:</\1|\Z)|(?P<tag><img\s[^<>]*+>)", re.S | re.I
)
_TIMESTAMP = re.compile(r"(?<=[?&=])\d{10}(?:\d{3}|\.\d+)?(?=&|$)")
_PIXEL_SIDE = re.compile(r"\s*[012](?:px)?\s*")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


class Seen(NamedTuple):
    """What a reader sees of a page. Two that are equal show the same."""

    title: str
    text: str  # a line for each block
    pictures: tuple[str, ...]  # their URLs, in the page's order


def as_seen(document: Document) -> Seen:
    """Return a page's title, visible text and pictures. A tracking pixel is no picture."""
    markup = document.source.text
    markup = _TRAIL.sub("<div></div>", markup if document.media_type == media.HTML else xml.as_html(markup))
    return Seen(document.title or "", page_text.visible_text(markup), tuple(_pictures(markup, document)))


def _is_pixel(tag: Tag) -> bool:
    return all(_PIXEL_SIDE.fullmatch(tag.attr(side) or "") for side in ("width", "height"))


def _pictures(markup: str, document: Document) -> Iterator[str]:
    for part in _IMAGE.finditer(markup):
        if not part["tag"] or _is_pixel(tag := Tag(part[0], 0)):
            continue
        if tag.attr("hidden") is not None or _HIDING_STYLE.search(tag.attr("style") or ""):
            continue
        written = tag.attr("data-src") or tag.attr("src")
        if written and (url := document.base.url_of(written)):
            yield _TIMESTAMP.sub("", url)
