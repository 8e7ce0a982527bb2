"""Making an export: choosing the site and the format, and naming the result only when it is whole."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from sitecrawl import arguments
from sitecrawl.model import media, urls
from sitecrawl.model.errors import CrawlError, UsageError, writing
from sitecrawl.model.formatting import format_count
from sitecrawl.model.reasons import SkipCategory
from sitecrawl.model.records import Selection, State
from sitecrawl.model.urls import Url
from sitecrawl.storage import about, disk
from sitecrawl.storage.about import About
from sitecrawl.storage.layout import STATE, Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents
from sitecrawl.views.archive import history
from sitecrawl.views.exports import marks
from sitecrawl.views.exports.job import ExportJob
from sitecrawl.views.exports.selection import SelectedView

FORMATS = ("folder", "wacz", "zim", "markdown", "bag")
# The formats that can be one file, by its suffix. Any other target is a folder.
_BY_SUFFIX = {".wacz": "wacz", ".zim": "zim", ".md": "markdown"}
# A name that ends so is meant for a file, but not for one that an export can make.
_OF_OTHER_FILES = re.compile(
    r"\.(pdf|txt|epub|mobi|docx?|odt|rtf|x?html?|mht(ml)?|jsonl?|csv|xlsx?|xml|markdown|warc|arc|zip|gz|tgz|tar|7z|rar)"
)
_HOW_TO_NAME = "name NAME.wacz, NAME.zim or NAME.md, or a folder with --format folder, markdown or bag"
# Bytes at the start of a Markdown file within which an export says what it is a copy of.
_OPENING_SIZE = 20_000
# The file in an export's work folder that keeps a second export out.
_LOCK = "lock"


@dataclass(frozen=True)
class Export:
    """What an export made."""

    path: Path
    pages: int
    other_files: int
    notes: list[str]


def make_export(
    folder: Path,
    target: Path,
    at: history.RunName | None,
    base_url: str | None,
    include: object = None,
    exclude: object = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    format_name: str | None = None,
    described: Mapping[str, str | None] | None = None,
    shows_date: bool = True,
) -> Export:
    """Export the one site in `folder`, by default in the format that the suffix of `target` names.

    `include` and `exclude` are as the user gave them, and are parsed like the arguments of a save.
    `described` has fields of an `About`, which are remembered.
    """
    layout = _one_site(folder)
    format_name, is_one_file = _format_of(target, format_name)
    base = _base(base_url, format_name)
    _check_target(target, layout, format_name, is_one_file)
    chosen = arguments.parse(arguments.SAVE, {"include": include, "exclude": exclude})
    if format_name == "zim" and not (find_spec("libzim") and find_spec("PIL")):
        raise CrawlError("a ZIM file needs libzim and Pillow: pip install libzim pillow")
    remembered = about.read(layout)
    description = remembered.updated(described or {})

    with SavedSite(layout) as site:
        view = _view_at(site, at)
        notes = list(_warnings(view))

        if chosen.include or chosen.exclude:
            view = SelectedView(site, view.run, chosen.include, chosen.exclude)
            if not view.front_page():
                raise UsageError("--exclude matches the start page, which every export needs")
            notes += _selection_notes(view)

        pages, other_files = _count_files(view)
        steps = count(1)

        def step() -> None:
            progress(next(steps), pages + other_files)

        with _replacing(target) as path:
            notes += _write(
                ExportJob(view, path, description, base, shows_date, step), format_name, is_one_file
            )
            if not is_one_file:
                marks.write(path, format_name)
        if description != remembered:
            notes += _remember(layout, description)
        holds_only_text = format_name == "markdown" and is_one_file
        return Export(target, pages, 0 if holds_only_text else other_files, notes)


def _format_of(target: Path, chosen: str | None) -> tuple[str, bool]:
    """Return the format of an export, and whether it is one file."""
    if chosen not in (None, *FORMATS):
        raise UsageError(f"invalid format {chosen}: use one of {', '.join(FORMATS)}")

    suffix = target.suffix.lower()
    if by_suffix := _BY_SUFFIX.get(suffix):
        if chosen not in (None, by_suffix):
            raise UsageError(f"{target.name} names the format {by_suffix}, and not {chosen}: {_HOW_TO_NAME}")
        return by_suffix, True

    if chosen in ("wacz", "zim"):
        raise UsageError(
            f"its readers know a {chosen.upper()} file by its name: name it {target.stem}.{chosen}"
        )
    if _OF_OTHER_FILES.fullmatch(suffix) and not target.is_dir():
        raise UsageError(f"cannot make a {suffix} file: {_HOW_TO_NAME}")
    return chosen or "folder", False


def _remember(layout: Layout, description: About) -> list[str]:
    try:
        about.write(layout, description)
    except CrawlError as error:  # the copy may be on a read-only disk
        return [f"The description is in this export, but is not remembered: {error}."]
    return []


def _view_at(site: SavedSite, at: history.RunName | None) -> SiteView:
    run = None if at is None else history.find_run(site, at).number
    view = SiteView(site, run)
    if not view.front_page():
        when = "" if at is None else " in that run"
        raise UsageError(f"the copy has no start page{when}, so there is nothing to export")
    return view


def _count_files(view: SiteView) -> tuple[int, int]:
    """Return the number of pages, and that of other files."""
    pages = 0
    other_files = 0
    for entry in contents.entries(view):
        if entry.is_redirect:
            continue
        if entry.capture.media_type in media.PAGES:
            pages += 1
        else:
            other_files += 1
    return pages, other_files


def _write(job: ExportJob, format_name: str, is_one_file: bool) -> list[str]:
    """Only a format's own module is imported, with the libraries that it needs."""
    if format_name == "wacz":
        from sitecrawl.views.exports import wacz

        return wacz.write(job)

    if format_name == "zim":
        from sitecrawl.views.exports import zim

        return zim.write(job)

    if format_name == "bag":
        from sitecrawl.views.exports import bag

        return bag.write(job)

    if format_name == "markdown":
        from sitecrawl.views.exports import markdown

        return markdown.write(job, is_one_file)

    from sitecrawl.views.exports import hosted

    return hosted.write(job)


