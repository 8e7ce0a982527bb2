"""Reading a folder that Wget or HTTrack has made into a `Spool`.

Both give a URL a file name of their own, and rewrite the links to match. This undoes both, as far as the
folder shows how, so that the pages are again as near as can be to what the site served.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote_to_bytes

from sitecrawl.importing.saved import SavedAddresses
from sitecrawl.importing.spool import Answer, Spool
from sitecrawl.model import limits, media, urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import REDIRECTS, http_date
from sitecrawl.model.scratch import Scratch
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.html import TooManyReferences
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.quirks import copiers
from sitecrawl.quirks.copiers import Logged

# Files are read as if they were served from here, so that a link between two of them can be told.
_HERE = "http://mirror.invalid/"
# What a URL may hold unescaped. "%" is among them, as the copiers leave some escapes in a name.
_PLAIN = "/%?=&;:@!$'()*+,[]"
# Bytes at the start of a file that are enough to tell its type, and to find a copier's comment.
_OPENING = 2048
# Pages that are read to learn a site's scheme, or the date of its copy.
_MOST_SAMPLED = 50


@dataclass(frozen=True)
class _Top:
    """A folder, and the address that it stands for."""

    folder: Path
    url: Url  # with a closing slash


def has_files_of_a_site(folder: Path) -> bool:
    """Return whether a folder is a mirror, rather than one of archives, which a mirror may link to too."""
    return any(_is_markup(path) for path in _files(folder))


def read(folder: Path, url: Url | None, date: float | None, saved: SavedAddresses, spool: Spool) -> None:
    folder = folder.resolve()
    log = Scratch[Logged]()
    tops = _tops(folder, url, saved.starts)
    for top in tops:
        _read_log(top, log)

    is_dated = True
    if date is None:
        date, is_dated = _date_of(folder)
    reader = _MirrorReader(tops, log, saved, spool)
    for top in tops:
        for path in _files(top.folder):
            reader.read(top, path, date, is_dated)


def _files(folder: Path) -> Iterator[Path]:
    """Yield the files of the site, those at the top first, but no symbolic link, which may lead anywhere."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in copiers.OWN_FOLDERS)
        present = set(names)
        for name in sorted(names, key=lambda name: (name != copiers.INDEX, name)):
            path = Path(parent, name)
            is_the_copiers = copiers.is_own_file(name) or present.intersection(copiers.wget_documents(name))
            if not path.is_symlink() and path.is_file() and not is_the_copiers:
                yield path


def _opening(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_OPENING)
    except OSError:
        return b""  # it is named when it is read whole


def _is_markup(path: Path) -> bool:
    return media.identify("", "", Kind.LINK, _opening(path)) == media.HTML


def _sample_of_pages(folder: Path) -> Iterator[bytes]:
    pages = filter(_is_markup, _files(folder))
    for _, path in zip(range(_MOST_SAMPLED), pages, strict=False):
        with path.open("rb") as file:
            yield file.read(limits.MIB)


# What the folder stands for.


def _tops(folder: Path, url: Url | None, known: list[Url]) -> list[_Top]:
    """Return the folder itself, or the folder of each host in it. That of the site comes first.

    `known` has the starts of the saved sites, whose schemes are likely to be the mirror's too.
    """
    inside = sorted(path for path in folder.iterdir() if path.is_dir() and not path.is_symlink())
    of_hosts = {host: path for path in inside if (host := copiers.host_of(path.name))}
    own_host = copiers.host_of(folder.name)
    if url:
        known = [url, *known]
        holds_hosts = not urls.twins(url).isdisjoint(of_hosts)
    else:
        is_a_project = any((folder / name).is_dir() for name in copiers.OWN_FOLDERS)
        holds_hosts = bool(of_hosts) and (is_a_project or not own_host or own_host in of_hosts)

    if holds_hosts:
        tops = [_Top(path, _top_address(host, path, known)) for host, path in of_hosts.items()]
        return sorted(tops, key=lambda top: not url or urls.host(top.url) not in urls.twins(url))
    if url:
        top_of_host = own_host in urls.twins(url)
        return [_Top(folder, Url(urls.origin(url) + "/") if top_of_host else _as_folder(url))]
    if own_host:
        return [_Top(folder, _top_address(own_host, folder, known))]
    raise UsageError(f"{folder} does not show which site it is of. Name that with --url https://example.com/")


