"""The screens of the whole library: its list of sites, search and import."""

import asyncio
from functools import partial

from aiohttp import web

from sitecrawl.app import advice, jobs, orders, standing, uploads
from sitecrawl.app.context import APP, App, paged
from sitecrawl.model.errors import SitecrawlError, UsageError
from sitecrawl.storage import layout
from sitecrawl.storage.layout import Layout
from sitecrawl.views.archive import catalogue, hit_pages
from sitecrawl.views.archive.hit_pages import HitPage, SearchQuery
from sitecrawl.views.archive.search import Hit

routes = web.RouteTableDef()


@routes.get("/")
async def show_library(request: web.Request) -> web.Response:
    return await library_page(request)


async def library_page(request: web.Request, address: str = "", error: str = "") -> web.Response:
    """`address` is what was typed into the box, and `error` what is wrong with it."""
    app = request.app[APP]
    sites = await asyncio.to_thread(standing.of_library, app.out)
    imports = jobs.of_site(Layout(app.out, jobs.NO_SITE))
    return app.page(
        "library",
        400 if error else 200,
        sites=paged(sites, request),
        count=len(sites),
        imports=[job for job in imports if job.is_active],
        address=address,
        error=error,
    )


@routes.get("/search")
async def search(request: web.Request) -> web.Response:
    app = request.app[APP]
    query = SearchQuery.of(request.query)
    sites = layout.under(app.out)
    stamps = tuple(map(catalogue.stamp, sites))
    found = await app.readings.get(query, stamps, partial(_find, sites, query), may_lag=_is_saving(sites))

    def address_of(hit: Hit) -> str:
        as_of = {"run": hit.run} if query.every_version else {}
        return app.site_address(hit.site, "open", url=hit.url, **as_of)

    return app.page("search", query=query, found=found, address_of=address_of)


def _find(sites: list[Layout], query: SearchQuery) -> HitPage:
    return hit_pages.find(((site, None) for site in sites if catalogue.is_readable(site)), query)


def _is_saving(sites: list[Layout]) -> bool:
    return any(site.progress.exists() for site in sites)


@routes.get("/import")
async def show_import(request: web.Request) -> web.Response:
    return _import_page(request.app[APP], dict(request.query))


def _import_page(app: App, typed: dict[str, str], error: str = "") -> web.Response:
    return app.page("import", 400 if error else 200, typed=typed, error=error)


@routes.post("/import")
async def start_import(request: web.Request) -> web.Response:
    app = request.app[APP]
    typed: dict[str, str] = {}
    job = jobs.prepare(Layout(app.out, jobs.NO_SITE))
    try:
        typed = await uploads.receive(request, job.inputs)
        if not job.inputs.exists():
            raise UsageError("choose the files of an archive, or a folder")
        jobs.start(job, orders.import_(job, typed.get("url", "").strip(), typed.get("date", "").strip()))
    except BaseException as error:  # the browser may also break off
        job.delete()
        if not isinstance(error, SitecrawlError):
            raise
        return _import_page(app, typed, advice.without_advice(str(error)))
    raise web.HTTPSeeOther(app.job_address(job))
