"""The folder that people open. It is made from what is stored, so it can always be made again.

Every file takes the same three steps, whether it is added during a crawl or brought up to date after it:
`FolderLinks` makes an `Order`, a `FileMaker` stages the file, here or in a worker, and the `Installer` puts
it in place.
"""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from sitecrawl import workers
from sitecrawl.crawling.frontier import Frontier
from sitecrawl.crawling.prescan import PrescannedPage
from sitecrawl.model import media
from sitecrawl.model.captures import STALE, Capture, SavedFile
from sitecrawl.model.errors import writing
from sitecrawl.model.formatting import format_count
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import Outlink
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage import disk
from sitecrawl.storage.site import Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views import from_disk, listing, names
from sitecrawl.views.folder.installer import Delivery, Installer
from sitecrawl.views.folder.links import FolderLinks
from sitecrawl.views.folder.relink import FileMaker, Order, Staged
from sitecrawl.views.names import FileNames
from sitecrawl.views.rewrite import Place

# Edited files that a summary names. More would push the rest of it off the screen.
_MOST_NAMED = 10
# Files whose rows are committed together, as a commit costs about as much as a small file.
_BATCH = 100
# Bytes of the largest file that waits for a batch. Beside the work on a larger one, a commit costs nothing.
_LARGEST_IN_A_BATCH = 20_000


