"""Working out the arguments of a save whose release stored none, from what it fetched and left out."""

import json
import re
from typing import Any

from sitecrawl import arguments
from sitecrawl.model import urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.kinds import Kind
from sitecrawl.model.parts import Part
from sitecrawl.model.reasons import NARROWING, SkipReason
from sitecrawl.model.records import State
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.url_table import UrlTable

# Characters of a pattern that is worked out for `exclude`. Windows allows 32,767 in a command.
_LONGEST_EXCLUDE = 20_000
_SAVE_AGAIN = "save it once more with its own command, and later refreshes will know that"
# The shape of a pass has these under an argument's name, but not as that argument's value.
_NO_VALUES = ("start", "urls", "warc")


def work_out(site: SavedSite, part: Part) -> dict[str, Any]:
    """Return the arguments that differ from the defaults. Raise if they cannot be told."""
    manifest = site.manifest
    if part.signed_in:
        raise CrawlError(f"an earlier release saved it while signed in; {_SAVE_AGAIN}")
    if part.unfinished and part.can_resume:
        return _of_unfinished_pass(part.unfinished)

    table = manifest.table(part.id)
    given = _other_hosts(table, part.start) | _limits(manifest, table)
    if pattern := _exclusion(table):
        given["exclude"] = pattern
    if any(manifest.captures("snapshot IS NOT NULL")):
        given["render"] = True
    if manifest.fact("rewrite") is False:
        given["rewrite"] = "0"
    return given


def _of_unfinished_pass(shape: dict[str, Any]) -> dict[str, Any]:
    defaults = arguments.Arguments()
    declared = arguments.declared(arguments.SAVE)
    given = {}
    for name, value in shape.items():
        is_default = json.dumps(value) == json.dumps(getattr(defaults, name, None), default=str)
        if name in declared and name not in _NO_VALUES and not is_default:
            given[name] = value or ""
    return given


def _other_hosts(table: UrlTable, start: str) -> dict[str, Any]:
    """Return `hosts` if pages came from other hosts, and `assets` if files did."""
    own_hosts = urls.twins(start)
    hosts = set()
    given: dict[str, Any] = {}
    for record in table.records():
        host = urls.host(record.url)
        if record.state is not State.DONE or host in own_hosts:
            continue
        if record.kind is Kind.LINK:
            hosts.add(host)
        elif record.kind is not Kind.SITEMAP:
            given["assets"] = "all"

    if hosts:
        given["hosts"] = sorted(hosts)
    return given


def _limits(manifest: Manifest, table: UrlTable) -> dict[str, Any]:
    """Return each limit that left something out, at the most that the copy reached."""
    reasons = table.reasons()
    given: dict[str, Any] = {}
    if SkipReason.OUTSIDE_PATH in reasons:
        given["scope"] = "path"
    if SkipReason.MAX_DEPTH in reasons:
        depths = (record.depth for record in table.records() if record.state is State.DONE)
        given["max_depth"] = str(max(depths, default=0))
    if SkipReason.MAX_PAGES in reasons:
        given["max_pages"] = table.tally()[1]
    if SkipReason.MAX_SIZE in reasons:
        given["max_size"] = max(capture.size for capture in manifest.documents())
    return {name: value for name, value in given.items() if value}


def _exclusion(table: UrlTable) -> str | None:
    """Return a pattern for the very URLs that `include` or `exclude` left out."""
    by_a_pattern = NARROWING - {SkipReason.OUTSIDE_PATH}
    barred = [re.escape(record.url) for record in table.records() if record.reason in by_a_pattern]
    if not barred:
        return None
    if sum(map(len, barred)) > _LONGEST_EXCLUDE:
        raise CrawlError(f"an earlier release saved it with include or exclude; {_SAVE_AGAIN}")
    return f"^(?:{'|'.join(barred)})$"
