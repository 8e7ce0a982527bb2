"""What every screen needs: the library, the app's own addresses, and a way to answer with a page."""

import os
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from aiohttp import web

from sitecrawl.app import jobs
from sitecrawl.app.jobs import Job
from sitecrawl.app.readings import Readings
from sitecrawl.browser import launch
from sitecrawl.model.errors import CrawlError
from sitecrawl.storage import layout as layouts
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views import page
from sitecrawl.views.archive import catalogue, hit_pages
from sitecrawl.views.serving.serve import Library

T = TypeVar("T")

# Entries on one page of a long list.
PAGE_LENGTH = 50


class Paged(NamedTuple, Generic[T]):
    """One page of a long list."""

    entries: Sequence[T]
    number: int
    has_more: bool


class App:
    """One running app."""

    def __init__(self, out: Path, key: str, copies: Library, interval: float | None) -> None:
        self.out = out
        self.base = f"/{key}/"
        self.copies = copies  # the servers of the saved pages, each on another port
        self.interval = interval  # seconds after which a site is refreshed
        self.readings = Readings()

    def address(self, path: str = "", **query: object) -> str:
        return self.base + path + (f"?{urlencode(query)}" if query else "")

    def site_address(self, name: str, screen: str = "", **query: object) -> str:
        return self.address(f"site/{quote(name, safe='')}/{screen}", **query)

    def job_address(self, job: Job, action: str = "") -> str:
        return self.site_address(job.layout.name, f"job/{job.name}/{action}")

    def layout(self, request: web.Request) -> Layout:
        """Return the site that an address names. A name is only ever compared with those that exist."""
        name = request.match_info["site"]
        for folder in (self.out / layouts.STATE, self.out / layouts.STATE / layouts.APP):
            if folder.is_dir() and name in os.listdir(folder) and name != layouts.APP:
                return Layout(self.out, name)
        raise web.HTTPNotFound

    def job(self, request: web.Request) -> Job:
        for job in jobs.of_site(self.layout(request)):
            if job.name == request.match_info["job"]:
                return job
        raise web.HTTPNotFound

    async def read(
        self, layout: Layout, what: Hashable, read: Callable[[SavedSite], T], may_lag: bool = False
    ) -> T:
        """Return what a function reads from a site, as `Readings.get` does."""

        def open_and_read() -> T:
            with SavedSite(layout, check=False) as site:
                return read(site)

        return await self.readings.get((layout.name, what), catalogue.stamp(layout), open_and_read, may_lag)

    def page(self, template: str, status: int = 200, **values: object) -> web.Response:
        markup = page.render(f"app/{template}.html", app=self, screen=template, **values)
        body = markup.encode(errors="replace")
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


APP = web.AppKey("app", App)


def has_browser() -> bool:
    try:
        return bool(launch.find(os.environ.get("SITECRAWL_CHROMIUM"), "it"))
    except CrawlError:
        return False


def paged(entries: Sequence[T], request: web.Request) -> Paged[T]:
    number = hit_pages.page_number(request.query)
    end = number * PAGE_LENGTH
    return Paged(entries[end - PAGE_LENGTH : end], number, len(entries) > end)


async def posted(request: web.Request) -> dict[str, str]:
    """Return the texts that a form has sent."""
    return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
