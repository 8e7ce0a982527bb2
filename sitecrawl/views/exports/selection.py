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
        self._include, self._exclude = include, exclude
        self.left_out: set[Url] = set()
        documents = {entry.url: entry.capture for entry in contents.entries(self) if not entry.is_redirect}
        front = self.front
        chosen = {url: self._is_chosen(capture, front) for url, capture in documents.items()}
        unwanted = {url for url, is_chosen in chosen.items() if is_chosen is False}
        self.feeds_and_indexes = list(self._naming(documents, unwanted))  # that tell of a page which is out
        unwanted.update(self.feeds_and_indexes)
        wanted = {url for url, is_chosen in chosen.items() if is_chosen}
        used = self._reached(wanted, unwanted, lambda url: [documents[url]] if url in documents else [])
        # The copy keeps an attachment after its page has replaced it, or has been pruned.
        ever = site.manifest.captures("sha256 != '' AND NOT held")
        once_unwanted = {one.url for one in ever if self._is_chosen(one, front) is False} - wanted
        theirs = self._reached(unwanted | once_unwanted, wanted, site.manifest.versions) & documents.keys()
        orphans = {url for url, capture in documents.items() if include and capture.kind == Kind.LINK}
        self.left_out = (unwanted | theirs | orphans) - used

    def __reduce__(self) -> tuple[object, ...]:
        return SelectedView, (self.site, self.run, self._include, self._exclude)

    def _is_chosen(self, capture: Capture, front: Url) -> bool | None:
        """Return None for a file, which goes with the pages that use it."""
        if self._exclude and urls.matches(self._exclude, capture.url):
            return False
        is_included = capture.url == front or bool(self._include and urls.matches(self._include, capture.url))
        if capture.is_page and capture.kind != Kind.FRAME:
            return is_included or not self._include
        return is_included or None

    def _reached(
        self, sources: Iterable[Url], barred: set[Url], versions: Callable[[Url], list[Capture]]
    ) -> set[Url]:
        """Return some documents, and those that they lead to without passing through `barred`."""
        waiting = list(sources)
        reached = set(waiting)
        while waiting:
            documents = (one for one in versions(waiting.pop()) if one.sha256)
            for url in {link.url for one in documents for link in contents.outlinks(self, one)}:
                target = found.capture.url if (found := self.find(url)) else None
                if target and target not in reached and target not in barred:
                    reached.add(target)
                    waiting.append(target)
        return reached

    def _naming(self, documents: dict[Url, Capture], unwanted: set[Url]) -> Iterator[Url]:
        paths = (unquote(urls.target(url)) for url in unwanted if documents[url].is_page)
        names = {re.sub(r"(?:/index)?\.html?$", "", path).strip("/") for path in paths} - {""}
        if not names:
            return
        name = rf"(?:{'|'.join(map(re.escape, names))})(?:(?:/index)?\.(?:html?|md)|/)?"
        named = re.compile(rf"""["'/>]{name}["'<#]|(?://[^/\s]+|[\s"'>(\[])/{name}(?:[\s?&)\]]|$)""")
        for url, capture in documents.items():
            is_data = _DATA.search(capture.media_type) and "image" not in capture.media_type
            is_index = SEARCH_INDEX.search(url) or _WHOLE_SITE_AS_TEXT.search(url)
            if capture.is_page or url in unwanted or not (is_data or is_index):
                continue
            body = self.site.read(capture) if capture.size <= limits.DOCUMENT_SIZE else None
            text = unquote((body or b"").decode(errors="replace")).replace("\\/", "/").replace("&amp;", "&")
            if named.search(text) or ".pf_" in url:  # Pagefind's pieces are compressed
                yield url

    def resolve(self, url: Url) -> Resolved:
        resolved = super().resolve(url)
        is_barred = self.left_out and self._exclude and urls.matches(self._exclude, url)
        return Resolved(url, "", None) if is_barred or resolved.url in self.left_out else resolved
