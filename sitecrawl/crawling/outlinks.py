"""The URLs that an answer leads to: by a document's references, or by a redirect."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.evidence import actions
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import GUESS, MODULE, Kind
from sitecrawl.model.messages import REDIRECTS, HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, Outlink
from sitecrawl.model.urls import Base, Url
from sitecrawl.parsing import charsets, dash, file_names, url_lists
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference
from sitecrawl.parsing.tags import Tag
from sitecrawl.quirks import bundlers, webpack

_HINTING_TAG = re.compile(r"<(?:link |a )[^<>]*+>")
_OPTION_TAGS = ("<option", "<OPTION", "<Option")
_LONGEST_TAG = 8000  # characters to look back for the start of a tag
_ASCII = "".join(map(chr, range(128)))


@dataclass
class OutlinkFinder:
    """Finds the outlinks of one crawl's documents, and remembers the site's import maps."""

    signed_in: bool
    own_anchors: bool  # links to parts of the page itself are wanted
    guesses: bool
    relocate: Callable[[Url], Url] | None = None  # from the published site to its preview
    prefixes: dict[str, Url] = field(default_factory=dict)
    playlist_variables: dict[Url, dict[str, str]] = field(default_factory=dict)  # that each may import

    def of_document(self, document: Document) -> list[Outlink]:
        if self.relocate:
            for reference in document.references:
                reference.url = reference.url and self.relocate(reference.url)
        self.prefixes.update(document.prefixes)

        found = [
            *_references(document, self.signed_in),
            *_imports(document, self.prefixes),
            *_choices(document),
        ]
        if document.variables:
            self.playlist_variables.update(
                {link.url: document.variables for link in found if ".m3u" in link.url}
            )
        if self.guesses:
            found += _guesses_of_document(document)
        return found

    def of_data(self, url: str, media_type: str, read: Callable[[], bytes]) -> list[Outlink]:
        """Return the files that a file which is no document seems to name."""
        is_data = media_type == media.JSON or url.partition("?")[0].endswith((".json", ".pf_meta", ".md"))
        return _guesses_of_data(url, read()) if self.guesses and is_data else []


def _references(document: Document, signed_in: bool) -> list[Outlink]:
    """Return an outlink for each URL and kind that a document refers to."""
    logouts, acting, articles = actions.on_page(document) if signed_in else (set(), set(), set())
    hints = _LinkHints(document)
    seen = defaultdict[Kind, set[Url]](set)
    found = []
    for reference in document.references:
        url = reference.url
        if not url or reference.kind is GUESS or url in seen[reference.kind]:
            continue
        seen[reference.kind].add(url)

        kind = Kind.LOGOUT if url in logouts else reference.kind
        if url in acting:
            hint: str | None = Hint.ACTION
        elif url in articles:
            hint = Hint.ARTICLE
        else:
            hint = hints.of(reference, url)
        found.append(Outlink(url, kind, urls.without_credentials(reference.written), hint))

    for written in map(urls.without_credentials, document.malformed):
        found.append(Outlink(Url(written), Kind.MALFORMED, written))
    return found


def _imports(document: Document, prefixes: Mapping[str, Url]) -> Iterator[Outlink]:
    """Yield the modules that a script names by a prefix, such as "lib/", from one of the import maps."""
    for specifier in document.bare:
        prefix = max((prefix for prefix in prefixes if specifier.startswith(prefix)), key=len, default=None)
        if not prefix:
            continue
        if url := Base(prefixes[prefix]).url_of("./" + specifier.removeprefix(prefix)):
            yield Outlink(url, Kind.MODULE, specifier)


class _LinkHints:
    """Finds what the links of one page suggest. Most <a> tags suggest nothing, and are never read."""

    def __init__(self, page: Document) -> None:
        self._page = page
        self._markup = page.source.text
        self._own_path = page.url.partition("?")[0] + "?"
        mentions = (found.start() for found in re.finditer("nofollow", self._markup))
        self._tags_with_nofollow = {self._markup.rfind("<", max(0, at - _LONGEST_TAG), at) for at in mentions}

    def of(self, link: Reference, url: Url) -> str | None:
        if link.fragment and url.startswith(self._own_path) and _names_a_part(self._page, link):
            return Hint.ANCHOR
        if not link.labeler:  # it is no tag's
            return None

        start = link.tag_start
        if self._markup.startswith(_OPTION_TAGS, start):
            return Hint.CHOICE
        if start not in self._tags_with_nofollow and not self._markup.startswith("<link ", start):
            return None
        tag = _HINTING_TAG.match(self._markup, start)
        return _hint(tag[0]) if tag else None


def _choices(page: Document) -> list[Outlink]:
    """Return the addresses from the forms whose only field is a list, and from scripted lists."""
    scripted = map(page.base.url_of, page.scripted_choices or ())
    found = [Outlink(url, Kind.LINK, url, Hint.CHOICE) for url in scripted if url]
    for form in page.forms_with_lists:
        action = page.base.url_of(form.action) if form.action else page.url
        if not action or urls.host(action) != urls.host(page.url):
            continue
        for query in form.choices():
            if url := Base(action).url_of(f"?{query}"):
                found.append(Outlink(url, Kind.LINK, url, Hint.CHOICE))
    return found


def of_film(url: str, manifest: bytes) -> list[Outlink]:
    """Return the parts that a DASH manifest names. Raise `dash.UnlistedParts` if they cannot be told."""
    base = Base(url)
    addresses = ((base.url_of(part), part) for part in dash.parts(manifest, url))
    return [
        Outlink(part, Kind.ASSET, urls.without_credentials(written)) for part, written in addresses if part
    ]


def _names_a_part(page: Document, link: Reference) -> bool:
    """Return whether a link's query and its fragment name the same part of the page, as ?p=7#p7 does."""
    anchor = link.fragment[1:]
    added = set(urls.parameters(link.url or "")).difference(urls.parameters(page.url))
    values = {pair.partition("=")[2] for pair in added}
    names_it = not values.isdisjoint([anchor, *re.findall(r"\d+", anchor)])
    return names_it and _has_anchor(page.source.text, anchor)


