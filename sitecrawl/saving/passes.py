"""A pass is one walk of a part of the site, and may take several runs.

This says whether a run goes on with an unfinished pass, and what it may take on an earlier run's word.
"""

import hashlib
import json
import re
from typing import Any

from sitecrawl.config import CrawlConfig
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.parts import Part
from sitecrawl.model.reasons import SkipCategory
from sitecrawl.model.records import Resumption, Selection
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.url_table import UrlTable
from sitecrawl.storage.view import SiteView

# A run goes on with an unfinished pass only if these are the same, as they decide what belongs to it.
_PASS_ARGUMENTS = (
    *("scope", "hosts", "include", "exclude", "max_pages", "max_depth", "max_size"),
    *("drop_params", "assets", "sitemap", "render", "guess", "junk", "actions", "complete", "outside"),
    *("only", "without", "click"),
)
# The mark of a login is stored. Its rounds of hashing make a guess slow, and its few bytes fit too many
# passwords to give one away.
_MARK_ROUNDS = 20_000
_MARK_SIZE = 3
_COMPRESSION_MARK = re.compile(r'-(?:gzip|br|zstd|deflate)"$')


def shape(config: CrawlConfig, warc_id: str | None, signed_in: bool) -> dict[str, Any]:
    """Return what decides which URLs belong to a pass, as it is stored."""
    deciding = {name: getattr(config.arguments, name) for name in _PASS_ARGUMENTS}
    deciding |= {
        "start": config.start,
        "warc": warc_id,
        "signed_in": signed_in,
        "urls": hashlib.sha256(" ".join(config.further_starts).encode()).hexdigest(),
        "traps": config.detect_traps,
        "rules": config.rules,
    }
    # Going through JSON makes it comparable with a stored one.
    as_json = json.dumps(deciding, default=lambda pattern: pattern.pattern)
    return dict(json.loads(as_json))


def login(config: CrawlConfig) -> str:
    """Return a mark of who is signed in, or "" if nobody is."""
    arguments = config.arguments
    secret = b""
    if arguments.start and arguments.start.login:
        secret += str(arguments.start.login).encode()
    if arguments.cookies:
        secret += arguments.cookies.read_bytes()
    if config.signed_in:
        secret += str(sorted(config.headers.for_url(config.start).items())).encode()

    if not secret:
        return ""
    return hashlib.pbkdf2_hmac("sha256", secret, b"sitecrawl", _MARK_ROUNDS, _MARK_SIZE).hex()


def has_members_pages(site: SavedSite, part: Part) -> bool:
    """Return whether the site was seen to take the login that a part was saved with."""
    if part.member is not None:
        return bool(part.member)
    if not part.signed_in:
        return False

    # Format 2 did not record it. A link to sign out shows it.
    start_page = SiteView(site).find(part.start)
    links = start_page.capture.outlinks() if start_page else []
    return any(link.kind is Kind.LOGOUT for link in links)


def resumption(site: SavedSite, table: UrlTable) -> Resumption:
    """Describe the unfinished pass.

    Whatever would cost the copy a page is asked for again, as the site may only have been down for a moment.
    """
    manifest = site.manifest
    again = []
    for new in manifest.held_documents():
        accepted_document = manifest.answers(new.url)[-1]
        has_other_title = accepted_document.title != new.title
        if has_other_title or not site.is_whole(new):
            again.append(new.url)

    for record in table.records(Selection.UNSETTLED):
        has_failed = record.pending or record.category is SkipCategory.FAULT
        has_moved = record.redirect and manifest.path(record.url)
        if has_failed or has_moved or record.change == "gone":
            again.append(record.url)

    counts, pages = table.tally()
    return Resumption(counts, pages, table.queued(), table.added(), again, table.cut_off())


def validators(capture: Capture) -> dict[str, str]:
    """Return the headers that ask whether a file has changed."""
    headers = {}
    if capture.etag:
        # Apache marks the tag of a compressed body, and then compares only the plain one.
        plain = _COMPRESSION_MARK.sub('"', capture.etag)
        headers["If-None-Match"] = capture.etag if plain == capture.etag else f"{capture.etag}, {plain}"
    if capture.last_modified:
        headers["If-Modified-Since"] = capture.last_modified
    return headers