def _as_folder(url: Url) -> Url:
    names_a_file = "." in media.file_name(url) or "?" in url
    return Url(urls.folder(url) if names_a_file else url.removesuffix("/") + "/")


def _top_address(host: str, folder: Path, known: list[Url]) -> Url:
    """Return the top of a host. A folder's name has no scheme, so that is taken from wherever it shows."""
    for start in known:
        if host in urls.twins(start):
            return Url(f"{start.partition(':')[0]}://{host}/")

    uses = dict.fromkeys(("https", "http"), 0)
    for page in _sample_of_pages(folder):
        for scheme in uses:
            uses[scheme] += page.count(f"{scheme}://{host}/".encode())
    if any(uses.values()):
        return Url(f"{max(uses, key=uses.__getitem__)}://{host}/")
    return urls.parse_start(host).url


def _read_log(top: _Top, log: Scratch[Logged]) -> None:
    """Learn from HTTrack's log, if it lies beside a host's folder, which URL each file is of."""
    path = top.folder.parent / copiers.HTTRACK_LOG
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as lines:
            entries = copiers.httrack_entries(lines, top.folder.name)
            log.add_all((str(top.folder / name), logged) for name, logged in entries)


def _date_of(folder: Path) -> tuple[float, bool]:
    """Return when a mirror was made, and whether that is certain. Else it is the date of its newest file."""
    for page in _sample_of_pages(folder):
        if stated := http_date(copiers.httrack_date(page)):
            return stated, True
    return max((path.stat().st_mtime for path in _files(folder)), default=0.0), False


# Its files.


