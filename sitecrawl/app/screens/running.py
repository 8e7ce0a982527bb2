"""Watching a save, and steering it."""

from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from aiohttp import web

from sitecrawl.app import standing
from sitecrawl.app.context import APP, App, posted
from sitecrawl.app.readings import NotReady
from sitecrawl.app.standing import SiteStanding
from sitecrawl.evidence.sections import Section
from sitecrawl.model import urls
from sitecrawl.model.patterns import Matcher
from sitecrawl.reports import progress
from sitecrawl.saving import skipping
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.skips import Skip, SkipList
from sitecrawl.views.archive import catalogue, status

routes = web.RouteTableDef()

# Hexadecimal digits of the id of a section's row.
_ID_LENGTH = 12


class SectionRow(NamedTuple):
    """A section, or a skip that is no section."""

    id: str  # which stays the same while the save goes on
    name: str
    section: Section
    is_skipped: bool
    can_skip: bool  # its pattern matches no other section, and no start


def _count(site: SavedSite) -> list[Section]:
    sections, _ = status.count(site, SkipList(site.layout))
    return sections


async def _rows(app: App, site: SiteStanding) -> list[SectionRow]:
    assert site.entry
    sections = await app.read(site.layout, "sections", _count, may_lag=site.is_busy)
    skipped = {skip.pattern for skip in SkipList(site.layout).entries if skip.pattern and not skip.removed}
    others = [Section(pattern) for pattern in sorted(skipped - {section.pattern for section in sections})]

    rows = []
    for section in (*sections, *others):
        pattern = section.pattern
        is_own = urls.is_web(pattern) and urls.host(pattern) in urls.twins(site.entry.start)
        name = urls.target(pattern) if is_own else pattern
        if section.is_rest:
            name = "Other pages" if name == "/*" else f"The rest of {name}"

        has_a_start = any(Matcher([pattern]).matches(part.start) for part in site.entry.parts)
        is_another_host = not is_own and urls.target(pattern) == "/*"
        can_skip = (not section.is_rest or is_another_host) and not has_a_start
        row_id = "section-" + sha256(pattern.encode(errors="replace")).hexdigest()[:_ID_LENGTH]
        rows.append(SectionRow(row_id, name, section, pattern in skipped, can_skip))
    return rows


async def running_page(app: App, site: SiteStanding) -> web.Response:
    rows: list[SectionRow] = []
    if site.entry and not site.entry.problem:
        with suppress(NotReady):
            rows = await _rows(app, site)

    noted = progress.read(site.layout.progress) if site.is_running else None
    counts, remark = noted or (None, "")
    is_stopping = site.layout.stop.exists() or (site.saving is not None and site.saving.stop.exists())
    return app.page("running", site=site, rows=rows, counts=counts, remark=remark, is_stopping=is_stopping)


@routes.get("/site/{site}/sections")
async def show_sections(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = standing.of_site(app.layout(request))
    if not catalogue.is_readable(site.layout):
        raise web.HTTPNotFound
    return app.page("sections", site=site, rows=await _rows(app, site))


@routes.post("/site/{site}/skip")
async def skip(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = standing.of_site(app.layout(request))
    if not site.entry or site.entry.problem:
        raise web.HTTPNotFound

    fields = await posted(request)
    pattern = skipping.read(fields.get("pattern", ""), urls.Url(site.entry.start))
    skips = SkipList(site.layout)
    present = skips.find(pattern)
    if fields.get("undo") and present and not present.removed:
        skips.put(pattern, None)
    elif not fields.get("undo") and not present:
        skips.put(pattern, Skip(pattern))
    raise web.HTTPSeeOther(app.site_address(site.name, "" if site.is_busy else "sections"))


@routes.post("/site/{site}/stop")
async def stop(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = standing.of_site(app.layout(request))
    if site.saving:
        site.saving.ask_to_stop()
    if site.is_running:
        with suppress(FileNotFoundError):  # it has just ended
            site.layout.stop.touch()
    raise web.HTTPSeeOther(app.site_address(site.name))