def _one_site(folder: Path) -> Layout:
    first, *more = history.saved_sites(folder)
    if more:
        raise UsageError(f"{folder} holds {len(more) + 1} sites: name one, such as {first.root}")
    return first


def _base(typed: str | None, format_name: str) -> str | None:
    if not typed:
        return None
    if format_name != "folder":
        raise UsageError(
            "a base URL is only for a folder to host; any other export keeps the site's own addresses"
        )

    try:
        url = urls.parse_start(typed).url
    except ValueError as error:
        raise UsageError(f"invalid base URL: {error}") from None

    if "?" in url:
        raise UsageError(
            "invalid base URL: it has a query; give the folder, such as https://example.org/old/"
        )
    return url.removesuffix("/") + "/"


def _check_target(target: Path, layout: Layout, format_name: str, is_one_file: bool) -> None:
    resolved = target.resolve()
    is_for_the_app = resolved.parent.parent == layout.jobs.resolve()
    for own in (layout.root.resolve(), (layout.out / STATE).resolve()):
        if (resolved.is_relative_to(own) and not is_for_the_app) or own.is_relative_to(resolved):
            raise UsageError(f"{target} overlaps the saved copy: export to another place")

    if is_one_file:
        if target.is_dir():
            raise UsageError(f"{target} is a folder: name a file")
        if target.suffix.lower() == ".md" and target.exists() and not _is_our_markdown(target):
            raise UsageError(f"{target} exists, and no export made it. It was left alone: name a new file")
        return

    if why := marks.reason_to_keep(target, format_name):
        raise UsageError(f"{target} exists, and {why}. It was left alone: name a new folder")


