"""Bodies under their hashes, in three forms.

    ab/abcd….zst      compressed with Zstandard
    ab/abcd….patch    compressed against another body, which is never a patch itself
    ab/abcd…          large, and as it was served

Large files are mostly media, which compression does not shrink, and which a player reads in ranges. No body
is handed out unless it has its hash, so one that a kill or a power cut has torn only counts as lost.
"""

import hashlib
import io
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sitecrawl.download.decoding import zstd
from sitecrawl.model import limits, media
from sitecrawl.model.captures import Capture
from sitecrawl.model.messages import Body
from sitecrawl.parsing.document import Document
from sitecrawl.storage import disk

# The endings of the three forms.
_PACKED = ".zst"
_PATCH = ".patch"
_PLAIN = ""
_UNFINISHED = ".part"
_READ_ERRORS = (OSError, EOFError, zstd.ZstdError)
# Zstandard's quickest level, so that storing keeps up with a crawl.
_LEVEL = 1

_HASH_SIZE = 32  # bytes of a SHA-256
# A patch begins with a skippable frame (RFC 8878, 3.1.2) that holds the hash of its base.
_BASE_FRAME = struct.pack("<II", 0x184D2A50, _HASH_SIZE)
# Bytes. A smaller body takes one block of the disk either way.
_SMALLEST_PATCHED = 1024
# Bytes that Zstandard needs in a dictionary.
_SMALLEST_BASE = 9
# The largest window, as a power of two, that Zstandard's readers accept unasked.
_LARGEST_WINDOW_LOG = 27
# Bytes from which a body's like parts lie too far from those of its base for the usual search.
_FAR_APART = limits.MIB // 4


class StoredBody(NamedTuple):
    """A body that has been checked against its hash: in memory, or the first `size` bytes of a file."""

    size: int
    data: bytes = b""
    path: str | None = None

    @classmethod
    def of(cls, data: bytes) -> "StoredBody":
        return cls(len(data), data)

    def open(self) -> BinaryIO:
        return open(self.path, "rb") if self.path else io.BytesIO(self.data)

    def pieces(self, first: int = 0, end: int | None = None) -> Iterator[bytes]:
        """Yield the bytes from `first` up to `end`, a megabyte at a time."""
        if end is None:
            end = self.size
        left = end - first
        with self.open() as file:
            file.seek(first)
            while piece := file.read(min(left, limits.MIB)):
                yield piece
                left -= len(piece)

    def read(self) -> bytes:
        return b"".join(self.pieces()) if self.path else self.data


