"""Checking a copy with no network: each file against its hash, and each local reference against the disk."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from sitecrawl import urls
from sitecrawl.kinds import EMBEDDED, NEVER_FETCHED, Kind
from sitecrawl.mirror.account import NEED_A_SERVER
from sitecrawl.mirror.layout import Layout, sha256_of
from sitecrawl.mirror.manifest import Manifest
from sitecrawl.mirror.records import File
from sitecrawl.reasons import Why
from sitecrawl.scan.document import Document
from sitecrawl.urls import Url
from sitecrawl.walk.entry import Entry
from sitecrawl.words import count_words, printable, shortened

# Stored files are read as if they were served from here, so that a link which leaves the folder shows.
_HERE = "http://copy.invalid/site/"


@dataclass
class Findings:
    name: str
    files: int = 0
    references: int = 0
    damage: list[str] = field(default_factory=list)
    # What the copy still needs the network for: (is it loaded, rather than clicked?, why) to URL to file.
    online: defaultdict[tuple[bool, str], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    notes: list[str] = field(default_factory=list)

    def lines(self, shown: int | None) -> Iterator[str]:
        """`shown` is how many to name of each sort; None names all."""
        state = count_words(len(self.damage), "fault") if self.damage else "no damage"
        checked = f"{count_words(self.files, 'file')} and {count_words(self.references, 'local reference')}"
        yield f"{self.name}: {checked} checked, {state}."
        yield from _some([f"  {fault}" for fault in self.damage], shown and 10 * shown)
        if self.online:
            yield "Still needs the network:"
        for (loaded, why), found in sorted(self.online.items(), reverse=True):
            yield f"  {count_words(len(found), 'asset' if loaded else 'link')}: {why}"
            yield from _some([f"      {shortened(url)} (in {path})" for url, path in found.items()], shown)
        yield from self.notes


def _some(lines: list[str], shown: int | None) -> Iterator[str]:
    yield from map(printable, lines[:shown])
    if shown and len(lines) > shown:
        yield f"      and {len(lines) - shown:,} more (--all names them)"


class _Check:
    def __init__(self, site: Layout, manifest: Manifest) -> None:
        self._site, self._manifest = site, manifest
        self._entries = {entry.url: entry for entry in manifest.entries()}
        self._by_address = {url.partition("?")[0]: entry for url, entry in self._entries.items()}
        self._exists: dict[str, bool] = {}
        self.findings = Findings(site.name)

    def run(self) -> Findings:
        for file in self._manifest.files():
            self.findings.files += 1
            if self._is_whole(file) and file.links:
                self._references(file)
        if self._manifest.fact("unfinished"):
            self._note("This save is unfinished. The command that began it goes on from here.")
        elif self.findings.damage:
            self._note("To repair it, save the site again into the same folder.")
        return self.findings

    def _note(self, words: str) -> None:
        if words not in self.findings.notes:
            self.findings.notes.append(words)

    def _is_whole(self, file: File) -> bool:
        copies = [(str(file.path), self._site.stored(file), file.stored_sha256)]
        if file.rewritten:
            copies.append((f"the original of {file.path}", self._site.kept(file), file.sha256))
        before = len(self.findings.damage)
        for name, path, sha256 in copies:
            try:
                if sha256_of(path) != sha256:
                    self.findings.damage.append(f"{name} has changed since it was saved")
            except OSError as error:
                fault = (
                    "is missing"
                    if isinstance(error, FileNotFoundError)
                    else f"cannot be read: {error.strerror}"
                )
                self.findings.damage.append(f"{name} {fault}")
        return len(self.findings.damage) == before

    def _references(self, file: File) -> None:
        if not file.linked:
            self._note("It was saved with rewrite=0, so its links were not checked.")
            return
        body = self._site.stored(file).read_bytes()
        document = Document(body, Url(_HERE + quote(file.path)), file.media_type, "", file.charset)
        for url, kind in dict.fromkeys((r.url, r.kind) for r in document.references if r.url):
            if kind in NEED_A_SERVER:
                self._note(f"Its {NEED_A_SERVER[kind]} need a server: see the serve command.")
            if urls.host(url) != urls.host(_HERE):
                self.findings.online[kind in EMBEDDED, self._why(url, kind)].setdefault(url, file.path)
            elif kind is not Kind.FOLDER:
                self.findings.references += 1
                path = unquote(url.partition("?")[0].removeprefix(_HERE))
                if path not in self._exists:
                    self._exists[path] = url.startswith(_HERE) and self._site.at(path).is_file()
                if not self._exists[path]:
                    self.findings.damage.append(f"{file.path} refers to {path}, which is not there")

    def _why(self, url: Url, kind: Kind) -> str:
        # It may have been recorded without its tracking parameters.
        entry: Entry | None = self._entries.get(url) or self._by_address.get(url.partition("?")[0])
        seen = set()
        while entry and entry.redirect and entry not in seen:
            seen.add(entry)
            entry = self._entries.get(entry.redirect)
        if kind in NEVER_FETCHED:
            return "forms and the like, which need the live site"
        why = entry.why if entry and entry.why else Why.NOT_YET
        return why.label + (f" ({why.remedy})" if why.remedy else "")


def verify(site: Layout) -> Findings | None:
    """None if no save of it ever got its start page."""
    with closing(Manifest(site.manifest)) as manifest:
        return _Check(site, manifest).run() if manifest.fact("start") else None
