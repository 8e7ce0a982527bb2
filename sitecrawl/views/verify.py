"""Checking a copy with no network: each file against its hash, and each local reference against the disk."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from sitecrawl.mirror import traits
from sitecrawl.model import limits, media, urls
from sitecrawl.model.captures import SavedFile
from sitecrawl.model.formatting import format_count, printable, shortened
from sitecrawl.model.kinds import EMBEDDED, NEVER_FETCHED, Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.storage.bodies import has_hash
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite

# Stored files are read as if they were served from here, so that a link which leaves the folder shows.
_HERE = "http://copy.invalid/site/"
_REMEMBERED = 20_000  # paths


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


class _Check:
    def __init__(self, site: SavedSite) -> None:
        self._site, self._layout, self._manifest = site, site.layout, site.manifest
        self._exists = lru_cache(_REMEMBERED)(lambda path: os.path.isfile(site.layout.at(path)))
        self.result = VerifyResult(site.layout.name)

    def run(self, mention_scripts: bool) -> VerifyResult:
        for file in self._manifest.files():
            self.result.files += 1
            if mention_scripts and (file.capture.media_type == media.SCRIPT or file.has(traits.SHELL)):
                self._note("It has scripts, and what those ask for was not checked. --browser checks that.")
            if self._is_whole(file) and file.links and file.capture.media_type in media.DOCUMENTS:
                self._references(file)
        if self._manifest.fact("unfinished"):
            self._note("This save is unfinished. The command that began it goes on from here.")
        elif self.result.damage:
            self._note("To repair it, save the site again into the same folder.")
        return self.result

    def _note(self, words: str) -> None:
        if words not in self.result.notes:
            self.result.notes.append(words)

    def _is_whole(self, file: SavedFile) -> bool:
        path, damage = self._layout.at(file.path), []
        if not os.path.lexists(path):
            damage.append(f"{file.path} is missing")
        elif not os.access(path, os.R_OK):
            damage.append(f"{file.path} cannot be read")
        elif not has_hash(path, file.stored_sha256):
            damage.append(f"{file.path} has changed since it was saved")
        if not all(map(self._site.body_file, file.stored_bodies)):
            damage.append(f"the original of {file.path} is missing or damaged")
        self.result.damage += damage
        return not damage

    def _references(self, file: SavedFile) -> None:
        if not file.linked:
            self._note("It was saved with rewrite=0, so its links were not checked.")
            return
        body = Path(self._layout.at(file.path)).read_bytes()
        document = Document(
            body, Url(_HERE + quote(file.path)), file.capture.media_type, "", file.capture.charset
        )
        for url, kind in dict.fromkeys(
            (r.url, r.kind) for r in document.references if r.url and r.kind is not Kind.GUESS
        ):
            if urls.host(url) != urls.host(_HERE):
                self.result.online[kind in EMBEDDED, self._reason(url, kind)].setdefault(url, file.path)
            elif kind is not Kind.FOLDER:
                self.result.references += 1
                path = unquote(url.partition("?")[0].removeprefix(_HERE))
                if not (url.startswith(_HERE) and self._exists(path)):
                    self.result.damage.append(f"{file.path} refers to {path}, which is not there")

    def _reason(self, url: Url, kind: Kind) -> str:
        # It may have been recorded without its tracking parameters.
        find, address = self._manifest.record, url.partition("?")[0]
        record = next(filter(None, map(find, (url, address, *self._manifest.with_queries(address)))), None)
        for _ in range(limits.HOPS):
            record = find(record.redirect) if record and record.redirect else record
        if kind in NEVER_FETCHED:
            return "forms and the like, which need the live site"
        reason = record.reason if record and record.reason else SkipReason.NOT_YET
        return reason.with_remedy


def verify(layout: Layout, mention_scripts: bool = True) -> VerifyResult | None:
    """Check a copy. Return None if no save of it ever got its start page."""
    with SavedSite(layout) as site:
        return _Check(site).run(mention_scripts) if site.start else None
