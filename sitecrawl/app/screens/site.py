"""The screens of one saved site."""

import asyncio
from dataclasses import asdict
from functools import partial

from aiohttp import web

from sitecrawl.app import advice, jobs, orders, standing
from sitecrawl.app.context import APP, App, has_browser, paged, posted
from sitecrawl.app.screens.running import running_page
from sitecrawl.app.standing import SiteStanding
from sitecrawl.model import parts
from sitecrawl.model.errors import UsageError
from sitecrawl.model.outcome import news
from sitecrawl.model.reasons import BY_CODE, SkipCategory
from sitecrawl.model.urls import Url
from sitecrawl.reports import history as history_reports
from sitecrawl.reports import tables
from sitecrawl.saving import removing, skipping
from sitecrawl.saving.removal_plan import Removal
from sitecrawl.storage import about
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.archive import catalogue, changes, history, missing

routes = web.RouteTableDef()


async def _saved_site(request: web.Request) -> SiteStanding:
    site = await asyncio.to_thread(standing.of_site, request.app[APP].layout(request))
    if not site.entry or site.entry.problem:
        raise web.HTTPSeeOther(request.app[APP].site_address(site.name))
    return site


@routes.get("/site/{site}/")
async def show_site(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = await asyncio.to_thread(standing.of_site, app.layout(request))
    if site.is_busy:
        return await running_page(app, site)
    if not site.entry and site.failed:
        raise web.HTTPSeeOther(app.job_address(site.failed, "again"))
    if not site.entry:
        raise web.HTTPSeeOther(app.address())
    if site.entry.problem:
        return app.page("problem", problem=site.verdict.sentence)

    part = site.lacking_part
    # With no part that lacks anything, a copy that is not whole has addresses that are no longer skipped.
    has_more_to_fetch = bool(part.unfinished) if part else not site.entry.is_whole
    return app.page(
        "site",
        site=site,
        remedy=advice.remedy_for(site.advice, has_browser()) if part and not site.failed else None,
        remedies=advice.REMEDIES,
        needs_a_login=advice.needs_a_login(site.advice),
        was_refused=site.failed is not None and "--force" in site.advice,
        is_unfinished=not site.entry.verdict or "run it again" in site.advice or has_more_to_fetch,
        start=part.start if part else site.entry.start,
        other_jobs=[job for job in site.jobs if job.order.kind in (jobs.CHECK, jobs.EXPORT) or job.is_active],
        formats=orders.export_formats(),
        about=asdict(about.read(site.layout)),
    )


@routes.get("/site/{site}/open")
async def open_copy(request: web.Request) -> web.Response:
    site = await _saved_site(request)
    run = None
    if "run" in request.query:
        with SavedSite(site.layout, live=True) as saved:
            run = history.find_run(saved, request.query["run"]).number
    server = await request.app[APP].copies.server(site.layout, run)
    raise web.HTTPFound(server.address(request.query.get("url")))


@routes.post("/site/{site}/start")
async def start_job(request: web.Request) -> web.Response:
    """Start what one of the site's buttons stands for."""
    app = request.app[APP]
    site = await _saved_site(request)
    fields = await posted(request)
    is_a_save = fields.get("action") in ("refresh", "force", *advice.REMEDIES)
    if is_a_save and site.is_busy:
        raise web.HTTPSeeOther(app.site_address(site.name))

    job = jobs.prepare(site.layout)
    order = _order_for(job, site, fields)
    if not order:
        job.delete()
        raise web.HTTPNotFound
    jobs.start(job, order)
    raise web.HTTPSeeOther(app.site_address(site.name) if is_a_save else app.job_address(job))


def _order_for(job: jobs.Job, site: SiteStanding, fields: dict[str, str]) -> jobs.Order | None:
    assert site.entry
    action = fields.get("action", "")
    if action in ("refresh", "force"):
        return orders.refresh(site.layout, force=action == "force")
    if action in advice.REMEDIES and site.lacking_part:
        remedy = advice.REMEDIES[action]
        return orders.save_again(job, site.lacking_part, dict(remedy.added), remedy.dropped)
    if action == "check" and site.entry.parts:
        return orders.check(job, parts.main(site.entry.parts))
    if action == "verify":
        return orders.verify(site.layout)
    if action == "export" and fields.get("format") in orders.export_formats():
        return orders.export(job, fields["format"], fields)
    return None


@routes.get("/site/{site}/missing")
async def show_missing(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = await _saved_site(request)
    found = await app.read(
        site.layout, "missing", lambda saved: missing.by_reason(saved.manifest), site.is_busy
    )

    chosen = BY_CODE.get(request.query.get("reason", ""))
    if chosen:
        omissions = paged(found.get(chosen, []), request)
        return app.page(
            "omissions",
            site=site,
            reason=chosen,
            omissions=omissions,
            can_skip=chosen.category is SkipCategory.FAULT,
            plain=advice.without_advice,
        )
    return app.page("missing", site=site, groups=tables.grouped(found))


@routes.get("/site/{site}/runs")
async def show_runs(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = await _saved_site(request)
    runs = await app.read(site.layout, "runs", history.runs, site.is_busy)
    return app.page(
        "runs",
        site=site,
        runs=paged(runs[::-1], request),
        first=runs[0].number,
        last=max(run.number for run in runs),
        news=news,
        state_of=history_reports.state_of,
    )


@routes.get("/site/{site}/changes")
async def show_changes(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = await _saved_site(request)
    run = request.query.get("run")
    compare = partial(changes.compare, from_run=None, to_run=run, is_wanted=lambda url: True)
    comparison = await app.read(site.layout, ("changes", run), compare, site.is_busy)

    entries = history_reports.entries([comparison])
    listed = paged(entries, request)
    shown = history_reports.page_values([comparison], listed.entries)
    return app.page("changes", site=site, listed=listed, run=run, **shown)


@routes.get("/site/{site}/remove")
async def show_removal(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = await _saved_site(request)
    typed = request.query.get("pattern", "").strip()
    runs = request.query.get("runs", "")
    removal = None
    error = ""
    try:
        if typed or runs:
            removal = await _plan(app, site, typed, runs)
    except UsageError as refusal:
        error = advice.without_advice(str(refusal))
    return app.page("remove", 400 if error else 200, site=site, typed=typed, removal=removal, error=error)


async def _plan(app: App, site: SiteStanding, typed: str, runs: str) -> Removal:
    if runs:
        plan = partial(removing.runs, site.layout.root, runs, confirmed=False)
    else:
        plan = partial(removing.addresses, site.layout.root, typed, confirmed=False)
    return await app.readings.get((site.name, "removal", typed, runs), catalogue.stamp(site.layout), plan)


@routes.post("/site/{site}/remove")
async def start_removal(request: web.Request) -> web.Response:
    app = request.app[APP]
    site = await _saved_site(request)
    assert site.entry
    fields = await posted(request)
    if runs := [int(number) for number in fields.get("runs", "").split() if number.isdecimal()]:
        order = orders.remove_runs(site.layout, runs)
    else:
        order = orders.remove(site.layout, skipping.read(fields.get("pattern", ""), Url(site.entry.start)))

    job = jobs.prepare(site.layout)
    jobs.start(job, order)
    raise web.HTTPSeeOther(app.job_address(job))