class Folder:
    """Decides which files a site's folder has, and what they are called."""

    def __init__(self, store: Store, frontier: Frontier | None = None) -> None:
        """`frontier` is that of the crawl that adds files, if one runs."""
        self._store = store
        self._manifest = store.manifest
        self._layout = store.layout
        self.view = SiteView(store)
        self._rewrites = bool(self.view.fact("rewrite"))

        self._in_the_way: list[str] = []  # files that are not ours, and have a name that a URL wanted
        self._names = FileNames(
            self.view.start, self._manifest.paths_beyond_ascii(), self._is_the_users, self._manifest
        )
        self.links = FolderLinks(self.view, self._names, frontier)
        self.installer = Installer(store, self.links)

        self._maker = FileMaker(self._layout, store.bodies, self.links)
        self.pool = workers.Pool(self._maker, partial(FileMaker.for_worker, self._layout))
        store.on_close(self.pool.close)

    # Names.

    def path_for(self, capture: Capture) -> str:
        """Return the path that a document has, or will most likely have once its run is accepted."""
        url = self.view.alias(capture.url, capture) or capture.url
        path = self._manifest.path(url)
        if path and _fits(path, capture):
            return path
        return self._names.propose(capture.url, capture.media_type)

    def front_place(self) -> Place | None:
        """Return where the start page lies, or the list that stands in for it."""
        if listing.is_needed(self.view):
            return Place(from_disk.FRONT_PAGE)
        return self.links.place(self.view.start) or self.links.place(self.view.front)

    def assign_files(self) -> None:
        """Give each document its row among the files. Nothing is written to the folder."""
        for capture in self._manifest.documents_not_shown():
            file = self._manifest.file(capture.url)
            if file and _fits(file.path, capture):
                file.capture = capture
                file.linked = STALE
                self._manifest.put_file(file)
                continue

            if file:  # it has become another sort of file; the old one stays until it is pruned
                file.retired = True
                self._manifest.put_file(file)
            if not self.view.alias(capture.url, capture):
                self._manifest.put_file(self._new_file(capture))

    def _new_file(self, capture: Capture) -> SavedFile:
        stated_name = capture.stated_name if capture.kind == Kind.LINK else ""
        return SavedFile(capture, self._names.give(capture.url, capture.media_type, stated_name))

    def _is_the_users(self, path: str) -> bool:
        """Return whether something lies under a name that the manifest has not given, and note it if so."""
        on_disk = self._layout.at(path)
        if not os.path.lexists(on_disk):
            return False
        if path == from_disk.FRONT_PAGE and from_disk.is_our_front_page(on_disk):
            return False
        self._in_the_way.append(path)
        return True

    # Writing.

    async def add(self, capture: Capture, at_hand: Document | bytes | None, links: Sequence[Outlink]) -> None:
        """Write the file of a URL that has none. `at_hand` is its body, if the crawl has that in memory."""
        file = self._new_file(capture)
        self._manifest.put_file(file)
        self.links.forget(capture.url)
        order = self._order(file, [link.url for link in links], [link.kind for link in links])

        staged = None
        if isinstance(at_hand, PrescannedPage):  # the worker still has the scan
            staged = await self.pool.follow_up(partial(FileMaker.stage, order=order))
        if not staged:
            with writing(self._layout.root):
                staged = self._maker.stage(order, at_hand)
        if staged:
            self.installer.install([Delivery(file, staged)])

    def update(self, relink: bool = True, hash_all: bool = False) -> None:
        """Make the folder show what is stored, now that no more is expected.

        With `relink`, links are brought up to date even in files that are whole. Without `hash_all`, a
        file counts as whole if it has the size and the date that it was given.
        """
        self.installer.unwritten.clear()
        self.assign_files()

        self.links.expect_no_more()
        self._write(self._outdated(relink, hash_all))
        if self.installer.unwritten:
            # New files that failed have lost their rows, so `relink` gives links to them their live address.
            self.links.forget_all()
            self._write(self._outdated(relink, hash_all=False))

        # Only now does no link lead to these, so a kill leaves none that is broken.
        self.delete(self._manifest.pruned_files())
        self.links.forget_all()
        self._write_front_page()
        self._manifest.commit()

    def _outdated(self, relink: bool, hash_all: bool) -> Iterator[tuple[SavedFile, Order]]:
        """Yield the files that are not in place, or whose links now lead elsewhere."""
        for file in self._manifest.files("pruned IS NULL"):
            self.links.forget(file.capture.url)  # which keeps its caches small
            is_in_place = file.linked != STALE and self.installer.is_in_place(file, hash_all)
            if is_in_place and (file.retired or not relink):
                continue

            links, kinds, *_ = file.capture.link_columns()
            order = self._order(file, links, kinds)
            if not is_in_place or order.digest != file.linked:
                self._rescue_body(file)
                yield file, order

    def _order(self, file: SavedFile, links: Sequence[Url], kinds: Sequence[Kind]) -> Order:
        if self._rewrites and file.capture.media_type in media.DOCUMENTS:
            return self.links.order(file, links, kinds)
        return Order(file.capture, file.path, digest="", places={}, embedded={})

    def _rescue_body(self, file: SavedFile) -> None:
        """Set an edited large file aside before it is staged anew, as it may be the stored body itself."""
        if file.capture.is_large and self._store.body(file.capture):
            with suppress(OSError):  # the installer meets the error again
                self.installer.set_aside_if_edited(file, coming=file.capture.sha256)

    def _write(self, orders: Iterable[tuple[SavedFile, Order]]) -> None:
        """Stage files in the pool, and install them in batches."""
        in_the_pool = deque[SavedFile]()  # in the order in which the results come

        def calls() -> Iterator[tuple[Callable[[FileMaker], Staged | None], int]]:
            for file, order in orders:
                in_the_pool.append(file)
                yield partial(FileMaker.stage, order=order), file.capture.size

        batch: list[Delivery] = []
        try:
            with writing(self._layout.root):
                for staged in self.pool.each(calls()):
                    file = in_the_pool.popleft()
                    if staged:  # else its body is lost, and whatever lies in the folder stays
                        batch.append(Delivery(file, staged))
                    if len(batch) >= _BATCH or file.capture.size > _LARGEST_IN_A_BATCH:
                        self._install_and_empty(batch)
                        self._store.tick()
        finally:
            self._install_and_empty(batch)  # even on a full disk, so that the next try has less to do

    def _install_and_empty(self, batch: list[Delivery]) -> None:
        try:
            self.installer.install(batch)
        finally:
            batch.clear()

    def _write_front_page(self) -> None:
        """Give the folder an index.html, if the site has none."""
        path = self._layout.at(from_disk.FRONT_PAGE)
        is_the_users = os.path.lexists(path) and not from_disk.is_our_front_page(path)
        if is_the_users or self._manifest.has_path(from_disk.FRONT_PAGE):
            return

        content = self._front_page()
        if not content:
            with writing(self._layout.root):
                disk.remove(path)
        elif disk.sha256_of(path) != hashlib.sha256(content).hexdigest():
            staged = self._layout.staging / "front"
            with writing(self._layout.root):
                staged.write_bytes(content)
                disk.move(str(staged), path)

    def _front_page(self) -> bytes | None:
        if listing.is_needed(self.view):
            return from_disk.marked(listing.render(self.view, self._link_from_the_top))
        place = self.front_place()
        return from_disk.front_page(place.path, place.fragment) if place else None

    def _link_from_the_top(self, url: Url) -> str:
        place = self.links.place(url)
        return names.relative("", place.path) if place else url

    def delete(self, files: Iterable[SavedFile]) -> None:
        """Take files out of the folder. Their captures stay."""
        for file in files:
            self.installer.delete(file)

    def notes(self) -> Iterator[str]:
        """Tell the user what became of their own files."""
        if self._in_the_way:
            strangers = f"{format_count(len(self._in_the_way), 'file')} that no save has made"
            yield (
                f"The folder had {strangers}, such as {self._in_the_way[0]}. Nothing was overwritten: "
                "the new files have ~ in their names. For a clean copy, use another `out=DIR`."
            )

        set_aside = self.installer.set_aside
        if set_aside:
            edited = format_count(len(set_aside), "file")
            yield f"Set aside, with your changes: {edited} that had been edited in the folder."
            yield from (f"      {path}" for path in set_aside[:_MOST_NAMED])
        if len(set_aside) > _MOST_NAMED:
            yield f"      and {len(set_aside) - _MOST_NAMED:,} more in {self._layout.edited}"


def _fits(path: str, capture: Capture) -> bool:
    """Return whether a browser would open a file of this name as the capture's type."""
    return not media.extension(path, capture.media_type)
