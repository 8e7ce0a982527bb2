"""The screen that starts a save."""

import asyncio
from collections.abc import Mapping

from aiohttp import web

from sitecrawl.app import advice, jobs, orders, save_form, standing
from sitecrawl.app.context import APP, App, has_browser, posted
from sitecrawl.app.save_form import SaveForm
from sitecrawl.app.screens.library import library_page
from sitecrawl.download import login_files
from sitecrawl.model import urls
from sitecrawl.model.errors import SitecrawlError, UsageError
from sitecrawl.storage import disk
from sitecrawl.views.archive import catalogue

routes = web.RouteTableDef()

_OWNER_ONLY = 0o600


@routes.post("/new")
async def take_address(request: web.Request) -> web.Response:
    """An address is posted, as one with a password must stay out of the browser's history."""
    app = request.app[APP]
    typed = (await posted(request)).get("address", "")
    form = _new_form(app, typed)
    if not form.start:
        return await library_page(request, typed, form.errors["address"])
    if form.start.login:
        return _page(app, form)
    raise web.HTTPSeeOther(app.address("save", address=form.start.url))


@routes.get("/save")
async def show_form(request: web.Request) -> web.Response:
    app = request.app[APP]
    return _page(
        app, _new_form(app, request.query.get("address", "")), opens_login="sign_in" in request.query
    )


def _new_form(app: App, address: str) -> SaveForm:
    """Return the form for an address, with the choices of its last save if it has had one."""
    typed = {"address": address, "use_login": "1"}
    form = save_form.read(typed | {"complete": "1" if has_browser() else ""}, app.out)
    if not form.start:
        return form

    entry = catalogue.entry(form.layout(app.out))
    for part in entry.parts if entry else ():
        if part.start == form.start.url and part.invocation:
            return save_form.read(save_form.as_fields(part.invocation["arguments"]) | typed, app.out)
    return form


@routes.get("/site/{site}/job/{job}/again")
async def show_form_again(request: web.Request) -> web.Response:
    """Show the form that a job came from, and what went wrong with that."""
    app = request.app[APP]
    job = app.job(request)
    has_signed_in = job.order.kind == jobs.LOGIN and job.exit_code == 0
    form = save_form.read(job.order.typed | ({"use_login": "1"} if has_signed_in else {}), app.out)
    if has_signed_in:
        return _page(app, form, opens_login=True)

    is_about_login = job.order.kind == jobs.LOGIN or advice.needs_a_login(advice.last_words(job))
    way_on = "Sign in below, and try again." if is_about_login else "Check the address, or try again later."
    problem = advice.ending_of(job).sentence
    if job.order.kind == jobs.SAVE and "again" not in problem:
        problem = f"The save did not work. {problem} {way_on}"
    return _page(app, form, problem, opens_login=is_about_login, failed=job)


def _page(
    app: App, form: SaveForm, problem: str = "", opens_login: bool = False, failed: jobs.Job | None = None
) -> web.Response:
    layout = form.layout(app.out) if form.start else None
    return app.page(
        "save",
        400 if form.errors else 200,
        form=form,
        problem=problem,
        scopes=save_form.SCOPES,
        places=_places(form),
        groups=save_form.groups(),
        has_browser=has_browser(),
        has_login=layout is not None and save_form.login_file(layout).exists(),
        opens_login=opens_login,
        saved=catalogue.entry(layout) if layout else None,
        failed=failed,
        command=_command(app, form),
    )


def _places(form: SaveForm) -> dict[str, str]:
    """Say what each scope takes."""
    if not form.start:
        return dict.fromkeys(save_form.SCOPES, "")
    url = form.start.url
    return {
        "host": f"every page on {urls.host(url)}",
        "path": f"the pages that begin with {urls.folder(url)}",
        "page": "with its pictures, and the documents that it links to",
    }


def _command(app: App, form: SaveForm) -> str:
    if not form.start:
        return ""
    start = form.start.url.replace("//", "//NAME:PASSWORD@", 1) if form.start.login else form.start.url
    return orders.shown(orders.save_words(form.layout(app.out), start, form.given))


@routes.post("/command")
async def show_command(request: web.Request) -> web.Response:
    app = request.app[APP]
    return web.Response(text=_command(app, save_form.read(await posted(request), app.out)))


@routes.post("/save")
async def start_save(request: web.Request) -> web.Response:
    app = request.app[APP]
    fields = await request.post()
    form = save_form.read(fields, app.out)
    if form.errors:
        return _page(app, form, "Nothing was started. Please mend what is marked below.")

    try:
        if fields.get("action") == "login":
            raise web.HTTPSeeOther(app.job_address(_start_login(app, form)))
        await asyncio.to_thread(_keep_cookies, app, form, fields)
        if form.errors:
            return _page(app, form, "Nothing was started, as the file of cookies cannot be used.")
        _start_save(app, form)
    except (SitecrawlError, OSError) as error:
        return _page(app, form, f"Nothing was started. {advice.without_advice(str(error))}")
    raise web.HTTPSeeOther(app.site_address(form.layout(app.out).name))


def _start_login(app: App, form: SaveForm) -> jobs.Job:
    assert form.start
    layout = form.layout(app.out)
    file = save_form.login_file(layout)
    file.parent.mkdir(exist_ok=True)
    job = jobs.prepare(layout)
    jobs.start(job, orders.login(form.start.url, file, form.storable))
    return job


def _keep_cookies(app: App, form: SaveForm, fields: Mapping[str, object]) -> None:
    """Make a file of cookies that came with the form the site's login, if it can be read."""
    upload = fields.get(save_form.COOKIES)
    if not isinstance(upload, web.FileField):
        return

    content = upload.file.read()
    try:
        login_files.parse(content, upload.filename)
    except UsageError as error:
        form.errors[save_form.COOKIES] = advice.without_advice(str(error).removeprefix("invalid cookies="))
        return

    file = save_form.login_file(form.layout(app.out))
    disk.write_whole(file, [content], _OWNER_ONLY)
    form.given[save_form.COOKIES] = str(file)
    form.typed["use_login"] = "1"


def _start_save(app: App, form: SaveForm) -> None:
    assert form.start
    layout = form.layout(app.out)
    saving = standing.of_site(layout).saving
    if saving and saving.order.typed == form.storable:  # the button was pressed twice
        return

    job = jobs.prepare(layout)
    order = orders.save(job, form.start.url, form.given, form.storable, bool(form.start.login))
    jobs.start(job, order, SITECRAWL_START=form.typed["address"])
