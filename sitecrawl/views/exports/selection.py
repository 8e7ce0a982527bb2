"""A view of a site without the pages that an export is to leave out, or the files that only they use."""

import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import Resolved, SiteView
from sitecrawl.views import contents

SEARCH_INDEX = re.compile(r"search[-_]?(?:index|data|doc)|lunr|pagefind|search\.json", re.IGNORECASE)
_DATA = re.compile(r"[/+](?:xml|json)$")
_WHOLE_SITE_AS_TEXT = re.compile(r"/llms[\w-]*\.txt$")


class SelectedView(SiteView):
    """As in a crawl, `include` chooses among pages and always takes the start. `exclude` bars anything."""

    def __init__(
        self,
        site: SavedSite,
        run: int | None,
        include: re.Pattern[str] | None,
        exclude: re.Pattern[str] | None,
    ) -> None:
        super().__init__(site, run)
        self._include = include
        self._exclude = exclude
        self.left_out: set[Url] = set()  # empty while it is worked out, so that `resolve` still finds all

        documents = {entry.url: entry.capture for entry in contents.entries(self) if not entry.is_redirect}
        wanted, unwanted = self._divide(documents.values())
        self.feeds_and_indexes = list(self._telling_of(unwanted, documents))
        unwanted.update(self.feeds_and_indexes)
        self.left_out = self._to_leave_out(documents, wanted, unwanted)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the arguments, so that a worker makes the selection for itself."""
        return SelectedView, (self.site, self.run, self._include, self._exclude)

    def resolve(self, url: Url) -> Resolved:
        resolved = super().resolve(url)
        is_barred = self.left_out and self._exclude and urls.matches(self._exclude, url)
        if is_barred or resolved.url in self.left_out:
            return Resolved(url, "", None)
        return resolved

    def _divide(self, captures: Iterable[Capture]) -> tuple[set[Url], set[Url]]:
        """Return the wanted URLs and the unwanted. A file in neither goes with the pages that use it."""
        front = self.front
        wanted = set()
        unwanted = set()

        for capture in captures:
            url = capture.url
            is_whole_page = capture.is_page and capture.kind != Kind.FRAME
            if self._exclude and urls.matches(self._exclude, url):
                unwanted.add(url)
            elif url == front or (self._include and urls.matches(self._include, url)):
                wanted.add(url)
            elif is_whole_page and self._include:
                unwanted.add(url)
            elif is_whole_page:
                wanted.add(url)
        return wanted, unwanted

    def _to_leave_out(self, documents: dict[Url, Capture], wanted: set[Url], unwanted: set[Url]) -> set[Url]:
        """Return the unwanted documents and what they lead to, less what the wanted ones use.

        Every stored version of an unwanted page counts, but only the view's version of a wanted one.
        """

        def current_version(url: Url) -> list[Capture]:
            return [documents[url]] if url in documents else []

        used = self._reached(wanted, barred=unwanted, versions=current_version)

        # The copy keeps an attachment after its page has replaced it, or has been pruned.
        manifest = self.site.manifest
        captures_of_all_runs = manifest.captures("sha256 != '' AND NOT held")
        _, once_unwanted = self._divide(captures_of_all_runs)
        ever_unwanted = unwanted | (once_unwanted - wanted)
        used_by_unwanted = self._reached(ever_unwanted, barred=wanted, versions=manifest.versions)

        left_out = unwanted | (used_by_unwanted & documents.keys())
        if self._include:  # a download then stays only if an included page leads to it
            left_out.update(url for url, capture in documents.items() if capture.kind == Kind.LINK)
        return left_out - used

    def _reached(
        self, sources: Iterable[Url], barred: set[Url], versions: Callable[[Url], list[Capture]]
    ) -> set[Url]:
        """Return some documents, and those that they lead to without passing through `barred`."""
        waiting = list(sources)
        reached = set(waiting)
        while waiting:
            for url in self._linked_from(versions(waiting.pop())):
                if url not in reached and url not in barred:
                    reached.add(url)
                    waiting.append(url)
        return reached

    def _linked_from(self, captures: Iterable[Capture]) -> Iterator[Url]:
        """Yield the URL of each document that one of the captures refers to."""
        links: set[Url] = set()
        for capture in captures:
            if capture.sha256:
                links.update(link.url for link in contents.outlinks(self, capture))

        for url in links:
            if found := self.find(url):
                yield found.capture.url

    def _telling_of(self, unwanted: set[Url], documents: dict[Url, Capture]) -> Iterator[Url]:
        """Yield the feeds and search indexes that name an unwanted page."""
        mention = _mention_pattern(url for url in unwanted if documents[url].is_page)
        if not mention:
            return

        for url, capture in documents.items():
            if url in unwanted or not _may_list_pages(capture):
                continue
            if mention.search(self._unescaped_text(capture)) or ".pf_" in url:  # Pagefind's are compressed
                yield url

    def _unescaped_text(self, capture: Capture) -> str:
        body = self.site.read(capture) if capture.size <= limits.DOCUMENT_SIZE else None
        text = unquote((body or b"").decode(errors="replace"))
        return text.replace("\\/", "/").replace("&amp;", "&")


def _may_list_pages(capture: Capture) -> bool:
    is_data = _DATA.search(capture.media_type) and "image" not in capture.media_type
    is_index = SEARCH_INDEX.search(capture.url) or _WHOLE_SITE_AS_TEXT.search(capture.url)
    return bool(is_data or is_index) and not capture.is_page


def _mention_pattern(pages: Iterable[Url]) -> re.Pattern[str] | None:
    """Return the pattern that finds any of these pages in a text, whichever ending its path has there."""
    names = set()
    for url in pages:
        path = unquote(urls.target(url))
        if name := re.sub(r"(?:/index)?\.html?$", "", path).strip("/"):
            names.add(name)
    if not names:
        return None

    page = rf"(?:{'|'.join(map(re.escape, names))})(?:(?:/index)?\.(?:html?|md)|/)?"
    as_a_value = rf"""["'/>]{page}["'<#]"""
    in_prose = rf"""(?://[^/\s]+|[\s"'>(\[])/{page}(?:[\s?&)\]]|$)"""
    return re.compile(f"{as_a_value}|{in_prose}")
