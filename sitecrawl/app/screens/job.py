"""The screen of a job that is no save, and what it has made."""

import asyncio
from urllib.parse import quote

from aiohttp import web

from sitecrawl.app import advice, jobs, orders
from sitecrawl.app.context import APP
from sitecrawl.model.outcome import DONE
from sitecrawl.storage import layout
from sitecrawl.views.archive import catalogue
from sitecrawl.views.archive.catalogue import Entry

routes = web.RouteTableDef()


@routes.get("/site/{site}/job/{job}/")
async def show_job(request: web.Request) -> web.Response:
    app = request.app[APP]
    job = app.job(request)
    is_active = job.is_active
    if job.order.kind == jobs.LOGIN and not is_active:
        raise web.HTTPSeeOther(app.job_address(job, "again"))

    return app.page(
        "job",
        job=job,
        ending=None if is_active else advice.ending_of(job),
        has_worked=job.exit_code == DONE,
        command=orders.shown(job.order.words) if job.order.words else "",
        has_a_site=job.layout.manifest.exists(),
        progress=advice.progress_of(job),
        imported=await asyncio.to_thread(_imported_by, job),
    )


def _imported_by(job: jobs.Job) -> list[Entry]:
    """Return the sites that an import has reported on."""
    if job.order.kind != jobs.IMPORT or job.is_active:
        return []
    named = {line.partition(": ")[0] for line in job.said()}
    return catalogue.entries(site for site in layout.under(job.layout.out) if site.name in named)


@routes.get("/site/{site}/job/{job}/file")
async def send_product(request: web.Request) -> web.StreamResponse:
    """A report is one of our own pages, whose policy admits only its own script. All else is a download."""
    job = request.app[APP].job(request)
    product = job.product
    if not product:
        raise web.HTTPNotFound
    if job.order.kind == jobs.CHECK:
        return web.FileResponse(product, headers={"Content-Type": "text/html; charset=utf-8"})

    disposition = f"attachment; filename*=UTF-8''{quote(product.name)}"
    headers = {"Content-Type": "application/octet-stream", "Content-Disposition": disposition}
    return web.FileResponse(product, headers=headers)


@routes.post("/site/{site}/job/{job}/stop")
async def stop_job(request: web.Request) -> web.Response:
    app = request.app[APP]
    job = app.job(request)
    job.ask_to_stop()
    raise web.HTTPSeeOther(app.job_address(job))


@routes.post("/site/{site}/job/{job}/forget")
async def forget_job(request: web.Request) -> web.Response:
    app = request.app[APP]
    job = app.job(request)
    if not job.is_active:
        job.delete()
    raise web.HTTPSeeOther(
        app.site_address(job.layout.name) if job.layout.manifest.exists() else app.address()
    )
