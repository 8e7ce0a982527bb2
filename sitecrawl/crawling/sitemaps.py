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

_AMPERSAND = re.compile(r"(?P<cdata><!\[CDATA\[.*?(?:\]\]>|\Z))|&(?:#?\w+;)?", re.DOTALL)


def outlink(base: str, written: str, kind: Kind = Kind.SITEMAP) -> Outlink:
    written = urls.without_credentials(written)
    if url := Base(base).url_of(written):
        return Outlink(
            Url(url + "#sitemap") if kind is Kind.SITEMAP else url,
            kind,
            written,
            Hint.LISTED if kind is Kind.LINK else None,
        )
    return Outlink(Url(written), Kind.MALFORMED, written)


def read(url: str, body: Body) -> list[Outlink]:
    if body.opening().startswith(decoding.GZIP_MAGIC):
        body = decoding.unpacked(body, "gzip", check_document)
    text = charsets.to_text(body.read()).strip()
    return [outlink(url, written, kind) for written, kind in _records(text)]


def _records(text: str) -> Iterator[tuple[str, Kind]]:
    if urls.is_web(text[:8].lower()):
        yield from ((line.strip(), Kind.LINK) for line in text.splitlines() if line.strip())
        return
    # Hand-made sitemaps have a bare & or HTML's entities, after which the parser would drop text.
    text = _AMPERSAND.sub(lambda found: found["cdata"] or escape(unescape(found[0])), text)
    with suppress(SyntaxError, StopIteration):  # lxml raises the first, and an empty file the second
        markup = re.sub(r"^<\?xml[^>]*>", "", text).encode()
        sitemap = Sitemap(markup)
        if sitemap.type in ("rss", "feed", "RDF"):
            yield from ((url, Kind.LINK) for url in _feed_links(markup))
            return
        if kind := {"urlset": Kind.LINK, "sitemapindex": Kind.SITEMAP}.get(sitemap.type):
            for record in sitemap:
                yield from ((url, kind) for url in (record["loc"], *record.get("alternate", ())) if url)
            return
    raise UrlSkipped(SkipReason.BAD_SITEMAP, "it is no urlset, sitemap index, feed or list of URLs")


def _feed_links(markup: bytes) -> Iterator[str]:
    feed = etree.fromstring(markup, etree.XMLParser(recover=True, resolve_entities=False))
    for entry in feed.iter("{*}item", "{*}entry"):
        links = (link for link in entry.findall("{*}link") if link.get("rel", "alternate") == "alternate")
        yield from filter(None, ((link.get("href") or link.text or "").strip() for link in links))
