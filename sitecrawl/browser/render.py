"""Rendering a crawl's pages in Chromium, and answering what their scripts ask for."""

import asyncio
import html
import re
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

from sitecrawl.arguments import Arguments
from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.tabs import Tab, TabFailed, TabPool, script
from sitecrawl.browser.templates import PageChooser
from sitecrawl.crawling import outlinks
from sitecrawl.crawling.scope import Scope
from sitecrawl.model import limits, media, urls
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import HttpRequest, HttpResponse, Look, Rendering
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.file_names import names_a_page
from sitecrawl.parsing.html import TooManyReferences

_KEPT_BYTES, _OVERHEAD = 64 * limits.MIB, 4096
Download = Callable[[HttpRequest, Kind], Coroutine[Any, Any, HttpResponse]]


class BrowserFetchCache:
    """Answers the requests of the browser, and keeps recent responses in memory."""

    def __init__(self, scope: Scope, download: Download) -> None:
        self._scope, self._download = scope, download
        # The last used comes last.
        self._fetches: OrderedDict[str, asyncio.Task[HttpResponse]] = OrderedDict()
        self._sizes: dict[str, int] = {}  # of those that got a response

    def kept(self, url: str) -> HttpResponse | None:
        """Return a response that the browser has loaded, so that the crawl need not request it again."""
        return self._fetches[url].result() if url in self._sizes else None

    async def fetch(self, request: HttpRequest, kind: Kind) -> HttpResponse | None:
        """Fetch a URL and follow its redirects. Return None if it is barred or cannot be had."""
        url, scope = request.url, self._scope
        try:
            for _ in range(limits.HOPS):
                identity = urls.Base(url).url_of(url) or url
                if scope.skips_actions and scope.is_site(url) and not _only_reads(request):
                    raise UrlSkipped(SkipReason.ACTION)
                if reason := scope.refuses(identity, kind) or (
                    SkipReason.LOGOUT if scope.logs_out(identity) else None
                ):
                    raise UrlSkipped(reason)
                response = await self._load(request._replace(url=url), kind)
                if not (onward := outlinks.of_redirect(url, response)):
                    return response
                url, request = onward.spelling, request if response.status > 303 else HttpRequest(url, {})
        except (UrlSkipped, ValueError):
            pass  # the crawl meets the same URL among the page's outlinks, and reports it then
        return None

    async def _load(self, request: HttpRequest, kind: Kind) -> HttpResponse:
        if request.method != "GET":
            return await self._download(request, kind)
        if (url := request.url) not in self._fetches:
            self._fetches[url] = asyncio.create_task(self._download(request, kind))
        self._fetches.move_to_end(url)
        response = await asyncio.shield(load := self._fetches[url])
        if self._fetches.get(url) is load:
            self._sizes[url] = (response.body.size if response.body else 0) + _OVERHEAD
        while sum(self._sizes.values()) > _KEPT_BYTES:
            self._sizes.pop(self._fetches.popitem(last=False)[0], None)
        return response


_GRAPHQL_QUERY = re.compile(rb'"query"\s*:\s*"(?:\s|\\n)*(?:query\b|\{|fragment\b)')


def _only_reads(request: HttpRequest) -> bool:
    return request.method in ("GET", "HEAD") or bool(
        _GRAPHQL_QUERY.search(request.data) and b"mutation" not in request.data
    )


_TABS = 4
_RUNS_SCRIPTS = re.compile(rb"<script|\sonload\s*=|\0", re.IGNORECASE)  # the last stands for UTF-16
_DATA = ("xhr", "fetch")
_KINDS = {"stylesheet": Kind.STYLE, "script": Kind.SCRIPT, "image": Kind.ASSET, "font": Kind.ASSET}
_BUILDS_NO_PAGE = ("ping", "eventsource", "websocket", "cspviolationreport")