def _is_our_markdown(path: Path) -> bool:
    """A slip such as README.md must not cost a person's own file."""
    with writing(path), path.open("rb") as file:
        return bool(re.search(rb"\nA copy of <http\S+>, as of ", file.read(_OPENING_SIZE)))


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Yield a path beside the target, and rename it once the block has ended well."""
    target = target.resolve()
    work = target.with_name(f".{target.name}.partial")
    new = work / f"new{target.suffix}"
    old = work / "old"

    with writing(target):
        work.mkdir(parents=True, exist_ok=True)
        with _locking(work, f"another export is already writing {target}"):
            try:
                _clear(new, old, target)  # of what a killed export has left
                yield new
                if target.is_dir():
                    disk.replace(str(target), str(old))
                    _move_kept(old, new)
                disk.replace(str(new), str(target))
            finally:
                _clear(new, old, target)


@contextmanager
def _locking(work: Path, refusal: str) -> Iterator[None]:
    """Hold a folder's lock, and delete the folder if nothing else is left in it."""
    lock = work / _LOCK
    try:
        with disk.locked(lock, refusal):
            try:
                yield
            finally:
                with suppress(OSError):  # Windows keeps an open file, but there its release deletes it
                    lock.unlink()
    finally:
        with suppress(OSError):
            work.rmdir()


def _clear(new: Path, old: Path, target: Path) -> None:
    """Delete an export's work. If it had moved the earlier export aside in vain, put that back."""
    if old.is_dir() and not target.exists():
        _move_kept(new, old)
        old.replace(target)

    for path in (new, old):
        _move_kept(path, target)  # an export that stopped midway may have left them in either

    # A writer such as libzim keeps files of its own beside the new one.
    for path in list(new.parent.iterdir()):
        if path.name == _LOCK:
            continue
        if path.is_dir():
            disk.remove_tree(path)
        else:
            disk.remove(str(path))


def _move_kept(source: Path, target: Path) -> None:
    """Move each of `KEPT_NAMES` that `source` has and `target` lacks."""
    for name in marks.KEPT_NAMES:
        if (source / name).exists() and not (target / name).exists():
            (source / name).replace(target / name)


def _selection_notes(view: SelectedView) -> Iterator[str]:
    if not view.left_out:
        yield "Nothing was left out: no address in the copy matches --exclude, or fails to match --include."
        return

    files = format_count(len(view.left_out), "file")
    yield f"Left out: {files}. The pages that stay may still show their titles."
    if view.feeds_and_indexes:
        yield f"So are the feeds and search indexes that tell of them, such as {view.feeds_and_indexes[0]}"


def _warnings(view: SiteView) -> Iterator[str]:
    manifest = view.site.manifest
    run = view.last_run
    if run.state != "done" or (not view.run and manifest.is_unfinished()):
        yield f"Run {run.id} did not get the whole site, so this export may lack some of it."
    elif not view.run:
        records = manifest.records(Selection.NOT_DONE)
        if cut_off := sum(record.category is SkipCategory.LIMIT for record in records):
            yield f"A limit kept {format_count(cut_off, 'URL')} out of the copy, and so out of this export."

    counts = json.loads(run.counts)
    if counts.get("gone") and "pruned" not in counts and not view.run:
        gone = format_count(counts["gone"], "file")
        yield f"It includes {gone} that the site has lost. A save with `prune=1` takes those out."

    yield from _warnings_of_imports(view)

    if view.is_a_members:
        yield "The copy was saved while signed in. Its pages may be private: --exclude leaves some out."


def _warnings_of_imports(view: SiteView) -> Iterator[str]:
    """A site may have taken down on purpose what an older archive has brought back."""
    manifest = view.site.manifest
    if view.run or view.last_run.source:
        return
    imports = ", ".join(str(run.id) for run in manifest.runs() if run.source)
    files = manifest.files(f"run IN ({imports}) AND NOT retired")
    unconfirmed = [file.capture.url for file in files if not _was_got_by_a_save(view, file.capture.url)]
    if unconfirmed:
        counted = format_count(len(unconfirmed), "file")
        yield f"It includes {counted} that only an older import has, such as {unconfirmed[0]}"


def _was_got_by_a_save(view: SiteView, url: Url) -> bool:
    record = view.site.manifest.record(url)
    return record is not None and record.state is State.DONE
