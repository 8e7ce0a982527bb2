"""Reading WARC, ARC and WACZ files into a `Spool`, record by record, and on past any damage."""

import io
import json
import re
import struct
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from sitecrawl.importing import gzip_members, records
from sitecrawl.importing.gzip_members import DamagedMember, Member
from sitecrawl.importing.records import DamagedRecord, Record
from sitecrawl.importing.spool import Spool
from sitecrawl.model import limits, urls

_ARCHIVE_NAME = re.compile(r"(?i).*\.(w?arc(\.gz)?(\.open)?|wacz)")
_WARC_START = re.compile(rb"WARC/\d\.\d+\r*\n")
# An address, the server's number, the time, the type and the length.
_ARC_START = re.compile(rb"[a-z][a-z0-9+.-]*:[^\r\n]* \S+ \d{12,17} \S+ \d+\r?\n")
_FIRST_BYTES = (b"WARC/", b"filedesc:")
_ZIP_MAGIC = b"PK\x03\x04"
# What stands before a ZIP file's member. It ends with the lengths of the two fields that follow it.
_LOCAL_HEADER = struct.Struct("<26xHH")
# Bytes at the start of a file that are enough to tell what it is.
_OPENING = 4096
# What zipfile raises for a damaged file, a password, and a way of packing that it lacks.
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    NotImplementedError,
    ValueError,
    OSError,
)


def has_archive_name(name: str) -> bool:
    return bool(_ARCHIVE_NAME.fullmatch(name))


def is_an_index(name: str) -> bool:
    """Return whether a file is one of those that crawlers leave beside their archives."""
    return name.lower().removesuffix(".gz").endswith((".cdx", ".cdxj", ".idx", ".log"))


def is_archive(path: Path) -> bool:
    """Return whether a file begins as one does, or has the name of one and so may be a damaged one."""
    with path.open("rb") as file:
        opening = file.read(_OPENING)
        if opening.startswith(gzip_members.MAGIC):
            with suppress(DamagedMember):
                opening = Member(file, 0, opening).read(_OPENING) or b""
    return opening.lstrip().startswith((*_FIRST_BYTES, _ZIP_MAGIC)) or has_archive_name(path.name)


def read(path: Path, spool: Spool) -> None:
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
        file.seek(0)
        if is_zip:
            _read_package(file, str(path), spool)
        else:
            _ArchiveFile(str(path), spool).read(file)


def _read_package(file: IO[bytes], name: str, spool: Spool) -> None:
    """Read the archives in a WACZ file. Its names only choose which members are read."""
    try:
        with zipfile.ZipFile(file) as package:
            _note_front_page(package, spool)
            archives = [member for member in package.infolist() if has_archive_name(member.filename)]
            if not archives:
                spool.damage.append(
                    f"{name}: it holds no WARC file. If it is a zipped folder, unpack it first"
                )
            for member in archives:
                _read_packed(file, package, member, f"{name}, {member.filename}", spool)
    except _ZIP_ERRORS as error:
        # Its archives are most likely stored as they are, so their records can be found without its lists.
        spool.damage.append(f"{name}: it cannot be read as a ZIP file ({error})")
        file.seek(0)
        _ArchiveFile(name, spool, is_in_damage=True).read_members(file)


def _read_packed(
    file: IO[bytes], package: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, spool: Spool
) -> None:
    if member.file_size > limits.most_unpacked(member.compress_size):
        spool.damage.append(f"{name}: it unpacks to over {limits.EXPANSION} times its size")
        return

    with package.open(member) as unpacked:
        is_stored = member.compress_type == zipfile.ZIP_STORED
        _ArchiveFile(name, spool).read(io.BufferedReader(_Stored(file, member)) if is_stored else unpacked)


class _Stored(io.RawIOBase):
    """A member that lies in a ZIP file as it is.

    zipfile would check it as a whole, so that damage anywhere would cost its last records too.
    """

    def __init__(self, file: IO[bytes], member: zipfile.ZipInfo) -> None:
        file.seek(member.header_offset)
        name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        self._start = file.tell() + name_length + extra_length
        self._size = member.file_size
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._position)
        piece = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def _note_front_page(package: zipfile.ZipFile, spool: Spool) -> None:
    with suppress(*_ZIP_ERRORS, KeyError, TypeError), package.open("datapackage.json") as file:
        description = json.loads(file.read(limits.DATA_SIZE))
        named = description["mainPageUrl" if "mainPageUrl" in description else "mainPageURL"]
        spool.front_pages.append(urls.parse_start(str(named)).url)


