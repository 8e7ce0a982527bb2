"""Reading a sitemap: XML, an RSS or Atom feed, or plain text with a URL on each line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape, unescape

from lxml import etree
from scrapy.utils.sitemap import Sitemap

from sitecrawl.download import decoding
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body, check_document
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, Outlink
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import charsets

# It may name a charset, which is no longer true of the decoded text.
_DECLARATION = re.compile(r"^<\?xml[^>]*>")
_AMPERSAND = re.compile(r"(?P<cdata><!\[CDATA\[.*?(?:\]\]>|\Z))|&(?:#?\w+;)?", re.DOTALL)


def outlink(base: str, written: str, kind: Kind = Kind.SITEMAP) -> Outlink:
    """Return the link to a sitemap, or with `Kind.LINK` to a page that one lists."""
    written = urls.without_credentials(written)
    url = Base(base).url_of(written)
    if not url:
        return Outlink(Url(written), Kind.MALFORMED, written)
    if kind is Kind.SITEMAP:
        # The fragment gives it a record of its own, since a page may link to the same file.
        return Outlink(Url(f"{url}#sitemap"), kind, written)
    return Outlink(url, kind, written, Hint.LISTED)


def read(url: str, body: Body) -> list[Outlink]:
    """Return what a sitemap lists. Raise `UrlSkipped` if it is none."""
    if body.opening().startswith(decoding.GZIP_MAGIC):
        body = decoding.unpacked(body, "gzip", check_document)
    text = charsets.to_text(body.read()).strip()

    if urls.is_web(text[: len("https://")].lower()):
        kind = Kind.LINK
        addresses = [line.strip() for line in text.splitlines()]
    else:
        kind, addresses = _read_xml(text)
    return [outlink(url, address, kind) for address in addresses if address]


def _read_xml(text: str) -> tuple[Kind, list[str]]:
    """Return whether pages or further sitemaps are listed, and their addresses."""
    # Hand-made sitemaps have a bare & or HTML's entities, after which the parser would drop text.
    text = _AMPERSAND.sub(lambda found: found["cdata"] or escape(unescape(found[0])), text)
    markup = _DECLARATION.sub("", text).encode()

    with suppress(SyntaxError, StopIteration):  # lxml raises the first, and an empty file the second
        sitemap = Sitemap(markup)
        if sitemap.type in ("rss", "feed", "RDF"):
            return Kind.LINK, list(_feed_links(markup))
        if sitemap.type == "urlset":
            return Kind.LINK, list(_locations(sitemap))
        if sitemap.type == "sitemapindex":
            return Kind.SITEMAP, list(_locations(sitemap))
    raise UrlSkipped(SkipReason.BAD_SITEMAP, "it is no urlset, sitemap index, feed or list of URLs")


def _locations(sitemap: Sitemap) -> Iterator[str]:
    for entry in sitemap:
        yield entry["loc"]
        yield from entry.get("alternate", ())


def _feed_links(markup: bytes) -> Iterator[str]:
    feed = etree.fromstring(markup, etree.XMLParser(recover=True, resolve_entities=False))
    for entry in feed.iter("{*}item", "{*}entry"):
        for link in entry.findall("{*}link"):
            if link.get("rel", "alternate") == "alternate":
                yield (link.get("href") or link.text or "").strip()