class _MirrorReader:
    """Makes an answer of each file."""

    def __init__(self, tops: list[_Top], log: Scratch[Logged], saved: SavedAddresses, spool: Spool) -> None:
        self._tops = {top.folder: top for top in tops}
        self._log = log
        self._saved = saved
        self._spool = spool

    def read(self, top: _Top, path: Path, date: float, is_dated: bool) -> None:
        url = self._url_of(top, path)
        if not url:
            return
        logged = self._logged(path)
        answer = Answer(url, date, logged.status if logged else 200, [], None, str(path), is_dated=is_dated)
        if url == urls.folder(url):
            answer.other_address = Url(url + copiers.INDEX)
        if not logged:
            answer.may_be = copiers.possible_addresses(url, _opening(path))

        try:
            self._add_body(answer, top, path, logged.media_type if logged else "")
        except OSError as error:
            self._spool.damage.append(f"{path}: {error.strerror}")
        else:
            self._spool.add(answer)

    def _logged(self, path: Path) -> Logged | None:
        """A redirect and its target may share a file, which then holds the target."""
        entries = list(self._log.values(str(path)))
        return min(entries, key=lambda logged: logged.status) if entries else None

    def _url_of(self, top: _Top, path: Path) -> Url | None:
        if logged := self._logged(path):
            return urls.Base(top.url).url_of(logged.url if "://" in logged.url else f"//{logged.url}")

        original, named = _original_of(path)
        target = copiers.wget_target(named.relative_to(top.folder).as_posix())
        url = urls.Base(top.url).url_of(top.url + quote(os.fsencode(target), _PLAIN))
        if not url or original or os.path.isfile(path.with_suffix("")):  # then its ending is its own
            return url
        return self._as_the_copy_has_it(url)

    def _as_the_copy_has_it(self, url: Url) -> Url:
        """A copier may have made about.html of /about. Only a copy of the live site can tell."""
        bare = Url(url.removesuffix(".html"))
        if bare != url and self._saved.has_document(bare) and not self._saved.has_document(url):
            return bare
        return url

    def _add_body(self, answer: Answer, top: _Top, path: Path, logged_type: str) -> None:
        original, _ = _original_of(path)
        by_name = media.of_extension(path.suffix.lower().removeprefix("."))
        if media.is_vague(logged_type):
            logged_type = by_name or (logged_type if logged_type == media.TEXT else "")
        media_type = media.identify(logged_type, answer.url, Kind.LINK, _opening(path))
        content_type = media_type
        if media_type in media.DOCUMENTS and path.stat().st_size <= limits.DOCUMENT_SIZE:
            body, added_type = copiers.without_httrack_marks((original or path).read_bytes())
            content_type = added_type or media_type
            if not original:
                body = self._with_own_links(body, top, path, answer, media_type, content_type)
            answer.payload = self._spool.write([body])
        else:
            with path.open("rb") as file:
                answer.payload = self._spool.write(iter(lambda: file.read(limits.MIB), b""))

        answer.is_page = answer.status == 200 and media_type in media.PAGES
        answer.headers.append((b"Content-Type", content_type.encode(errors="replace")))

    def _with_own_links(
        self, body: bytes, top: _Top, path: Path, answer: Answer, media_type: str, content_type: str
    ) -> bytes:
        """Return a document with each link to a file of the mirror leading to that file's URL."""
        in_the_mirror = path.relative_to(top.folder.parent).as_posix()
        try:
            document = Document(
                body, Url(_HERE + quote(os.fsencode(in_the_mirror))), media_type, content_type
            )
        except TooManyReferences:
            return body

        targets = {reference: self._target(reference, top, answer.url) for reference in document.references}
        forward = document.forward
        if forward and (answer.status in REDIRECTS or copiers.HTTRACK_MOVED in body):
            answer.status = answer.status if answer.status in REDIRECTS else 302
            location = (targets[forward].address if forward in targets else None) or forward.written
            answer.headers.append((b"Location", location.encode(errors="replace")))
        if not any(target.address for target in targets.values()):
            return body
        return document.rewrite(targets.__getitem__)

    def _target(self, reference: Reference, top: _Top, page: Url) -> Target:
        """Return where a reference is to lead. One that already leads to its URL stays as it is written."""
        written = reference.written.strip()
        is_relative = reference.url and reference.url.startswith(_HERE) and not written.startswith("/")
        if not reference.url or not is_relative or reference.kind is Kind.GUESS or written.startswith("#"):
            return Target(None)

        name, _, query = reference.url.removeprefix(_HERE).partition("?")
        url = self._url_at(top, PurePosixPath(_unescaped(name)), _unescaped(query))
        if not url or url == urls.Base(page).url_of(written):
            return Target(None)
        address = urls.target(url) if urls.origin(url) == urls.origin(page) else url
        return Target(address + reference.fragment)

    def _url_at(self, top: _Top, name: PurePosixPath, query: str) -> Url | None:
        """Return the URL of a file, given its path from the folder above a host's, if it is in the mirror."""
        if len(name.parts) < 2 or ".." in name.parts or "\0" in f"{name}{query}":
            return None
        host_folder = top.folder.parent / name.parts[0]
        path = host_folder.joinpath(*name.parts[1:])
        if host_folder not in self._tops:  # the folder of another host, which was not given
            host = copiers.host_of(name.parts[0])
            scheme = top.url.partition(":")[0]
            return self._url_of(_Top(host_folder, Url(f"{scheme}://{host}/")), path) if host else None

        # HTTrack leaves a link's query after the file's name. For Wget, it is part of the name.
        if query and not self._logged(path):
            path = path.with_name(f"{path.name}?{query.replace('/', '%2F')}")
        return self._url_of(self._tops[host_folder], path) if os.path.isfile(path) else None


def _unescaped(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))


def _original_of(path: Path) -> tuple[Path | None, Path]:
    """Return the file in which Wget has kept a document as it was served, if it has, and its name then."""
    for name, own_name in copiers.wget_originals(path.name):
        original = path.with_name(name)
        if own_name and os.path.isfile(original) and not original.is_symlink():
            return original, path.with_name(own_name)
    return None, path