class Renderer:
    """Renders the pages of one crawl, a few at a time."""

    def __init__(
        self,
        chromium: str,
        fetches: BrowserFetchCache,
        scope: Scope,
        user_agent: str,
        arguments: Arguments,
    ) -> None:
        self._fetches, self._scope = fetches, scope
        self._explorer = Explorer(not scope.signed_in, arguments.complete)
        self._tabs = TabPool(chromium, _TABS, arguments.timeout, caching=True, user_agent=user_agent)
        self._pictures = bool(arguments.report)
        self.close = self._tabs.close
        self._shells: dict[str, HttpResponse] = {}  # by each address that only an app's scripts link to

    def page_for(self, url: str, kind: Kind, answer: HttpResponse) -> HttpResponse | None:
        """Return the page that a reader gets at an address, if there is one.

        An app's host may know none of its routes, which a reader reaches by clicking.
        """
        page = self._shells.get(url, answer) if answer.status == 404 and kind in PAGES else answer
        is_wanted = kind in PAGES or (kind is Kind.GUESS and names_a_page(url))
        if not is_wanted or not page.ok or not page.body or outlinks.of_redirect(url, page):
            return None
        return (
            page if media.identify(page.content_type, url, kind, page.body.opening()) == media.HTML else None
        )

    async def consider(
        self, url: str, page: HttpResponse, chooser: PageChooser | None
    ) -> tuple[Rendering | None, str]:
        """Render a page if it has scripts, or if `chooser` wants it. With no rendering, it stays as is."""
        assert page.body
        rendering: Rendering | None = None
        body, snapshot = page.body.read(), ""

        async def render(is_compared: bool = False) -> Rendering:
            nonlocal rendering, snapshot
            rendering, snapshot = await self._render(url, page, is_compared)
            return rendering

        if chooser:
            await chooser.consider(self._scope.clean(urls.Base(url).url_of(url) or Url(url)), body, render)
        elif _RUNS_SCRIPTS.search(body):
            await render()
        is_no_route = rendering is not None and page is self._shells.get(url) and not rendering.adds
        return (None if is_no_route else rendering), snapshot

    async def _render(self, url: str, served: HttpResponse, is_compared: bool) -> tuple[Rendering, str]:
        """Return what the browser saw, and the page's snapshot unless the browser failed."""
        rendering, snapshot = Rendering(served), ""

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            if sort in _BUILDS_NO_PAGE:
                return None
            if request.method == "GET":
                rendering.loads.setdefault(request.url, _KINDS.get(sort, Kind.LOADED))
            # A film is left to the crawl, which streams it to disk.
            response = (
                None if sort == "media" else await self._fetches.fetch(request, _KINDS.get(sort, Kind.LOADED))
            )
            if response and response.ok and request.method == "GET":
                rendering.answered.update(_identities([request.url]))
            if response and response.body and sort in _DATA:
                rendering.data.append(response.body.read()[: limits.MIB].decode(errors="replace"))
                rendering.posted += rendering.data[-1:] if request.method == "POST" else []
            return response

        try:
            async with self._tabs.tab(fetch) as tab:
                await tab.load(url, served)
                onward = tab.traffic.navigations[-1:]
                await self._explorer.scroll(tab)
                if is_compared and not onward:
                    rendering.look = await tab.look(self._pictures)
                snapshot = await self._snapshot(tab, onward)
                rendering.errors = sorted(set(tab.errors))
                await _note_cached(tab, rendering)
                rendering.links = await self._explorer.use_controls(tab)
                await _note_cached(tab, rendering)
        except TabFailed as failure:
            rendering.failure = "" if snapshot else str(failure)
        if snapshot:
            with suppress(TooManyReferences):  # the crawl reports it
                self._assess(Url(url), rendering, snapshot)
        if rendering.look and rendering.data and not rendering.adds:
            rendering.adds = await self._needs_its_data(url, served, rendering.look)
        rendering.data, rendering.posted = [], []
        return rendering, snapshot

    def _assess(self, url: Url, rendering: Rendering, snapshot: str) -> None:
        response = rendering.served
        served = Document(
            response.body.read() if response.body else b"", url, media.HTML, response.content_type
        )
        built = Document(snapshot.encode("utf-8", "replace"), url, media.HTML, "charset=utf-8")
        named = {url, *(reference.url for reference in served.references)}
        rendering.adds = traits.needs_snapshot(rendering, served, built)
        rendering.needs_server = rendering.adds and traits.shows_posted_data(rendering, served, built)
        if response is self._shells.get(url):  # only the snapshot can show a route at a file's address
            rendering.adds = bool(built.text.strip())
        rendering.unnamed = _identities([*rendering.loads, *rendering.links]) - named
        if served.is_script_shell:
            routes = (
                one for one in _identities(rendering.links) - named if "." not in one.rpartition("/")[2]
            )
            self._shells |= dict.fromkeys(routes, response)

    async def _needs_its_data(self, url: str, served: HttpResponse, whole: Look) -> bool:
        """Return whether a page shows less when its scripts can fetch nothing, as on disk."""

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            return self._fetches.kept(request.url) if sort not in _DATA else None

        with suppress(TabFailed):
            async with self._tabs.tab(fetch) as tab:
                await tab.load(url, served)
                await self._explorer.scroll(tab)
                return bool(whole.lost_in(await tab.look(with_screenshot=False)))
        return False

    async def _snapshot(self, tab: Tab, onward: list[str]) -> str:
        markup: str = await tab.evaluate(script("snapshot.js"), [])
        routes = [
            (route, await tab.evaluate(script("snapshot.js"), []))
            async for route in self._explorer.hash_routes(tab)
        ]
        if routes:
            markup = await tab.evaluate(script("snapshot.js"), [("", markup), *routes])
        if onward and not re.search(r"http-equiv=.refresh", markup, re.IGNORECASE):
            markup += f'<meta http-equiv="refresh" content="0;url={html.escape(onward[0])}">'
        return markup


def _identities(addresses: Iterable[str]) -> set[Url]:
    return {url for address in addresses if (url := urls.Base(address).url_of(address))}


async def _note_cached(tab: Tab, rendering: Rendering) -> None:
    """Add what the page took from the tab's cache to what it loaded."""
    kept = tab.traffic.kept or {}
    for url in await tab.evaluate("sitecrawl.loaded()"):
        if url in kept:
            rendering.loads.setdefault(url, _KINDS[kept[url]])
            rendering.answered |= _identities([url])
