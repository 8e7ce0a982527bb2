"""Rendering a crawl's pages in Chromium, and answering what their scripts ask for."""

import asyncio
import html
import re
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from functools import partial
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
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.file_names import names_a_page
from sitecrawl.parsing.html import TooManyReferences

Download = Callable[[HttpRequest, Kind], Coroutine[Any, Any, HttpResponse]]

# Bytes of responses that stay in memory.
_KEPT_BYTES = 64 * limits.MIB

# Bytes that each response counts for beyond its body, so that empty ones are bounded too.
_OVERHEAD = 4096

# Pages that are rendered at once.
_TABS = 4

_GRAPHQL_QUERY = re.compile(rb'"query"\s*:\s*"(?:\s|\\n)*(?:query\b|\{|fragment\b)')
_RUNS_SCRIPTS = re.compile(rb"<script|\sonload\s*=|\0", re.IGNORECASE)  # the last stands for UTF-16

# The sorts of request, in the browser's words.
_DATA = ("xhr", "fetch")
_BUILDS_NO_PAGE = ("ping", "eventsource", "websocket", "cspviolationreport")
_KINDS = {"stylesheet": Kind.STYLE, "script": Kind.SCRIPT, "image": Kind.ASSET, "font": Kind.ASSET}


class BrowserFetchCache:
    """Answers the requests of the browser, and keeps recent responses in memory."""

    def __init__(self, scope: Scope, download: Download) -> None:
        self._scope = scope
        self._download = download
        # The last used comes last.
        self._fetches: OrderedDict[str, asyncio.Task[HttpResponse]] = OrderedDict()
        self._sizes: dict[str, int] = {}  # of those that got a response

    def kept(self, url: str) -> HttpResponse | None:
        """Return a response that the browser has loaded, so that the crawl need not request it again."""
        return self._fetches[url].result() if url in self._sizes else None

    async def fetch(self, request: HttpRequest, kind: Kind) -> HttpResponse | None:
        """Fetch a URL and follow its redirects. Return None if it is barred or cannot be had."""
        # The crawl meets the same URL among the page's outlinks, and reports a failure then.
        with suppress(UrlSkipped, ValueError):
            for _ in range(limits.HOPS):
                if self._is_barred(request, kind):
                    return None

                response = await self._load(request, kind)
                onward = outlinks.of_redirect(request.url, response)
                if not onward:
                    return response

                keeps_method = response.status > 303  # 307 and 308
                if keeps_method:
                    request = request._replace(url=onward.spelling)
                else:
                    request = HttpRequest(onward.spelling, {})
        return None

    def _is_barred(self, request: HttpRequest, kind: Kind) -> bool:
        scope = self._scope
        if scope.skips_actions and scope.is_site(request.url) and not _only_reads(request):
            return True
        url = _identity(request.url) or request.url
        return bool(scope.refuses(url, kind) or scope.logs_out(url))

    async def _load(self, request: HttpRequest, kind: Kind) -> HttpResponse:
        if request.method != "GET":
            return await self._download(request, kind)

        url = request.url
        if url not in self._fetches:
            self._fetches[url] = asyncio.create_task(self._download(request, kind))
        self._fetches.move_to_end(url)
        task = self._fetches[url]
        response = await asyncio.shield(task)

        if self._fetches.get(url) is task:  # else it has been pushed out meanwhile
            body_size = response.body.size if response.body else 0
            self._sizes[url] = body_size + _OVERHEAD

        while sum(self._sizes.values()) > _KEPT_BYTES:
            oldest, _ = self._fetches.popitem(last=False)
            self._sizes.pop(oldest, None)
        return response


