"""The pages of a copy that lack a file which they need and the site may have."""

from collections.abc import Iterator, Mapping

from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_count, shortened
from sitecrawl.model.kinds import EMBEDDED
from sitecrawl.model.reasons import NARROWING, SkipCategory, SkipReason
from sitecrawl.model.records import Selection
from sitecrawl.model.urls import Url
from sitecrawl.quirks.trackers import is_tracker
from sitecrawl.storage.view import SiteView

Files = Mapping[Url, SkipReason]

# With these, the user did not want the file, or it is another site's page in a frame, or no part of a page.
_NOT_WANTED = NARROWING | {
    SkipReason.OTHER_HOST,
    SkipReason.NOT_WEB,
    SkipReason.DROPPED,
    SkipReason.LOGOUT,
    SkipReason.ACTION,
    SkipReason.JUNK,
}
# With these, a reader of the site does not get it either.
_NOT_THERE = (SkipCategory.ANSWER, SkipCategory.SILENT)


def files(view: SiteView) -> Files:
    """Return each file that pages need and the copy lacks, with the reason."""
    manifest = view.site.manifest
    found = {}
    for record in manifest.records(Selection.NOT_DONE):
        if record.kind not in EMBEDDED:
            continue
        end = manifest.chain(record.url)[-1] if record.redirect else record
        reason = end.reason
        if not reason or reason in _NOT_WANTED or reason.category in _NOT_THERE or is_tracker(end.url):
            continue
        if not view.find(record.url):  # else it has an earlier version
            found[record.url] = reason
    return found


def by_page(view: SiteView) -> Iterator[tuple[Url, Files]]:
    """Yield each page that lacks files, with those."""
    missing = files(view)
    if not missing:
        return

    for file in view.site.manifest.files("NOT retired"):
        needed = _needed_by(view, file.capture, missing) if file.capture.is_page else None
        if needed:
            yield file.capture.url, needed


def _needed_by(view: SiteView, page: Capture, missing: Files) -> Files:
    needed = {}
    for written, kind, *_ in zip(*page.link_columns(), strict=True):
        if kind in EMBEDDED:
            url = written if written in missing else view.rules.strip(written)
            if url in missing:
                needed[url] = missing[url]
    return needed


def described(missing: Files) -> str:
    url = min(missing)
    return f"it lacks {format_count(len(missing), 'file')}, such as {shortened(url)} ({missing[url].label})"
