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

_PACKED, _PATCH, _PLAIN = ".zst", ".patch", ""
_READ_ERRORS = (OSError, EOFError, zstd.ZstdError)
# A patch begins with a skippable frame (RFC 8878, 3.1.2) that holds the hash of its base.
_BASE_FRAME = struct.pack("<II", 0x184D2A50, 32)
_SMALLEST_PATCHED = 1024  # bytes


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
        left = (self.size if end is None else end) - first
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
        self._folder, self._elsewhere = folder, elsewhere
        self._compressor = zstd.ZstdCompressor(1)
        self._checked: dict[str, tuple[int, ...]] = {}  # the state in which each large file had its hash
        self.unsynced: list[str] = []

    def get(self, sha256: str, size: int = limits.DOCUMENT_SIZE) -> StoredBody | None:
        """Return a body, unless it is lost. With its `size`, it is found in a file that was added to."""
        for read in (self._unpack, self._unpatch):
            with suppress(*_READ_ERRORS):
                if hashlib.sha256(data := read(sha256)).hexdigest() == sha256:
                    return StoredBody.of(data)
        places = (self._path(sha256, _PLAIN), *self._elsewhere.get(sha256, ()))
        return next(filter(None, (self.in_file(path, sha256, size) for path in places)), None)

    def document(
        self, capture: Capture, snapshot: bool = False, edit: Callable[[bytes], bytes] | None = None
    ) -> Document | None:
        """Parse a capture's body, or with `snapshot` the page as a browser built it, if there is one.

        One that is edited first is open to a `TagEditor` too. Return None if it is lost, or is no document.
        """
        body, described = None, (capture.media_type, capture.content_type, capture.charset)
        if snapshot and capture.snapshot:
            body, described = (
                self.get(capture.snapshot),
                (media.HTML, "text/html; charset=utf-8", None),
            )
        elif capture.media_type in media.DOCUMENTS:
            body = self.get(capture.sha256, capture.size)
        return body and Document((edit or bytes)(body.read()), capture.url, *described, controls=bool(edit))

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
        with suppress(OSError), open(self._path(sha256, _PATCH), "rb") as file:
            return _read_base(file)
        return None

    def _has(self, sha256: str, size: int) -> bool:
        is_there = any(os.access(self._path(sha256, form), os.F_OK) for form in (_PACKED, _PATCH, _PLAIN))
        return is_there and self.get(sha256, size) is not None

    def add(self, body: Body, like: str | None = None) -> None:
        """Store a body, unless it is there already, and whole. `like` is the version before it."""
        if self._has(body.sha256, body.size):
            return
        data = body.read()
        packed = self._compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)
        patch = self._patch(data, self._base_of(like) or like) if like else None
        # Versions drift from their base. Once a patch saves little, a whole body becomes the next base.
        if patch and len(patch) < len(packed) / 2:
            self._write(body.sha256, _PATCH, [patch])
        else:
            self._write(body.sha256, _PACKED, [packed])

    def _patch(self, data: bytes, base: str) -> bytes | None:
        if len(data) < _SMALLEST_PATCHED:
            return None
        with suppress(*_READ_ERRORS):
            if hashlib.sha256(earlier := self._unpack(base)).hexdigest() == base and len(earlier) > 8:
                parameter = zstd.CompressionParameter
                options: Mapping[int, int] = {
                    parameter.window_log: min(27, (len(earlier) + len(data)).bit_length()),
                    parameter.enable_long_distance_matching: len(data) > limits.MIB // 4,
                }
                patch = zstd.compress(data, options=options, zstd_dict=_dictionary(earlier))
                return _BASE_FRAME + bytes.fromhex(base) + patch
        return None

    def add_large(self, body: Body) -> None:
        """Store a body uncompressed. One that lies in a file is moved, and is read from here from now on."""
        path = self._path(body.sha256, _PLAIN)
        if self._has(body.sha256, body.size):
            return
        if body.path:
            disk.move(str(body.path), path)
            body.path = Path(path)
            self.unsynced.append(path)
        else:
            self._write(body.sha256, _PLAIN, [body.read()])

    def adopt(self, sha256: str, body: StoredBody, is_large: bool) -> None:
        """Store a body that lies in a file which stays where it is."""
        assert body.path
        path = self._path(sha256, _PLAIN)
        if not is_large:
            self.add(Body(body.read()))
        elif os.path.getsize(body.path) > body.size:
            self._write(sha256, _PLAIN, body.pieces())
        elif not self._has(sha256, body.size):
            disk.remove(path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            disk.share(body.path, path)
            self.unsynced.append(path)

    def separate(self, sha256: str, size: int, other_name: str) -> None:
        """Give a body a file of its own, if it is a hard link of a file that may no longer be one."""
        path = self._path(sha256, _PLAIN)
        if (
            disk.may_be_hard_linked(size)
            or not os.path.exists(path)
            or not os.path.samefile(path, other_name)
        ):
            return
        if body := self.in_file(path, sha256, size):
            self._write(sha256, _PLAIN, body.pieces())

    def _write(self, sha256: str, form: str, pieces: Iterable[bytes]) -> None:
        path = self._path(sha256, form)
        # A large body may have a second name in the folder, so it is never written in place.
        partial = path if form else path + ".part"
        if not os.access(folder := os.path.dirname(path), os.F_OK):
            os.makedirs(folder, exist_ok=True)
        with open(partial, "wb") as file:
            for piece in pieces:
                file.write(piece)
        if partial != path:
            disk.replace(partial, path)
        self.unsynced.append(path)

    def names(self) -> Iterator[str]:
        """Yield the name of each file, in order. Only one subfolder is listed at a time."""
        for part in sorted(self._folder.glob("[0-9a-f][0-9a-f]")):
            yield from sorted(name for name in os.listdir(part) if name.startswith(part.name))

    def spare(self, needed: Iterator[str]) -> list[str]:
        """Return the names of the files that hold none of `needed`, which comes in order.

        A patch that is needed, and whose base is not, is stored whole.
        """
        spare, patches, following = [], [], ""
        for name in self.names():
            sha256, _, form = name.partition(".")
            while following < sha256:
                following = next(needed, "~")
            if sha256 != following or form == "part":
                spare.append(name)
            elif name.endswith(_PATCH):
                patches.append(sha256)
        leaving = set(spare)
        for sha256 in patches if spare else ():
            if f"{self._base_of(sha256)}{_PACKED}" in leaving and (body := self.get(sha256)):
                self._write(sha256, _PACKED, [zstd.compress(body.data, 1)])
                spare.append(sha256 + _PATCH)
        return spare

    def remove(self, name: str) -> None:
        disk.remove(self._path(name, _PLAIN))

    def _path(self, sha256: str, form: str) -> str:
        return disk.long_path(f"{self._folder}/{sha256[:2]}/{sha256}{form}")


def _read_base(patch: BinaryIO) -> str:
    return patch.read(len(_BASE_FRAME) + 32).removeprefix(_BASE_FRAME).hex()


def _dictionary(base: bytes) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base, is_raw=True).as_prefix
