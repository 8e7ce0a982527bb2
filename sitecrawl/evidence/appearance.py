"""Telling an edit from what differs on every request.

`steady` decides whether two bodies are worth storing both, so it takes out only what nobody needs: never
the page's own text, where a link leads, or the version of an asset. `as_seen` decides whether a reader
would notice, so it keeps only what is shown.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.model import media
from sitecrawl.parsing import page_text, xml
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.tags import Tag

# Each part takes the rest of the text if it is never closed, which keeps the search linear.
_IN_TAG = r"""(?>[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_PART = re.compile(
    r"<(?:(?P<comment>!--(?:-?>|.*?(?:--!?>|\Z)))"
    rf"|(?P<opening>(?P<raw>script|style|textarea|title|xmp)(?=[\s/>]){_IN_TAG})"
    r"(?P<content>.*?)(?=</(?P=raw)|\Z)"
    # The pages that this visitor saw last, as DokuWiki lists them.
    r'|(?P<trace>div class="trace">\s*+<span class="bchead">(?>[^<]++|</?(?:span|bdi|a)\b)*+</div>)'
    rf"|(?P<tag>(?=(?:input|meta|img|link)\s|[a-z][^<>]*?(?:nonce|sectok|token|<!--)){_IN_TAG}))",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_SECRET = r"nonce|(?:csrf|xsrf)(?:[_-]?token|middlewaretoken)?|authenticity_token|sectok"
_SECRET_NAME = re.compile(rf"(?:{_SECRET})$", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(rf"([?&;](?:_wp|_)?(?:{_SECRET})=)[\w%+/=-]+", re.IGNORECASE)
_SCRIPT_STAMP = re.compile(
    rf"((?:{_SECRET}|(?:request|trace|correlation)_?id|wgBackendResponseTime|wgHostname"
    r"""|(?:patrol|watch)Token|queueTime|applicationTime)["']?\s*+[:=]\s*+)"""
    r"""(?:"[\w+/=.:\\-]*+"|'[\w+/=.:\\-]*+'|[\d.]++)""",
    re.IGNORECASE,
)
# How long MediaWiki took to build the page, which it reports anew whenever its cache expires.
_PARSE_REPORT = re.compile(r'\{"wgPageParseReport":.*?(?:\}\);|\Z)', re.DOTALL)
_TIMESTAMP = re.compile(r"(?<=[?&=])\d{10}(?:\d{3}|\.\d+)?(?=&|$)")
_PIXEL_SIDE = re.compile(r"\s*[012](?:px)?\s*")
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


class Seen(NamedTuple):
    """What a reader sees of a page. Two that are equal show the same."""

    title: str
    text: str  # a line for each block
    pictures: tuple[str, ...]  # their URLs, in the page's order


def steady(body: bytes) -> bytes:
    """Return an HTML body less its comments, tokens and stamps. The result is only for comparing."""
    if b"\0" in body[:1024] or b"\x1b" in body:  # in UTF-16 and ISO-2022, a letter's bytes can spell a tag
        return body
    return _steady(body.decode("latin-1")).encode("latin-1")


def as_seen(document: Document) -> Seen:
    """Return a page's title, visible text and pictures. A tracking pixel is no picture."""
    markup = document.source.text
    markup = _steady(markup if document.media_type == media.HTML else xml.as_html(markup))
    return Seen(document.title or "", page_text.visible_text(markup), tuple(_pictures(markup, document)))


def _steady(markup: str) -> str:
    return _PART.sub(_steady_part, markup)


def _steady_part(part: re.Match[str]) -> str:
    if part["comment"]:
        # A conditional comment holds markup for old browsers, links to assets included.
        return part[0] if part[0].startswith("<!--[if") else ""
    if part["trace"]:
        return '<div class="trace"></div>'
    if part["tag"]:
        return _steady_tag(part[0])
    content = part["content"]
    if part["raw"].lower() == "script":
        content = _SCRIPT_STAMP.sub(r"\1", _PARSE_REPORT.sub("", content))
    return _steady_tag(f"<{part['opening']}") + content


def _steady_tag(written: str) -> str:
    tag = Tag(written, 0)
    values = {name: "" for name in tag.names() if _SECRET_NAME.search(name)}
    if tag.tag == "input" and (tag.attr("type") or "").lower() == "hidden":
        values["value"] = ""
    elif tag.tag == "meta" and _SECRET_NAME.search(tag.attr("name") or ""):
        values["content"] = ""
    elif tag.tag == "img" and _is_pixel(tag):
        values["src"] = _TIMESTAMP.sub("", tag.attr("src") or "")
    edits = [tag.set(name, value) for name, value in values.items() if tag.attr(name)]
    pieces, position = [], 0
    for start, end, value in sorted(edits):
        pieces += [written[position:start], value]
        position = end
    return _SECRET_PARAMETER.sub(r"\1", "".join(pieces) + written[position:])


def _is_pixel(tag: Tag) -> bool:
    return all(_PIXEL_SIDE.fullmatch(tag.attr(side) or "") for side in ("width", "height"))


def _pictures(markup: str, document: Document) -> Iterator[str]:
    for part in _PART.finditer(markup):
        if not part["tag"] or (tag := Tag(part[0], 0)).tag != "img" or _is_pixel(tag):
            continue
        if tag.attr("hidden") is not None or _HIDING_STYLE.search(tag.attr("style") or ""):
            continue
        written = tag.attr("data-src") or tag.attr("src")
        if written and (url := document.base.url_of(written)):
            yield _TIMESTAMP.sub("", url)
