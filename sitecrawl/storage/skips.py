"""What the user has told a site's saves to leave out, with `skip` or `remove`.

The list is a file of its own beside the manifest, since `skip` must work while a save holds the lock.
"""

import json
import os
from dataclasses import asdict, dataclass, field

from sitecrawl.model import patterns
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.patterns import Matcher
from sitecrawl.model.reasons import SkipReason
from sitecrawl.storage import disk
from sitecrawl.storage.layout import Layout

# Seconds to wait for another command that is changing the list, which takes it a moment.
_WAIT = 10


@dataclass
class Skip:
    """One entry. A single address that was removed is known only by its mark, as it may name a person."""

    pattern: str | None
    removed: bool = False
    # Of removed addresses: the one that was typed, if it had no *, those that led to the same pages, and
    # those of the files that went with them.
    marks: list[str] = field(default_factory=list)
    bodies: list[str] = field(
        default_factory=list
    )  # their hashes, as a site may show them at other addresses too

    def is_for(self, pattern: str) -> bool:
        own_mark = patterns.mark(self.pattern) if self.pattern else self.marks[0]
        return own_mark == patterns.mark(pattern)


class SkipList:
    """The list of one site, as it was when it was last read."""

    def __init__(self, layout: Layout) -> None:
        self._path = layout.skips
        self._stamp: tuple[int, ...] | None = None
        self._use([])
        self.reload()

    def _use(self, entries: list[Skip]) -> None:
        self.entries = entries
        self.removed_bodies = {sha256 for entry in entries for sha256 in entry.bodies}
        self._skipped = _matcher([entry for entry in entries if not entry.removed])
        self._removed = _matcher([entry for entry in entries if entry.removed])

    @property
    def was_ever_written(self) -> bool:
        return self._stamp is not None

    def reload(self) -> bool:
        """Read the file again if it has changed. Return whether it has."""
        try:
            found = os.stat(self._path)
            stamp = (found.st_ino, found.st_size, found.st_mtime_ns)
            if stamp == self._stamp:
                return False
            self._use([Skip(**fields) for fields in json.loads(self._path.read_bytes())])
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (
            OSError,
            ValueError,
            TypeError,
        ) as error:  # without it, a save would bring back what was removed
            raise CrawlError(f"cannot read {self._path} ({error}). Restore it from a backup") from None
        self._stamp = stamp
        return True

    def reason(self, url: str) -> SkipReason | None:
        """Return why the list bars a URL, if it does."""
        if not self.entries:
            return None
        if self._removed.matches(url):
            return SkipReason.REMOVED
        return SkipReason.SKIPPED if self._skipped.matches(url) else None

    def find(self, pattern: str) -> Skip | None:
        return next((entry for entry in self.entries if entry.is_for(pattern)), None)

    def put(self, pattern: str, entry: Skip | None) -> None:
        """Replace the entry for a pattern, or with None take it out."""
        with disk.locked(self._path.with_suffix(".lock"), f"another command is changing {self._path}", _WAIT):
            self.reload()
            entries = [other for other in self.entries if not other.is_for(pattern)]
            if entry:
                entries.append(entry)
            disk.write_whole(self._path, json.dumps([asdict(kept) for kept in entries], indent=1) + "\n")
        self._use(entries)


def _matcher(entries: list[Skip]) -> Matcher:
    marks = [mark for entry in entries for mark in entry.marks]
    return Matcher([entry.pattern for entry in entries if entry.pattern], marks)
