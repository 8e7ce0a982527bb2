"""From a fetched document to what the junk filter needs to know of it."""

import re
from collections.abc import Callable
from functools import partial

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.scope import Scope
from sitecrawl.crawling.stored import StoredVersion
from sitecrawl.evidence import shapes
from sitecrawl.evidence.junk import Sample
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import ASSET, LINK
from sitecrawl.model.reasons import SkipCategory
from sitecrawl.model.records import LIKELY_JUNK, Hint
from sitecrawl.parsing import charsets

_TEXT_FORMAT = re.compile(r"text/|json|xml")
_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|svg)\b", re.IGNORECASE)
_MOST_SEEN = 200_000


class Sampler:
    """Remembers the pictures and outside links of one crawl, to tell which pages bring new ones."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._origin = scope, urls.origin(scope.start) + "/"
        self._seen: set[int] = set()

    def sample(self, fetched: FetchedDocument, stored: StoredVersion | None) -> Sample | None:
        """Return None if the request failed, which says nothing of its shape."""
        record, hinted = fetched.record, fetched.record.hint in LIKELY_JUNK
        if record.reason:
            return Sample() if record.category is SkipCategory.ANSWER else None
        if record.hint == Hint.SHORTLINK:
            return Sample()
        if record.redirect:
            # Links to it work only if it is followed. But a hinted one mostly leads to a log-in page.
            return Sample(
                finds=not (hinted and self._scope.is_site(record.redirect) and "?" in record.redirect)
            )
        read = fetched.body.read if fetched.body else stored.body if stored and record.status == 304 else None
        media_type = stored.capture.media_type if stored and record.status == 304 else fetched.media_type
        if media_type not in media.PAGES and (
            not hinted or not _TEXT_FORMAT.search(media_type) or media_type == media.SVG
        ):
            return Sample(finds=True)
        if not read or record.hint == Hint.PLUMBING or (fetched.body and fetched.body.path):
            return Sample(finds=read is not None and record.hint != Hint.PLUMBING)
        document = fetched.document
        markup = (lambda: document.source.text) if document else partial(_text, read)
        may_lead_to_junk = record.depth == 0 or bool(document and "noindex" in document.source.text[:20_000])
        finds, elsewhere = False, False
        for link in fetched.links:
            if link.kind is LINK and (link.hint or "?" in link.url) and self._scope.is_site(link.url):
                is_canonical = link.hint == Hint.CANONICAL
                elsewhere |= is_canonical and _page_of(self._scope.clean(link.url)) != _page_of(record.url)
                may_lead_to_junk |= link.hint == Hint.NOFOLLOW or bool(shapes.of(link.url).pairs)
            elif link.kind is ASSET and (_PICTURE.search(link.url) or not hinted):
                finds |= self._is_new(self._scope.clean(link.url))
            elif (
                link.kind is LINK
                and not link.url.startswith(self._origin)
                and not self._scope.is_site(link.url)
            ):
                # A button to share the page has the page's own address in its query.
                finds |= self._is_new(
                    link.url.partition("?")[0] if "%2F" in link.url or "=http" in link.url else link.url
                )
        return Sample(markup, finds, elsewhere, may_lead_to_junk)

    def _is_new(self, url: str) -> bool:
        if len(self._seen) > _MOST_SEEN:
            self._seen.clear()
        before = len(self._seen)
        self._seen.add(hash(url))
        return len(self._seen) > before


def _text(read: Callable[[], bytes]) -> str:
    return charsets.to_text(read())


def _page_of(url: str) -> str:
    """Return a URL's target, less the differences that a canonical link often has from its own page."""
    return re.sub(r"(?:/index)?\.html?$|/$", "", urls.target(url))