class _ArchiveFile:
    """One WARC or ARC file."""

    def __init__(self, name: str, spool: Spool, is_in_damage: bool = False) -> None:
        self._name = name
        self._spool = spool
        self._is_in_damage = is_in_damage  # no whole record has come since the last fault, which is named
        self._last_url = ""  # of the record that was begun last

    def read(self, file: IO[bytes]) -> None:
        opening = file.read(_OPENING)
        file.seek(0)
        if not opening:
            self._note_damage("it is empty", offset=0)
        elif opening.startswith(gzip_members.MAGIC) or (
            self._name.endswith(".gz") and b"WARC/" not in opening
        ):
            self.read_members(file)
        else:
            self._read_records(file, None)

    def read_members(self, file: IO[bytes]) -> None:
        for member in gzip_members.members(file):
            self._last_url = ""
            try:
                self._read_records(io.BufferedReader(member), member)
            except DamagedMember as error:
                self._note_damage(str(error), member.offset)

    def _read_records(self, stream: IO[bytes], member: Member | None) -> None:
        """Read records up to the end of a plain file, or of a member.

        A record counts only once what follows it is right too: an empty line, and then the next record or the
        end. At the end of a member, that includes its checksum.
        """
        line = _next_line(stream)
        while line:
            offset = member.offset if member else stream.tell() - len(line)
            if not _begins_a_record(line):
                self._note_damage("what lies there is no record", offset)
                line = _next_line(stream)
                continue

            try:
                record = self._read_record(stream, line, offset)
                line = self._line_after(record, stream)
                self._accept(record)
                if line and not _begins_a_record(line) and not record.payload and not member:
                    line = _first_line_of_next(stream, offset)  # its length was off, which has cost nothing
            except DamagedRecord as error:
                self._note_damage(str(error), offset)
                line = _next_line(stream) if member else _first_line_of_next(stream, offset)

    def _read_record(self, stream: IO[bytes], first_line: bytes, offset: int) -> Record:
        self._last_url = ""
        record = Record(stream, first_line, self._name, offset)
        self._last_url = record.url or ""
        record.read_block(self._spool)
        return record

    def _line_after(self, record: Record, stream: IO[bytes]) -> bytes:
        """Return the next line that is not empty. Raise if that casts doubt on a record with no digest."""
        try:
            line = _next_line(stream)
        except DamagedMember:
            if record.is_verified:
                self._accept(record)
                self._last_url = ""
            raise
        if line and not _begins_a_record(line) and record.payload and not record.is_verified:
            raise DamagedRecord("it is not as long as it says")
        return line

    def _accept(self, record: Record) -> None:
        self._is_in_damage = False
        self._last_url = ""
        records.add(record, self._spool)

    def _note_damage(self, what: str, offset: int) -> None:
        """Name a fault. What follows from it, up to the next record that can be named, is the same fault."""
        if self._last_url or not self._is_in_damage:
            subject = f"{self._last_url}: " if self._last_url else ""
            self._spool.damage.append(f"{self._name}, at byte {offset:,}: {subject}{what}")
        self._is_in_damage = True
        self._last_url = ""


def _begins_a_record(line: bytes) -> bool:
    return bool(_WARC_START.fullmatch(line) or _ARC_START.fullmatch(line))


def _first_line_of_next(stream: IO[bytes], offset: int) -> bytes:
    """Look for the record after the one at an offset, which may have swallowed it."""
    stream.seek(offset)
    _next_line(stream)
    line = _next_line(stream)
    while line and not _begins_a_record(line):
        line = _next_line(stream)
    return line


def _next_line(stream: IO[bytes]) -> bytes:
    """Return the next line that is not empty, or b"" at the end.

    A record that follows one which was cut off begins in the middle of a line.
    """
    while line := stream.readline(limits.URL_LENGTH * 2):
        start = _WARC_START.search(line)
        if start:
            return start[0]
        if line.strip(b"\r\n\0 "):
            return line
    return b""
