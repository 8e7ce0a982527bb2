"""A deposit for an archive: a BagIt bag that holds the site as WACZ, and a list of its addresses."""

import csv
import hashlib
from pathlib import Path

import bagit

from sitecrawl.model import urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.storage.view import SiteView
from sitecrawl.views import contents, names
from sitecrawl.views.exports import wacz
from sitecrawl.views.exports.job import ExportJob
from sitecrawl.views.exports.wacz_records import date

_COLUMNS = ("url", "captured", "sha256", "bytes", "media_type", "leads_to")


def write(job: ExportJob) -> list[str]:
    """Write the bag into a new folder, and return what its user should know."""
    view = job.view
    job.path.mkdir()
    notes = wacz.write(job._replace(path=job.path / f"{names.site_folder(view.start)}.wacz"))
    _write_addresses(view, job.path / "addresses.csv")

    front = view.front_page()
    described = {
        "Title": job.about.title or (front and front.capture.title) or urls.host(view.start),
        "External-Description": job.about.description,
        "External-Identifier": view.start,
        "Source-Organization": job.about.creator,
        "Rights": job.about.rights,
    }
    bag_info = {name: " ".join(value.split()) for name, value in described.items() if value}
    try:
        bagit.make_bag(str(job.path), bag_info, checksums=["sha256", "sha512"])
    except bagit.BagError as error:
        raise CrawlError(f"cannot make the bag: {error}") from None
    return notes


def _write_addresses(view: SiteView, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(_COLUMNS)
        for entry in contents.entries(view):
            capture = entry.capture
            media_type = capture.media_type if capture.media_type[:1].isalpha() else ""  # or it is a formula
            leads_to = capture.url if entry.is_redirect else ""
            rows.writerow(
                [
                    entry.url,
                    date(capture.fetched),
                    _hash_of(view, capture),
                    capture.size,
                    media_type,
                    leads_to,
                ]
            )


def _hash_of(view: SiteView, capture: Capture) -> str:
    """Return that of a body as the WACZ has it, with its tokens blanked."""
    if not contents.may_have_tokens(capture):
        return capture.sha256
    return hashlib.sha256(contents.body(view, capture).read()).hexdigest()
