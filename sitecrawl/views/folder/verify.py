"""Checking a copy with no network: its files and stored bodies, each local reference, and its ledger."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from urllib.parse import quote, unquote

from sitecrawl import workers
from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture, SavedFile
from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.model.kinds import EMBEDDED, NEVER_FETCHED, Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.storage import disk
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite, Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import ledger
from sitecrawl.views.folder.writer import Folder

# Stored files are read as if they were served from here, so that a link which leaves the folder shows.
_HERE = "http://copy.invalid/site/"
_REMEMBERED = 20_000  # paths
_Stored = tuple[str, str, str | None]  # a document's path, media type and charset


@dataclass
class VerifyResult:
    """What a check of one copy found."""

    name: str
    files: int = 0
    references: int = 0
    damage: list[str] = field(default_factory=list)
    # What the copy still needs the network for: (is it loaded, rather than clicked?, why) to URL to file.
    online: defaultdict[tuple[bool, str], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    notes: list[str] = field(default_factory=list)

    def lines(self, shown: int | None) -> Iterator[str]:
        """Yield the result as text, naming `shown` URLs of each sort, or all of them."""
        state = format_count(len(self.damage), "fault") if self.damage else "no damage"
        checked = f"{format_count(self.files, 'file')} and {format_count(self.references, 'local reference')}"
        yield f"{self.name}: {checked} checked, {state}."
        yield from _some([f"  {fault}" for fault in self.damage], shown and 10 * shown)
        if self.online:
            yield "Still needs the network:"
        for (loaded, reason), found in sorted(self.online.items(), reverse=True):
            yield f"  {format_count(len(found), 'asset' if loaded else 'link')}: {reason}"
            yield from _some([f"      {shortened(url)} (in {path})" for url, path in found.items()], shown)
        yield from self.notes


def _some(lines: list[str], shown: int | None) -> Iterator[str]:
    yield from map(printable, lines[:shown])
    if shown and len(lines) > shown:
        yield f"      and {len(lines) - shown:,} more (--all names them)"


def _references_in(layout: Layout, stored: _Stored) -> list[tuple[Url, Kind]]:
    path, media_type, charset = stored
    document = Document(Path(layout.at(path)).read_bytes(), Url(_HERE + quote(path)), media_type, "", charset)
    return [(url, kind) for url, kind in document.targets if kind is not Kind.GUESS]


class _Check:
    def __init__(self, site: SavedSite) -> None:
        self._site, self._layout, self._manifest = site, site.layout, site.manifest
        self._view = SiteView(site)
        self._exists = lru_cache(_REMEMBERED)(lambda path: os.path.isfile(site.layout.at(path)))
        self.result = VerifyResult(site.layout.name)
        self._repair = f"`verify={site.layout.root}` --repair rebuilds the folder, with no network."

    def run(self, mention_scripts: bool) -> VerifyResult:
        documents: dict[_Stored, int] = {}  # with their sizes
        for file in self._manifest.files():
            capture = file.capture
            self.result.files += 1
            if mention_scripts and (capture.media_type == media.SCRIPT or capture.has(traits.SHELL)):
                self._note("It has scripts, and what those ask for was not checked. --browser checks that.")
            if self._is_whole(file) and capture.links and capture.media_type in media.DOCUMENTS:
                if file.linked:
                    documents[file.path, capture.media_type, capture.charset] = capture.size
                else:
                    self._note("It was saved with rewrite=0, so its links were not checked.")
        read = workers.each(partial(partial, _references_in, self._layout), documents.items())
        for (path, _, _), references in zip(documents, read, strict=True):
            self._check_references(path, references)
        for capture in self._manifest.captures("sha256 != ''"):
            if not self._site.is_whole(capture):
                self._lost(capture)
        for imbalance in ledger.imbalances(self._view):
            self.result.damage.append(imbalance)
            self._note("Saving the site again writes the ledger anew.")
        if self._manifest.fact("unfinished"):
            self._note("This save is unfinished. The command that began it goes on from here.")
        if edited := sum(path.is_file() for path in self._layout.edited.rglob("*")):
            self._note(
                f"Set aside, as they had been edited: {format_count(edited, 'file')} in {self._layout.edited}"
            )
        return self.result

    def _note(self, words: str) -> None:
        if words not in self.result.notes:
            self.result.notes.append(words)

    def _is_whole(self, file: SavedFile) -> bool:
        path = self._layout.at(file.path)
        if (found := disk.sha256_of(path)) == file.sha256:
            return True
        fault = "has changed since it was saved" if found else "cannot be read"
        self.result.damage.append(f"{file.path} {fault if os.path.lexists(path) else 'is missing'}")
        if os.path.isdir(path):
            self._note("Where a folder has taken a file's place, move it away first.")
        if self._site.is_whole(file.capture):
            self._note(self._repair)
        return False

    def _lost(self, capture: Capture) -> None:
        current = self._view.document(capture.url)
        is_current = current and (current.sha256, current.snapshot) == (capture.sha256, capture.snapshot)
        self.result.damage.append(
            f"the stored body of {capture.url} from run {capture.run} is lost or damaged"
        )
        if not capture.snapshot and self._site.body_in_folder(capture):
            self._note(self._repair)
        elif capture.held or (is_current and self._view.answers(capture.url)[0].sha256):
            self._note(
                "Saving the site again fetches a current body anew, if the site still has that version."
            )
        else:
            self._note("A body that the site no longer has can only come from a backup of the copy.")

    def _check_references(self, source: str, references: list[tuple[Url, Kind]]) -> None:
        for url, kind in references:
            if urls.host(url) != urls.host(_HERE):
                self.result.online[kind in EMBEDDED, self._reason(url, kind)].setdefault(url, source)
            elif kind is not Kind.FOLDER:
                self.result.references += 1
                path = unquote(url.partition("?")[0].removeprefix(_HERE))
                if not (url.startswith(_HERE) and self._exists(path)):
                    self.result.damage.append(f"{source} refers to {path}, which is not there")

    def _reason(self, url: Url, kind: Kind) -> str:
        if kind in NEVER_FETCHED:
            return "forms and the like, which need the live site"
        return (self._view.why_missing(url) or SkipReason.NOT_YET).with_remedy


def verify(layout: Layout, mention_scripts: bool = True) -> VerifyResult | None:
    """Check a copy. Return None if no save of it ever got its start page."""
    with SavedSite(layout) as site:
        return _Check(site).run(mention_scripts) if site.start else None


def repair(layout: Layout) -> Iterator[str]:
    """Rebuild the folder from what is stored, and yield what was done."""
    with Store(layout) as store:
        if not store.start:
            return
        for capture in store.manifest.documents():
            store.mend(capture)
        folder = Folder(store)
        folder.update(relink=bool(store.manifest.fact("unfinished")), hash_all=True)
        store.sync()
    yield f"{layout.name}: {format_count(folder.written, 'file')} rebuilt."
    yield from map(printable, (*folder.unwritten.values(), *folder.notes()))
