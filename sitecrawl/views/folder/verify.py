"""Checking a copy with no network: its files and stored bodies, each local reference, and its ledger."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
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
from sitecrawl.storage.erasing import HIDDEN
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite, Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views.archive import ledger
from sitecrawl.views.folder.writer import Folder

# Stored files are read as if they were served from here, so that a link which leaves the folder shows.
_HERE = "http://copy.invalid/site/"
# Paths that are remembered to exist or not. It bounds memory, and holds the menus that every page repeats.
_REMEMBERED_PATHS = 20_000
# A result lists this many times more faults than URLs, since a fault matters more than a link to the network.
_FAULTS_PER_URL = 10


class _DocumentFile(NamedTuple):
    """A file of the folder that has references."""

    path: str
    media_type: str
    charset: str | None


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

        faults_shown = _FAULTS_PER_URL * shown if shown is not None else None
        yield from _some([f"  {fault}" for fault in self.damage], faults_shown)

        if self.online:
            yield "Still needs the network:"
        for (is_loaded, reason), sources in sorted(self.online.items(), reverse=True):
            yield f"  {format_count(len(sources), 'asset' if is_loaded else 'link')}: {reason}"
            yield from _some([f"      {shortened(url)} (in {path})" for url, path in sources.items()], shown)
        yield from self.notes


def _some(lines: list[str], shown: int | None) -> Iterator[str]:
    yield from map(printable, lines[:shown])
    if shown and len(lines) > shown:
        yield f"      and {len(lines) - shown:,} more (--all names them)"


class _ReferenceReader:
    """The job of a check's pool: it finds the references in a file as it lies in the folder."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def __call__(self, file: _DocumentFile) -> list[tuple[Url, Kind]]:
        body = Path(self._layout.at(file.path)).read_bytes()
        document = Document(body, Url(_HERE + quote(file.path)), file.media_type, "", file.charset)
        return [(url, kind) for url, kind in document.targets if kind is not Kind.GUESS]


class _Check:
    """One check of one copy."""

    def __init__(self, site: SavedSite) -> None:
        self._site = site
        self._layout = site.layout
        self._manifest = site.manifest
        self._view = SiteView(site)
        self._result = VerifyResult(site.layout.name)
        # `hints.format_hints` turns the part in backticks into the command that the user would type.
        self._repair_note = f"`verify={site.layout.root}` --repair rebuilds the folder, with no network."

    def run(self, mention_scripts: bool) -> VerifyResult:
        documents = self._check_files(mention_scripts)
        self._check_references(documents)
        self._check_bodies()
        for imbalance in ledger.imbalances(self._view):
            self._result.damage.append(imbalance)
            self._note("Saving the site again writes the ledger anew.")

        if self._manifest.is_unfinished():
            self._note("This save is unfinished. The command that began it goes on from here.")
        if any(self._manifest.captures(HIDDEN)):
            self._note("A removal was cut short, and has not erased all. The same command finishes it.")
        edited = sum(path.is_file() for path in self._layout.edited.rglob("*"))
        if edited:
            files = format_count(edited, "file")
            self._note(f"Set aside, as they had been edited: {files} in {self._layout.edited}")
        return self._result

    def _note(self, note: str) -> None:
        if note not in self._result.notes:
            self._result.notes.append(note)

    def _check_files(self, mention_scripts: bool) -> dict[_DocumentFile, int]:
        """Hash every file. Return the whole ones whose links were rewritten, with their sizes."""
        documents = {}
        for file in self._manifest.files("pruned IS NULL"):  # the others are on their way out
            capture = file.capture
            self._result.files += 1
            if mention_scripts and (capture.media_type == media.SCRIPT or capture.has(traits.SHELL)):
                self._note("It has scripts, and what those ask for was not checked. --browser checks that.")

            sha256 = disk.sha256_of(self._layout.at(file.path))
            is_yet_to_be_replaced = sha256 is not None and sha256 == file.replacing  # as a kill leaves it
            if sha256 != file.sha256 and not is_yet_to_be_replaced:
                self._report_file(file, is_readable=sha256 is not None)
            elif not capture.links or capture.media_type not in media.DOCUMENTS:
                continue
            elif file.linked:
                documents[_DocumentFile(file.path, capture.media_type, capture.charset)] = capture.size
            else:
                self._note("It was saved with rewrite=0, so its links were not checked.")
        return documents

    def _report_file(self, file: SavedFile, is_readable: bool) -> None:
        path = self._layout.at(file.path)
        if is_readable:
            fault = "has changed since it was saved"
        elif os.path.lexists(path):
            fault = "cannot be read"
        else:
            fault = "is missing"
        self._result.damage.append(f"{file.path} {fault}")

        if os.path.isdir(path):
            self._note("Where a folder has taken a file's place, move it away first.")
        if self._site.is_whole(file.capture):
            self._note(self._repair_note)

    def _check_references(self, documents: dict[_DocumentFile, int]) -> None:
        """See that each local reference leads to a file, and note those that need the network."""

        @lru_cache(_REMEMBERED_PATHS)
        def exists(path: str) -> bool:
            return os.path.isfile(self._layout.at(path))

        local_host = urls.host(_HERE)
        readings = workers.each(partial(_ReferenceReader, self._layout), documents.items())
        for source, references in zip(documents, readings, strict=True):
            for url, kind in references:
                if urls.host(url) != local_host:
                    is_loaded = kind in EMBEDDED
                    reason = self._why_online(url, kind)
                    sources = self._result.online[is_loaded, reason]
                    sources.setdefault(url, source.path)
                elif kind is not Kind.FOLDER:
                    self._result.references += 1
                    path = unquote(url.partition("?")[0].removeprefix(_HERE))
                    if not url.startswith(_HERE) or not exists(path):
                        self._result.damage.append(f"{source.path} refers to {path}, which is not there")

    def _why_online(self, url: Url, kind: Kind) -> str:
        if kind in NEVER_FETCHED:
            return "forms and the like, which need the live site"
        reason = self._view.why_missing(url) or SkipReason.NOT_YET
        return reason.with_remedy

    def _check_bodies(self) -> None:
        for capture in self._manifest.captures("sha256 != ''"):
            if not self._site.is_whole(capture):
                fault = f"the stored body of {capture.url} from run {capture.run} is lost or damaged"
                self._result.damage.append(fault)
                self._note(self._remedy_for_lost(capture))

    def _remedy_for_lost(self, capture: Capture) -> str:
        if not capture.snapshot and self._site.body_in_folder(capture):
            return self._repair_note

        answers = self._view.answers(capture.url)
        is_latest = bool(answers) and _same_bodies(answers[0], capture)
        if capture.held or is_latest:
            return "Saving the site again fetches a file anew, if the site still has that version."
        return "A version that the site no longer has can only come from a backup of the copy."


def _same_bodies(first: Capture, second: Capture) -> bool:
    return (first.sha256, first.snapshot) == (second.sha256, second.snapshot)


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
        # An unfinished save leaves links to files that it only expected.
        folder.update(relink=store.manifest.is_unfinished(), hash_all=True)
        store.sync()

    yield f"{layout.name}: {format_count(folder.installer.written, 'file')} rebuilt."
    yield from map(printable, folder.installer.unwritten.values())
    yield from map(printable, folder.notes())