class BodyFolder:
    """The folder `bodies/` of one site."""

    def __init__(self, folder: Path, elsewhere: Mapping[str, Sequence[str]]) -> None:
        """`elsewhere` has the other places in which a copy of an earlier format may keep each body."""
        self._folder = folder
        self._elsewhere = elsewhere
        self._compressor = zstd.ZstdCompressor(_LEVEL)
        self._checked: dict[str, tuple[int, ...]] = {}  # the state in which each large file had its hash
        self._unsynced: list[str] = []

    # Reading.

    def get(self, sha256: str, size: int = limits.DOCUMENT_SIZE) -> StoredBody | None:
        """Return a body, unless it is lost. With its `size`, it is found in a file that was added to."""
        for read in (self._unpack, self._unpatch):
            with suppress(*_READ_ERRORS):
                data = read(sha256)
                if hashlib.sha256(data).hexdigest() == sha256:
                    return StoredBody.of(data)

        for path in (self._path(sha256, _PLAIN), *self._elsewhere.get(sha256, ())):
            if body := self.in_file(path, sha256, size):
                return body
        return None

    def document(
        self, capture: Capture, snapshot: bool = False, edit: Callable[[bytes], bytes] | None = None
    ) -> Document | None:
        """Parse a capture's body, or with `snapshot` the page as a browser built it, if there is one.

        One that is edited first is open to a `TagEditor` too. Return None if it is lost, or is no document.
        """
        if snapshot and capture.snapshot:
            body = self.get(capture.snapshot)
            media_type = media.HTML
            content_type = "text/html; charset=utf-8"
            charset = None
        elif capture.media_type in media.DOCUMENTS:
            body = self.get(capture.sha256, capture.size)
            media_type = capture.media_type
            content_type = capture.content_type
            charset = capture.charset
        else:
            return None
        if not body:
            return None

        data = edit(body.read()) if edit else body.read()
        return Document(data, capture.url, media_type, content_type, charset, controls=edit is not None)

    def in_file(self, path: str, sha256: str, size: int) -> StoredBody | None:
        """Return the body that a file begins with, if it does. A player's many requests cost one reading."""
        try:
            found = os.stat(path)
        except OSError:
            return None

        state = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        if self._checked.get(sha256) != state and disk.sha256_of(path, size) != sha256:
            return None
        if size > limits.MIB:
            self._checked[sha256] = state
        return StoredBody(min(size, found.st_size), path=path)

    def _unpack(self, sha256: str) -> bytes:
        with open(self._path(sha256, _PACKED), "rb") as file:
            return zstd.decompress(file.read())

    def _unpatch(self, sha256: str) -> bytes:
        with open(self._path(sha256, _PATCH), "rb") as file:
            base = self._unpack(_read_base(file))
            return zstd.decompress(file.read(), _dictionary(base))

    def _base_of(self, sha256: str) -> str | None:
        """Return the hash of the body that this one is a patch of, if it is a patch."""
        with suppress(OSError), open(self._path(sha256, _PATCH), "rb") as file:
            return _read_base(file)
        return None

    def _has(self, sha256: str, size: int) -> bool:
        # Most bodies are new, which this shows sooner than three failures to open a file.
        is_there = any(os.access(self._path(sha256, form), os.F_OK) for form in (_PACKED, _PATCH, _PLAIN))
        return is_there and self.get(sha256, size) is not None

    # Writing.

    def add(self, body: Body, like: str | None = None) -> None:
        """Store a body, unless it is there already, and whole. `like` is the version before it."""
        if self._has(body.sha256, body.size):
            return
        data = body.read()
        packed = self._compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)

        patch = None
        if like and len(data) >= _SMALLEST_PATCHED:
            patch = self._patch(data, base=self._base_of(like) or like)

        # Versions drift from their base. Once a patch saves little, a whole body becomes the next base.
        if patch and len(patch) < len(packed) / 2:
            self._write(body.sha256, _PATCH, [patch])
        else:
            self._write(body.sha256, _PACKED, [packed])

    def _patch(self, data: bytes, base: str) -> bytes | None:
        """Compress data against a stored body. Return None if that is lost, or too short."""
        try:
            earlier = self._unpack(base)
        except _READ_ERRORS:
            return None
        if len(earlier) < _SMALLEST_BASE or hashlib.sha256(earlier).hexdigest() != base:
            return None

        window_log = min(_LARGEST_WINDOW_LOG, (len(earlier) + len(data)).bit_length())
        options: Mapping[int, int] = {
            zstd.CompressionParameter.window_log: window_log,
            zstd.CompressionParameter.enable_long_distance_matching: len(data) > _FAR_APART,
        }
        patch = zstd.compress(data, options=options, zstd_dict=_dictionary(earlier))
        return _BASE_FRAME + bytes.fromhex(base) + patch

    def add_large(self, body: Body) -> None:
        """Store a body uncompressed. One that lies in a file is moved, and is read from here from now on."""
        if self._has(body.sha256, body.size):
            return
        if not body.path:
            self._write(body.sha256, _PLAIN, [body.read()])
            return

        path = self._path(body.sha256, _PLAIN)
        disk.move(str(body.path), path)
        body.path = Path(path)
        self._unsynced.append(path)

    def adopt(self, sha256: str, body: StoredBody, is_large: bool) -> None:
        """Store a body that lies in a file which stays where it is."""
        assert body.path
        if not is_large:
            self.add(Body(body.read()))
        elif os.path.getsize(body.path) > body.size:  # something was added to the file
            self._write(sha256, _PLAIN, body.pieces())
        elif not self._has(sha256, body.size):
            path = self._path(sha256, _PLAIN)
            disk.remove(path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            disk.share(body.path, path)
            self._unsynced.append(path)

    def separate(self, sha256: str, size: int, other_name: str) -> None:
        """Give a body a file of its own, if it is a hard link of a file that may no longer be one."""
        path = self._path(sha256, _PLAIN)
        is_linked = os.path.exists(path) and os.path.samefile(path, other_name)
        if not is_linked or disk.may_be_hard_linked(size):
            return
        if body := self.in_file(path, sha256, size):
            self._write(sha256, _PLAIN, body.pieces())

    def _write(self, sha256: str, form: str, pieces: Iterable[bytes]) -> None:
        path = self._path(sha256, form)
        folder = os.path.dirname(path)
        if not os.access(folder, os.F_OK):
            os.makedirs(folder, exist_ok=True)

        # A large body may have a second name in the folder, so it is never written in place.
        first_name = path + _UNFINISHED if form == _PLAIN else path
        with open(first_name, "wb") as file:
            file.writelines(pieces)
        if first_name != path:
            disk.replace(first_name, path)
        self._unsynced.append(path)

    def take_unsynced(self) -> list[str]:
        """Return the paths that were written since the last call."""
        paths = self._unsynced
        self._unsynced = []
        return paths

    # Removing.

    def names(self) -> Iterator[str]:
        """Yield the name of each file in order, unfinished ones too. One subfolder is listed at a time."""
        for subfolder in sorted(self._folder.glob("[0-9a-f][0-9a-f]")):
            yield from sorted(name for name in os.listdir(subfolder) if name.startswith(subfolder.name))

    def set_free(self, needed: Iterator[str]) -> list[str]:
        """Return the names of the files that may be removed, given the needed hashes in order.

        A patch that is needed, and whose base is not, is first stored whole. Nothing is removed here, so
        that the caller can sync those new files before their patches and bases go.
        """
        spare, needed_patches = self._sort_out(needed)
        if not spare:
            return []

        leaving = set(spare)
        for sha256 in needed_patches:
            if f"{self._base_of(sha256)}{_PACKED}" not in leaving:
                continue
            if body := self.get(sha256):
                self._write(sha256, _PACKED, [zstd.compress(body.data, _LEVEL)])
                spare.append(sha256 + _PATCH)
        return spare

    def _sort_out(self, needed: Iterator[str]) -> tuple[list[str], list[str]]:
        """Return the names of the files that are not needed, and the hashes of the patches that are.

        The names and the hashes are walked side by side, so neither list is ever in memory.
        """
        spare = []
        needed_patches = []
        next_needed = next(needed, None)
        for name in self.names():
            sha256 = name.partition(".")[0]
            while next_needed is not None and next_needed < sha256:
                next_needed = next(needed, None)

            if sha256 != next_needed or name.endswith(_UNFINISHED):
                spare.append(name)
            elif name.endswith(_PATCH):
                needed_patches.append(sha256)
        return spare, needed_patches

    def remove(self, name: str) -> None:
        """Delete a file, given its name with its ending, as `set_free` returns it."""
        disk.remove(self._path(name, form=""))

    def _path(self, sha256: str, form: str) -> str:
        return disk.long_path(f"{self._folder}/{sha256[:2]}/{sha256}{form}")


def _read_base(patch: BinaryIO) -> str:
    return patch.read(len(_BASE_FRAME) + _HASH_SIZE).removeprefix(_BASE_FRAME).hex()


def _dictionary(base: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base, is_raw=True).as_prefix
