"""Whether a run goes on with an unfinished pass, and what it may take on an earlier run's word."""

import hashlib
import json
import re
from typing import Any

from sitecrawl.config import CrawlConfig
from sitecrawl.model.captures import SavedFile
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import Resumption
from sitecrawl.storage.site import SavedSite

# A run goes on with an unfinished pass only if these are the same, as they decide what belongs to it.
_PASS_ARGUMENTS = (
    *("scope", "hosts", "include", "exclude", "max_pages", "max_depth", "max_size"),
    *("drop_params", "assets", "sitemap", "render", "guess", "junk"),
)


def shape(config: CrawlConfig, warc_id: str | None, signed_in: bool) -> dict[str, Any]:
    """Return what decides which URLs belong to a pass, as it is stored."""
    found = {name: getattr(config.arguments, name) for name in _PASS_ARGUMENTS}
    found |= {"start": config.start, "warc": warc_id, "signed_in": signed_in}
    found["urls"] = hashlib.sha256(" ".join(config.further_starts).encode()).hexdigest()
    found |= {"traps": config.detect_traps, "rules": config.rules}
    return dict(json.loads(json.dumps(found, default=lambda pattern: pattern.pattern)))


def login(config: CrawlConfig) -> str:
    """Return a mark of who is signed in. It is slow to make, and too short to give a password away."""
    start, cookies = config.arguments.start, config.arguments.cookies
    secret = str(start.login).encode() if start and start.login else b""
    secret += cookies.read_bytes() if cookies else b""
    return hashlib.pbkdf2_hmac("sha256", secret, b"sitecrawl", 20_000, 3).hex() if secret else ""


def resumption(site: SavedSite) -> Resumption:
    """Describe the unfinished pass.

    Whatever would cost the copy a page is asked for again, as the site may only have been down for a moment.
    """
    manifest, again = site.manifest, []
    for new in manifest.next_files():
        old = manifest.file(new.url)
        if not old or old.capture.title != new.capture.title or not site.body_file(new.capture.sha256):
            again.append(new.url)
    for record in manifest.unsettled():
        failed = record.pending or record.category is SkipCategory.FAULT or record.reason is SkipReason.JUNK
        if failed or record.change == "gone" or (record.redirect and manifest.path(record.url)):
            again.append(record.url)
    return Resumption(*manifest.tally(), manifest.queued(), again)


def validators(file: SavedFile) -> dict[str, str]:
    """Return the headers that ask whether a file has changed."""
    etag = file.etag
    # Apache marks the tag of a compressed body, and then compares only the plain one.
    if etag and (plain := re.sub(r'-(?:gzip|br|zstd|deflate)"$', '"', etag)) != etag:
        etag = f"{etag}, {plain}"
    pairs = {"If-None-Match": etag, "If-Modified-Since": file.last_modified}
    return {name: value for name, value in pairs.items() if value}
