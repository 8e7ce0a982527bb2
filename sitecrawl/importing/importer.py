"""One import: its files are read, their answers sorted into sites, and each site's stored."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime
from datetime import time as time_of_day
from pathlib import Path

from sitecrawl.importing import mirrors, responses, sorting, web_archives
from sitecrawl.importing.saved import SavedAddresses
from sitecrawl.importing.spool import Spool
from sitecrawl.importing.storing import ImportedSite, SiteImport
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError, writing
from sitecrawl.model.outcome import DONE, FAULTS
from sitecrawl.model.urls import Url
from sitecrawl.saving import refusing
from sitecrawl.storage import layout
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import Store
from sitecrawl.views import names

# Sources that a run's record names. A crawl may have thousands of files.
_MOST_NAMED = 10
_FORMATS = "a WARC, ARC or WACZ file, or a folder made by Wget or HTTrack"


@dataclass(frozen=True)
class Import:
    """The result of one import."""

    sites: list[ImportedSite]
    damage: list[str]  # what could not be read, each with its file and place

    @property
    def exit_code(self) -> int:
        return FAULTS if self.damage else DONE


def import_all(
    sources: list[Path],
    out: Path,
    typed_url: str | None,
    typed_date: str | None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Import:
    url = _url(typed_url) if typed_url else None
    when = _date(typed_date) if typed_date else None
    archives, folders = _sort_sources(sources, out)
    if when is not None and not folders:
        raise UsageError("--date is for a folder made by Wget or HTTrack. An archive has its own dates")

    nearest_folder = next(folder for folder in (out, *out.absolute().parents) if folder.is_dir())
    with closing(Spool(nearest_folder)) as spool:
        for path in archives:
            _read_archive(path, spool)
        with closing(SavedAddresses(out)) as saved:
            for folder in folders:
                mirrors.read(folder, url, when, saved, spool)

        hosts = sorting.sort(spool, url)
        if not hosts and not spool.damage:
            raise UsageError("there is no answer of a website in that, so nothing was imported")

        source = _describe([*archives, *folders])
        imported = [_store_site(spool, host, url, out, source, progress) for host in hosts]
        return Import(imported, list(dict.fromkeys(spool.damage)))


def _url(typed: str) -> Url:
    try:
        return urls.parse_start(typed).url
    except ValueError as error:
        raise UsageError(f"invalid --url: {error}") from None


def _date(typed: str) -> float:
    """Read a day, a month, a year or a moment. Today stands for now, which is later than today's saves."""
    text = typed.strip()
    try:
        if ":" in text:
            moment = datetime.fromisoformat(text)
        else:
            year, month, day = [*map(int, text.split("-")), 1, 1][:3]
            moment = datetime.combine(date(year, month, day), time_of_day(12))
            if moment.date() == date.today():
                return time.time()
        seconds = moment.timestamp()
    except (ValueError, OverflowError, OSError):
        seconds = 0
    if seconds <= 0:
        raise UsageError(f"invalid --date {text!r}: write it as 2009-05-31, 2009-05 or 2009")
    if seconds > time.time():
        raise UsageError(f"invalid --date {text!r}: it lies in the future")
    return seconds


def _sort_sources(sources: list[Path], out: Path) -> tuple[list[Path], list[Path]]:
    """Return the archives and the mirrors. A folder that has only archives stands for those."""
    if not sources:
        raise UsageError(f"name what to import: {_FORMATS}")

    archives = []
    folders = []
    for path in dict.fromkeys(sources):
        if len(sources) > 1 and web_archives.is_an_index(path.name):  # as * in a shell brings them along
            continue
        try:
            if not path.is_dir():
                if not web_archives.is_archive(path):
                    raise UsageError(f"{path} is not {_FORMATS}")
                archives.append(path)
            elif found := _archives_in(path):
                archives += found
            else:
                _check_mirror(path, out)
                folders.append(path)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return archives, folders


def _archives_in(folder: Path) -> list[Path]:
    if mirrors.has_files_of_a_site(folder):
        return []
    return sorted(
        path for path in folder.rglob("*") if web_archives.has_archive_name(path.name) and path.is_file()
    )


def _check_mirror(folder: Path, out: Path) -> None:
    whole = folder.resolve()
    if layout.under(whole) or (whole.parent / layout.STATE / whole.name).is_dir():
        advice = "To bring it into another folder, export it as NAME.wacz, and import that"
        raise UsageError(f"{folder} was saved by sitecrawl. {advice}")
    if out.resolve().is_relative_to(whole) or whole.parent == out.resolve():
        raise UsageError(f"{folder} and the folder of saved sites, {out}, would mix: choose another --out")


def _read_archive(path: Path, spool: Spool) -> None:
    try:
        web_archives.read(path, spool)
    except OSError as error:
        spool.damage.append(f"{path}: {error.strerror or error}")


def _describe(sources: list[Path]) -> str:
    named = ", ".join(str(path.absolute()) for path in sources[:_MOST_NAMED])
    more = f", and {len(sources) - _MOST_NAMED:,} more" if len(sources) > _MOST_NAMED else ""
    return (named + more).encode(errors="replace").decode()


def _store_site(
    spool: Spool, host: str, url: Url | None, out: Path, source: str, progress: Callable[[int, int], None]
) -> ImportedSite:
    start = _start(spool, host, url)
    with Store(_layout(out, start)) as store:
        notes = refusing.refuse_bad_killed_runs(store)
        site_import = SiteImport(store, spool, start, source)
        total = spool.count(host)
        for done, answer in enumerate(spool.of_site(host), 1):
            site_import.add(answer)
            progress(done, total)

        result = site_import.finish(is_damaged=bool(spool.damage))
        result.notes += notes
        return result


def _start(spool: Spool, host: str, url: Url | None) -> Url:
    """Return the address that was named, or else the site's front page, or else its first page or file."""
    hosts = (host, urls.twin(host))
    for named in (url, *spool.front_pages):
        if named and urls.host(named) in hosts and spool.has(named):
            return named

    first_file = None
    first_page = None
    for answer in spool.of_site(host):
        if urls.host(answer.url) not in hosts:
            continue
        if answer.is_page and urls.target(answer.url) == "/":
            return answer.url
        if answer.is_page and not first_page:
            first_page = answer.url
        if not first_file or (responses.has_body(answer) and first_file.endswith("/robots.txt")):
            first_file = answer.url

    assert first_file
    return responses.Responses(spool).address(first_page or first_file)


def _layout(out: Path, start: Url) -> Layout:
    """Return where a site goes. One that is saved with or without "www." stays one site."""
    own = Layout(out, names.site_folder(start))
    twin = Layout(out, names.site_folder(Url(f"http://{urls.twin(urls.host(start))}/")))
    with writing(out):
        return twin if twin.manifest.exists() and not own.manifest.exists() else own
