"""The URLs that an answer leads to: by a document's references, or by a redirect."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from sitecrawl.evidence import actions, shapes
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
        found = _references(document, self.prefixes, self.signed_in) + _choices(document)
        if document.variables:
            self.playlist_variables.update(
                {link.url: document.variables for link in found if ".m3u" in link.url}
            )
        return found + _guesses_of_document(document) if self.guesses else found

    def of_data(self, url: str, media_type: str, read: Callable[[], bytes]) -> list[Outlink]:
        """Return the files that a file which is no document seems to name."""
        is_data = media_type == media.JSON or url.partition("?")[0].endswith((".json", ".pf_meta", ".md"))
        return _guesses_of_data(url, read()) if self.guesses and is_data else []


def _references(document: Document, prefixes: Mapping[str, Url], signed_in: bool) -> list[Outlink]:
    """Return an outlink for each URL and kind. `prefixes` is what the site's import maps say."""
    logouts, acting = actions.on_page(document) if signed_in else ((), ())
    text = document.source.text
    # Only a <link>, or a tag that holds this word, can give a hint. So most <a> tags are never read.
    mentions = (found.start() for found in re.finditer("nofollow", text))
    nofollow = {text.rfind("<", max(0, at - _LONGEST_TAG), at) for at in mentions}
    own_path = document.url.partition("?")[0] + "?"
    found, seen = [], defaultdict[Kind, set[Url]](set)
    for reference in document.references:
        url, kind = reference.url, reference.kind
        if url and url not in seen[kind] and kind is not GUESS:
            seen[kind].add(url)
            written = urls.without_credentials(reference.written)
            start, hint = reference.tag_start, None
            if reference.labeler and (start in nofollow or text.startswith("<link ", start)):
                hint = _hint(tag[0]) if (tag := _HINTING_TAG.match(text, start)) else None
            if reference.fragment and url.startswith(own_path) and _names_a_part(document, reference):
                hint = Hint.ANCHOR
            if reference.labeler and text[start : start + 7].lower() == "<option":
                hint = Hint.CHOICE
            if url in acting:
                hint = Hint.ACTION
            found.append(Outlink(url, Kind.LOGOUT if url in logouts else kind, written, hint))
    for specifier in document.bare:
        prefix = max((p for p in prefixes if specifier.startswith(p)), key=len, default=None)
        if prefix and (url := Base(prefixes[prefix]).url_of("./" + specifier.removeprefix(prefix))):
            found.append(Outlink(url, Kind.MODULE, specifier))
    malformed = map(urls.without_credentials, document.malformed)
    return found + [Outlink(Url(written), Kind.MALFORMED, written) for written in malformed]


def _choices(page: Document) -> list[Outlink]:
    """Return the addresses that a visitor gets from the forms whose only field is a list."""
    found = []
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
    added = set(shapes.pairs(link.url or "")).difference(shapes.pairs(page.url))
    values = {pair.partition("=")[2] for pair in added}
    names_it = not values.isdisjoint([anchor, *re.findall(r"\d+", anchor)])
    return names_it and _has_anchor(page.source.text, anchor)


def _has_anchor(markup: str, name: str) -> bool:
    forms = (f"{attribute}={value}" for attribute in (" id", " name") for value in (f'"{name}"', f"'{name}'"))
    return any(form in markup for form in (*forms, f" id={name}>", f" id={name} "))


@lru_cache(maxsize=256)  # a site's pages share most of their <link> elements
def _hint(markup: str) -> str | None:
    """Return what a start tag's `rel` and `type` suggest."""
    tag = Tag(markup, 0)
    rels, media_type = (tag.attr("rel") or "").lower().split(), media.stated(tag.attr("type") or "")
    if tag.tag == "link" and (
        named := next((hint for hint in (Hint.CANONICAL, Hint.SHORTLINK) if hint in rels), None)
    ):
        return named
    if tag.tag == "link" and (media_type not in ("", *media.PAGES) or any("//" in rel for rel in rels)):
        return Hint.PLUMBING
    return Hint.NOFOLLOW if "nofollow" in rels else None


def _guesses_of_document(document: Document) -> list[Outlink]:
    """Return the files that the code and data in a document seem to name, the likeliest first."""
    if not (code := document.code) and not document.tools:
        return []
    text, base = document.source.text, document.base
    listed = [name for tool in document.tools for name in tool.files(text, document.url)]
    relinked = [reference.written for reference in document.references if reference.kind is GUESS]
    patterns = [Outlink(Url(name), Kind.CHUNK_PATTERN, name) for name in listed if webpack.ANY_ID in name]
    ids = [Outlink(Url(chunk), Kind.CHUNK_ID, chunk) for chunk in sorted(webpack.chunk_ids(code))]
    listed = [name for name in listed if webpack.ANY_ID not in name]
    imported = {reference.written for reference in document.references if reference.kind is MODULE}
    named = [name for name in file_names.find(code) if name not in imported and name not in document.bare]
    if any(tool.name == "VitePress" for tool in document.tools):  # it names its sources, which are not served
        named = [name for name in named if not name.endswith(".md")]
    if urls.folder(base.url) != urls.folder(document.url):  # a <base> says where relative names start
        listed, named = [*listed, *named], []
    return [*_guesses(base, listed, [*relinked, *named]), *patterns, *ids]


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
    for sure, names in ((True, listed), (False, named)):
        for name in names:
            if url := base.url_of(name):
                found.setdefault(
                    url, Outlink(url, Kind.GUESS, url if sure else urls.without_credentials(name))
                )
    return list(found.values())


class Onward(NamedTuple):
    """Where a redirect leads."""

    url: Url
    fragment: str
    spelling: str  # as a browser would request it


def of_redirect(url: str, response: HttpResponse) -> Onward | None:
    """Return where a response sends a browser on to, if it does."""
    location = response.headers.get("location") if response.status in REDIRECTS else None
    # A Refresh header with no delay is a redirect in all but name, and a file on disk cannot carry it.
    if response.ok and (refresh := response.headers.get("refresh", "").strip(" \t"))[:2] in (
        "0;",
        "0,",
        "0 ",
    ):
        location = next((reference.written for reference in url_lists.refresh(refresh)), None)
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