def _only_reads(request: HttpRequest) -> bool:
    if request.method in ("GET", "HEAD"):
        return True
    return bool(_GRAPHQL_QUERY.search(request.data)) and b"mutation" not in request.data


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
        self._fetches = fetches
        self._scope = scope
        self._explorer = Explorer(may_press=not scope.signed_in, thorough=arguments.complete)
        self._tabs = TabPool(chromium, _TABS, arguments.timeout, caching=True, user_agent=user_agent)
        self._pictures = bool(arguments.report)
        self._shells: dict[str, HttpResponse] = {}  # by each address that only an app's scripts link to

    async def close(self) -> None:
        await self._tabs.close()

    def page_for(self, url: str, kind: Kind, answer: HttpResponse) -> HttpResponse | None:
        """Return the page that a reader gets at an address, if there is one.

        An app's host may know none of its routes, which a reader reaches by clicking.
        """
        is_wanted = kind in PAGES or (kind is Kind.GUESS and names_a_page(url))
        if not is_wanted:
            return None

        page = answer
        if answer.status == 404 and kind in PAGES:
            page = self._shells.get(url, answer)
        if not page.ok or not page.body or outlinks.of_redirect(url, page):
            return None

        media_type = media.identify(page.content_type, url, kind, page.body.opening())
        return page if media_type == media.HTML else None

    async def consider(
        self, url: str, page: HttpResponse, chooser: PageChooser | None
    ) -> tuple[Rendering | None, str]:
        """Render a page if `chooser` wants it or, with no chooser, if it has scripts.

        Return the rendering and the snapshot. With no rendering, the site's own answer stands.
        """
        assert page.body
        body = page.body.read()
        rendering: Rendering | None = None
        snapshot = ""

        async def render(is_compared: bool = False) -> Rendering:
            nonlocal rendering, snapshot
            rendering, snapshot = await self._render(url, page, is_compared)
            return rendering

        if chooser:
            await chooser.consider(self._scope.clean(_identity(url) or Url(url)), body, render)
        elif _RUNS_SCRIPTS.search(body):
            await render()

        # An app's shell stood in for a 404. If it shows no text at this address, the 404 stands.
        is_no_route = rendering is not None and page is self._shells.get(url) and not rendering.adds
        if is_no_route:
            return None, snapshot
        return rendering, snapshot

    async def _render(self, url: str, served: HttpResponse, is_compared: bool) -> tuple[Rendering, str]:
        """Return what the browser saw, and the page's snapshot unless the browser failed."""
        rendering = Rendering(served)
        snapshot = ""
        try:
            async with self._tabs.tab(partial(self._fetch_for, rendering)) as tab:
                await tab.load(url, served)
                navigations = tab.traffic.navigations
                forwards_to = navigations[-1] if navigations else None

                await self._explorer.scroll(tab)
                if is_compared and not forwards_to:
                    rendering.look = await tab.look(self._pictures)
                snapshot = await self._snapshot(tab, forwards_to)
                rendering.errors = sorted(set(tab.errors))
                await _note_cached(tab, rendering)

                rendering.links = await self._explorer.use_controls(tab)
                await _note_cached(tab, rendering)
        except TabFailed as failure:
            # A failure after the snapshot does not count, as the page has been read by then.
            rendering.failure = "" if snapshot else str(failure)

        if snapshot:
            with suppress(TooManyReferences):  # the crawl reports it
                self._assess(Url(url), rendering, snapshot)
        if rendering.look and rendering.data and not rendering.adds:
            rendering.adds = await self._needs_its_data(url, served, rendering.look)

        rendering.data = []
        rendering.posted = []
        return rendering, snapshot

    async def _fetch_for(self, rendering: Rendering, request: HttpRequest, sort: str) -> HttpResponse | None:
        """Answer a request of a page that is being rendered, and note it in the page's rendering."""
        if sort in _BUILDS_NO_PAGE:
            return None

        kind = _KINDS.get(sort, Kind.LOADED)
        if request.method == "GET":
            rendering.loads.setdefault(request.url, kind)
        if sort == "media":
            return None  # a film is left to the crawl, which streams it to disk

        response = await self._fetches.fetch(request, kind)
        if not response:
            return None

        if response.ok and request.method == "GET":
            rendering.answered |= _identities([request.url])
        if response.body and sort in _DATA:
            text = response.body.read()[: limits.MIB].decode(errors="replace")
            rendering.data.append(text)
            if request.method == "POST":
                rendering.posted.append(text)
        return response

    def _assess(self, url: Url, rendering: Rendering, snapshot: str) -> None:
        """Note in a rendering what the scripts added to the page as it was served."""
        response = rendering.served
        body = response.body.read() if response.body else b""
        served = Document(body, url, media.HTML, response.content_type)
        built = Document(snapshot.encode("utf-8", "replace"), url, media.HTML, "charset=utf-8")
        named = {url, *(reference.url for reference in served.references)}

        rendering.adds = traits.needs_snapshot(rendering, served, built)
        rendering.needs_server = rendering.adds and traits.shows_posted_data(rendering, served, built)
        if response is self._shells.get(url):  # only the snapshot can show a route at a file's address
            rendering.adds = bool(built.text.strip())
        rendering.unnamed = _identities([*rendering.loads, *rendering.links]) - named

        if served.is_script_shell:
            for link in _identities(rendering.links) - named:
                names_a_file = "." in link.rpartition("/")[2]
                if not names_a_file:
                    self._shells[link] = response

    async def _needs_its_data(self, url: str, served: HttpResponse, whole: Look) -> bool:
        """Return whether a page shows less when its scripts can fetch nothing, as on disk."""

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            return None if sort in _DATA else self._fetches.kept(request.url)

        try:
            async with self._tabs.tab(fetch) as tab:
                await tab.load(url, served)
                await self._explorer.scroll(tab)
                without_data = await tab.look(with_screenshot=False)
        except TabFailed:
            return False
        return bool(whole.lost_in(without_data))

    async def _snapshot(self, tab: Tab, forwards_to: str | None) -> str:
        """Return HTML that shows a page and its hash routes with no scripts."""
        take_snapshot = script("snapshot.js")
        markup: str = await tab.evaluate(take_snapshot, [])

        routes = []
        async for route in self._explorer.hash_routes(tab):
            routes.append((route, await tab.evaluate(take_snapshot, [])))
        if routes:
            markup = await tab.evaluate(take_snapshot, [("", markup), *routes])

        if forwards_to and not re.search(r"http-equiv=.refresh", markup, re.IGNORECASE):
            markup += f'<meta http-equiv="refresh" content="0;url={html.escape(forwards_to)}">'
        return markup


def _identity(address: str) -> Url | None:
    """Return the crawl's spelling of an address that the browser gives."""
    return urls.Base(address).url_of(address)


def _identities(addresses: Iterable[str]) -> set[Url]:
    return {url for url in map(_identity, addresses) if url}


async def _note_cached(tab: Tab, rendering: Rendering) -> None:
    """Add what the page took from the tab's cache to what it loaded."""
    kept = tab.traffic.kept or {}
    for url in await tab.evaluate("sitecrawl.loaded()"):
        if url in kept:
            rendering.loads.setdefault(url, _KINDS[kept[url]])
            rendering.answered |= _identities([url])
