"""The URLs that an answer leads to: by a document's references, or by a redirect."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

from sitecrawl.crawling.records import Outlink
from sitecrawl.crawling.scope import LOGOUT_TEXT
from sitecrawl.crawling.skips import SkipReason, UrlSkipped
from sitecrawl.download.messages import REDIRECTS, HttpResponse
from sitecrawl.parsing import url_lists, urls
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.kinds import Kind
from sitecrawl.parsing.urls import Base, Url

_ASCII = "".join(map(chr, range(128)))


def of_document(document: Document, prefixes: Mapping[str, Url], signed_in: bool) -> list[Outlink]:
    """Return an outlink for each URL and kind. `prefixes` is what the site's import maps say."""
    first: dict[tuple[Url | None, Kind], str] = {}
    for reference in document.references:
        first.setdefault((reference.url, reference.kind), reference.written)
    logouts = _logouts(document) if signed_in else ()
    found = [
        Outlink(url, Kind.LOGOUT if url in logouts else kind, urls.without_credentials(written))
        for (url, kind), written in first.items()
        if url
    ]
    for specifier in document.bare:
        if prefix := max((p for p in prefixes if specifier.startswith(p)), key=len, default=None):
            with suppress(ValueError):
                if url := Base(prefixes[prefix]).resolve("./" + specifier.removeprefix(prefix))[0]:
                    found.append(Outlink(url, Kind.MODULE, specifier))
    malformed = map(urls.without_credentials, document.malformed)
    return found + [Outlink(Url(written), Kind.MALFORMED, written) for written in malformed]


def _logouts(document: Document) -> set[Url | None]:
    links = (r for r in document.references if r.kind is Kind.LINK and r.url != document.url)
    return {r.url for r in links if LOGOUT_TEXT.match(r.label.text)}


def of_redirect(url: str, response: HttpResponse) -> tuple[Url, str] | None:
    """Return the URL and fragment that a response sends a browser on to, if it does."""
    location = response.headers.get("location") if response.status in REDIRECTS else None
    # A Refresh header with no delay is a redirect in all but name, and a file on disk cannot carry it.
    if response.ok and (refresh := response.headers.get("refresh", "").strip())[:2] in ("0;", "0,", "0 "):
        location = next((reference.written for reference in url_lists.refresh(refresh)), None)
    if location is None:
        return None
    try:
        # The header's bytes are in no known charset, so they go back to the server as they came.
        target, fragment = Base(url).resolve(quote(location.strip(), _ASCII, "latin-1"))
    except ValueError:
        raise UrlSkipped(
            SkipReason.MALFORMED, "it redirects to a malformed address", response.status
        ) from None
    if not target:
        raise UrlSkipped(
            SkipReason.NOT_WEB, "it redirects to something that is not a web address", response.status
        )
    return target, fragment
