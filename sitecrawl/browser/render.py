"""Rendering a crawl's pages in Chromium."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from sitecrawl.arguments import Arguments
from sitecrawl.browser import snapshots
from sitecrawl.browser.explore import Explorer
from sitecrawl.browser.fetches import BrowserFetchCache, identity
from sitecrawl.browser.tabs import Tab, TabFailed, TabPool
from sitecrawl.browser.templates import PageChooser
from sitecrawl.browser.traffic import DATA
from sitecrawl.crawling import outlinks
from sitecrawl.crawling.scope import Scope
from sitecrawl.download.login_files import LoginFile
from sitecrawl.model import limits, media, urls
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.looks import Look
from sitecrawl.model.messages import HttpRequest, HttpResponse, Rendering
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.file_names import names_a_page
from sitecrawl.parsing.html import TooManyReferences
from sitecrawl.parsing.secrets import Secrets
from sitecrawl.quirks.trackers import is_tracker

# Pages that are rendered at once.
_TABS = 4

_RUNS_SCRIPTS = re.compile(rb"<script|\son(?:load|click|change)\s*=|\0", re.IGNORECASE)  # \0 for UTF-16

# The sorts of request, in the browser's words.
_BUILDS_NO_PAGE = ("ping", "eventsource", "websocket", "cspviolationreport")
_KINDS = {"stylesheet": Kind.STYLE, "script": Kind.SCRIPT, "image": Kind.ASSET, "font": Kind.ASSET}


class Renderer:
    """Renders the pages of one crawl, a few at a time."""

    def __init__(
        self,
        chromium: str,
        fetches: BrowserFetchCache,
        scope: Scope,
        user_agent: str,
        arguments: Arguments,
        login: LoginFile,
        secrets: Secrets,
    ) -> None:
        self._fetches = fetches
        self._scope = scope
        self._storage = login.storage
        self._blanked = secrets.blanked_text  # a script may show what the page's storage holds
        self._explorer = Explorer(not scope.signed_in, arguments.complete, arguments.click)
        self._tabs = TabPool(
            chromium, _TABS, arguments.timeout, caching=True, user_agent=user_agent, storage=login.storage
        )
        self._pictures = bool(arguments.report)
        self._shells: dict[str, HttpResponse] = {}  # by each address that only an app's scripts link to

    @property
    def lacks_sandbox(self) -> bool:
        return self._tabs.chromium.lacks_sandbox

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
            await chooser.consider(self._scope.clean(identity(url) or Url(url)), body, render)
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

        async def explore(tab: Tab) -> None:
            nonlocal snapshot
            await tab.load(url, served)
            markup, rendering.look = await snapshots.take(tab, self._explorer, is_compared, self._pictures)
            snapshot = self._blanked(markup)
            rendering.errors = sorted(set(map(self._blanked, tab.errors)))

            await self._explorer.use_inputs(tab)
            await self._note_found(tab, rendering)
            found_unpressed = {*rendering.loads, *rendering.links}
            await self._explorer.use_controls(tab)
            rendering.unreached = {reason: self._blanked(why) for reason, why in tab.unreached.items()}
            await self._note_found(tab, rendering)
            rendering.pressed_for = _identities({*rendering.loads, *rendering.links} - found_unpressed)

        try:
            await self._tabs.run(partial(self._fetch_for, rendering), explore)
        except TabFailed as failure:
            if snapshot:  # the page has been read
                rendering.unreached.setdefault(SkipReason.NOT_PRESSED, str(failure))
            else:
                rendering.failure = str(failure)

        if snapshot:
            with suppress(TooManyReferences):  # the crawl reports it
                self._assess(Url(url), rendering, snapshot)
        if rendering.look and rendering.data and not rendering.adds:
            rendering.adds = await self._needs_its_data(url, served, rendering.look)

        rendering.data = []
        rendering.posted = []
        return rendering, snapshot

    async def _note_found(self, tab: Tab, rendering: Rendering) -> None:
        """Note a page's links, what it took from the tab's cache, and a channel that it was refused."""
        rendering.links = set(map(self._blanked, tab.links))

        kept = tab.traffic.kept or {}
        for url in await tab.call("loaded"):
            if url in kept:
                rendering.loads.setdefault(self._blanked(url), _KINDS[kept[url]])
                rendering.answered |= _identities([self._blanked(url)])

        # What a page sends to another host is mostly a count of its visitors.
        channels = {url: what for url, what in tab.traffic.unanswered.items() if self._scope.is_site(url)}
        channels |= {url: "a WebSocket" for url in await tab.call("sockets") if not is_tracker(url)}
        for url, what in channels.items():
            detail = f"{what} at {url.partition('?')[0]}"
            rendering.unreached.setdefault(SkipReason.LIVE_CHANNEL, self._blanked(detail))

    async def _fetch_for(self, rendering: Rendering, request: HttpRequest, sort: str) -> HttpResponse | None:
        """Answer a request of a page that is being rendered, and note it in the page's rendering."""
        if sort in _BUILDS_NO_PAGE:
            return None

        kind = _KINDS.get(sort, Kind.LOADED)
        url = self._blanked(request.url)
        if request.method == "GET":
            rendering.loads.setdefault(url, kind)
        if sort == "media":
            return None  # a film is left to the crawl, which streams it to disk

        response = await self._fetches.fetch(request, kind)
        if not response:
            return None

        if response.ok and request.method == "GET":
            rendering.answered |= _identities([url])
        if response.body and sort in DATA:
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
        # A copy has no login in its storage, so its scripts would ask the reader to sign in.
        needs_storage = urls.origin(url) in self._storage
        shows_posted_data = traits.shows_posted_data(rendering, served, built)
        rendering.needs_server = rendering.adds and (needs_storage or shows_posted_data)
        if response is self._shells.get(url):  # only the snapshot can show a route at a file's address
            rendering.adds = bool(built.text.strip())
        rendering.unnamed = _identities([*rendering.loads, *rendering.links]) - named
        rendering.pressed_for -= named

        if served.is_script_shell:
            for link in _identities(rendering.links) - named:
                names_a_file = "." in link.rpartition("/")[2]
                if not names_a_file:
                    self._shells[link] = response

    async def _needs_its_data(self, url: str, served: HttpResponse, whole: Look) -> bool:
        """Return whether a page shows less when its scripts can fetch nothing, as on disk."""

        async def fetch(request: HttpRequest, sort: str) -> HttpResponse | None:
            return None if sort in DATA else self._fetches.kept(request.url)

        async def read(tab: Tab) -> Look:
            await tab.load(url, served)
            await self._explorer.scroll(tab)
            return await tab.read()

        try:
            return bool(whole.lost_in(await self._tabs.run(fetch, read)))
        except TabFailed:
            return False


def _identities(addresses: Iterable[str]) -> set[Url]:
    return {url for url in map(identity, addresses) if url}
