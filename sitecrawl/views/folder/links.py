"""Where the links of a folder's files lead.

A link to a saved file is relative, and any other keeps its live address. While a crawl runs, a link to a URL
that is still queued leads to the name that it will most likely get, so most files are written once. A digest
of where a file's links lead tells at the end whether it must be written again.
"""

import hashlib
from collections.abc import Sequence

from sitecrawl.crawling.frontier import Frontier
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture, SavedFile
from sitecrawl.model.kinds import LINK, SCRIPT, Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.storage.cache import SpillingCache
from sitecrawl.storage.view import SiteView
from sitecrawl.views.folder import relink
from sitecrawl.views.folder.relink import GO_INSIDE, NO_FILE, Order
from sitecrawl.views.names import FileNames
from sitecrawl.views.rewrite import Place

# Hexadecimal digits of a digest, as the manifest stores it. It only has to differ from the file's last one.
_DIGEST_LENGTH = 16
# Addresses. A save with more waiting is likely to be stopped or narrowed before their turn, and would then
# have to write most of its pages again. So a link to a waiting page stays live until the end of the run.
_LONGEST_TRUSTED_QUEUE = 50_000


class FolderLinks:
    """Says which file stands for a URL. It only reads the store, and remembers each answer."""

    def __init__(self, view: SiteView, names: FileNames, frontier: Frontier | None) -> None:
        """With a `frontier`, what that has queued counts as saved, until `expect_no_more`."""
        self._view = view
        self._manifest = view.site.manifest
        self._names = names
        self._frontier = frontier
        self._may_be_unfinished = not frontier  # after an early stop, most links lead to unknown addresses
        self._places = SpillingCache[Place | None]()
        self._embedded = SpillingCache[Capture | None]()  # scripts, sprites and masks
        self._hosts = self._captured_hosts()

    def _captured_hosts(self) -> set[str]:
        return {*urls.twins(self._view.start), *map(urls.host, self._manifest.origins())}

    def expect_no_more(self) -> None:
        """From now on, let links lead only to what is saved."""
        if self._frontier:
            self._may_be_unfinished = self._frontier.waiting > 0
        self._frontier = None
        self.forget_all()

    def forget(self, url: Url) -> None:
        """Note that a URL may lead elsewhere now."""
        self._hosts.add(urls.host(url))
        self._places.discard(url)
        self._embedded.discard(url)

    def forget_all(self) -> None:
        self._hosts = self._captured_hosts()
        self._places.clear()
        self._embedded.clear()

    def place(self, url: Url, kind: Kind = LINK) -> Place | None:
        """Return where in the folder a link leads, or None if it keeps its live address."""
        if kind in NO_FILE:
            has_files = kind is Kind.FOLDER and urls.host(url) in self._hosts
            return Place(self._names.folder(url)) if has_files else None

        recent = self._places.recent
        if url in recent:
            return recent[url]
        if self._is_plainly_unsaved(url):  # these are too many to remember
            return None
        self._places.recall([url])
        if url not in recent:
            recent[url] = self._find_place(url)
        return recent[url]

    def _is_plainly_unsaved(self, url: Url) -> bool:
        """Return whether a URL can be seen to have no file, without resolving it."""
        if urls.host(url) not in self._hosts:
            return not self._queued_kind(url)
        return self._may_be_unfinished and self._view.is_unknown(url)

    def _find_place(self, url: Url) -> Place | None:
        end, fragment, answer = self._view.resolve(url)
        path = self._manifest.path(end) if answer and answer.sha256 else None
        if path:
            return Place(path, fragment)

        kind = self._queued_kind(end)
        if kind:
            return Place(self._names.propose(end, media.guess(end, kind)), fragment)
        return None

    def _queued_kind(self, url: Url) -> Kind | None:
        """Return the kind of a URL that will most likely be saved."""
        if not self._frontier:
            return None
        record = self._frontier.get(url)
        if not record or not record.pending or record.kind is Kind.GUESS:
            return None
        if record.kind is LINK and self._frontier.waiting > _LONGEST_TRUSTED_QUEUE:
            return None
        return record.kind

    def capture(self, url: Url) -> Capture | None:
        """Return what is saved of a script, a sprite or a mask."""
        recent = self._embedded.recent
        if url not in recent:
            self._embedded.recall([url])
        if url not in recent:
            found = self._view.find(url)
            recent[url] = found.capture if found else None
        return recent[url]

    def order(self, file: SavedFile, links: Sequence[Url], kinds: Sequence[Kind]) -> Order:
        """Gather all that the rewriting of a document depends on."""
        self._places.recall(links)
        places: dict[Url, Place | None] = {}
        destinations = []
        scripts = []
        inside = []
        for url, kind in zip(links, kinds, strict=True):
            place = self.place(url, kind)
            destinations.append(place.path + place.fragment if place else "")
            if kind not in NO_FILE:
                places[url] = place
            if kind is SCRIPT:
                scripts.append(url)
            elif kind in GO_INSIDE:
                inside.append(url)
        embedded = {url: self.capture(url) for url in scripts + inside}

        # Digests are stored. A change to what goes into one has every file of every copy written again.
        charsets = [relink.script_charset(embedded[url], file.capture) or "" for url in scripts]
        routers = [traits.ROUTER for url in scripts if relink.is_router(embedded[url])]
        bodies = [capture.sha256 for capture in map(embedded.get, inside) if capture]
        digest = hashlib.sha256("\n".join(destinations + charsets + routers + bodies).encode()).hexdigest()
        return Order(file.capture, file.path, digest[:_DIGEST_LENGTH], places, embedded)