def _has_anchor(markup: str, name: str) -> bool:
    quoted = (f" {attribute}={mark}{name}{mark}" for attribute in ("id", "name") for mark in "\"'")
    return any(form in markup for form in (*quoted, f" id={name}>", f" id={name} "))


@lru_cache(maxsize=256)  # a site's pages share most of their <link> elements
def _hint(markup: str) -> str | None:
    """Return what a start tag's `rel` and `type` suggest."""
    tag = Tag(markup, 0)
    rels = (tag.attr("rel") or "").lower().split()
    if tag.tag == "link":
        for hint in (Hint.CANONICAL, Hint.SHORTLINK):
            if hint in rels:
                return hint
        leads_to_a_page = media.stated(tag.attr("type") or "") in ("", *media.PAGES)
        names_an_api = any("//" in rel for rel in rels)
        if names_an_api or not leads_to_a_page:
            return Hint.PLUMBING
    return Hint.NOFOLLOW if "nofollow" in rels else None


def _guesses_of_document(document: Document) -> list[Outlink]:
    """Return the files that the code and data in a document seem to name, the likeliest first."""
    if not document.code and not document.tools:
        return []

    of_tools = [name for tool in document.tools for name in tool.files(document.source.text, document.url)]
    listed = [name for name in of_tools if webpack.ANY_ID not in name]
    in_attributes = [reference.written for reference in document.references if reference.kind is GUESS]
    in_code = _names_in_code(document)
    if urls.folder(document.base.url) != urls.folder(
        document.url
    ):  # a <base> says where relative names start
        files = _guesses(document.base, listed + in_code, in_attributes)
    else:
        files = _guesses(document.base, listed, in_attributes + in_code)

    patterns = [Outlink(Url(name), Kind.CHUNK_PATTERN, name) for name in of_tools if webpack.ANY_ID in name]
    chunks = [Outlink(Url(chunk), Kind.CHUNK_ID, chunk) for chunk in sorted(webpack.chunk_ids(document.code))]
    return files + patterns + chunks


def _names_in_code(document: Document) -> list[str]:
    """Return the names of files in a document's code, less those that it imports, which are no guesses."""
    imported = {reference.written for reference in document.references if reference.kind is MODULE}
    imported.update(document.bare)
    names = [name for name in file_names.find(document.code) if name not in imported]
    if any(tool.name == "VitePress" for tool in document.tools):  # it names its sources, which are not served
        return [name for name in names if not name.endswith(".md")]
    return names


def _guesses_of_data(url: str, body: bytes) -> list[Outlink]:
    if ".pf_meta" in url:
        return _guesses(Base(url), bundlers.pagefind_files(body), ())
    text = charsets.to_text(body, "charset=utf-8")
    if url.partition("?")[0].endswith(".md"):
        return _guesses(Base(url), (), file_names.in_markdown(text))
    listed = [name for tool in bundlers.recognise(text, media.JSON) for name in tool.files(text, url)]
    return _guesses(Base(url), listed, file_names.find(text))


def _guesses(base: Base, listed: Iterable[str], named: Iterable[str]) -> list[Outlink]:
    """Make outlinks. A name that a known tool lists has one place, so only the others stay as written."""
    found: dict[Url, Outlink] = {}
    for name in listed:
        if url := base.url_of(name):
            found.setdefault(url, Outlink(url, Kind.GUESS, url))
    for name in named:
        if url := base.url_of(name):
            found.setdefault(url, Outlink(url, Kind.GUESS, urls.without_credentials(name)))
    return list(found.values())


class Onward(NamedTuple):
    """Where a redirect leads."""

    url: Url
    fragment: str
    spelling: str  # as a browser would request it


def of_redirect(url: str, response: HttpResponse) -> Onward | None:
    """Return where a response sends a browser on to, if it does."""
    location = _location(response)
    if location is None:
        return None

    try:
        # The header's bytes are in no known charset, so they go back to the server as they came.
        written = quote(location.strip(" \t"), _ASCII, "latin-1")
        target, fragment = Base(url).resolve(written)
    except ValueError:
        raise UrlSkipped(
            SkipReason.MALFORMED, "it redirects to a malformed address", response.status
        ) from None
    if not target:
        raise UrlSkipped(
            SkipReason.NOT_WEB, "it redirects to something that is not a web address", response.status
        )
    return Onward(target, fragment, Base(url).spell(written) or target)


def _location(response: HttpResponse) -> str | None:
    if response.status in REDIRECTS:
        return response.headers.get("location")

    # A Refresh header with no delay is a redirect in all but name, and a file on disk cannot carry it.
    refresh = response.headers.get("refresh", "").strip(" \t")
    if response.ok and refresh.startswith(("0;", "0,", "0 ")):
        return next((reference.written for reference in url_lists.refresh(refresh)), None)
    return None
