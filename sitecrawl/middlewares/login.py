"""What identifies a visitor: cookies and the config file's headers. Each goes to its own host."""

import asyncio

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from sitecrawl.crawling import outlinks
from sitecrawl.download import cookies
from sitecrawl.download.cookie_sources import SiteCookies
from sitecrawl.download.cookies import Cookie
from sitecrawl.evidence import preferences
from sitecrawl.model import media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import FetchOptions, HttpResponse
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.parsing.document import Document
from sitecrawl.quirks import session_names
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component

# The meta key that marks a Cookie header as ours, so that a retry gets newer ones.
_FROM_JAR = "sitecrawl_from_jar"
_TRIAL = "sitecrawl_cookie_trial"  # the meta key of a request that tries a cookie on the start page
_MOST_TRIALS, _MOST_FOR_A_NAME = 20, 3


class LoginMiddleware(Component):
    """Replaces Scrapy's CookiesMiddleware, which is stricter than browsers and downloads a suffix list."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._own = SiteCookies(self.spider.cookies, bool(self.arguments.cookies))
        self._others = cookies.CookieJar()
        self._keeps_cookies = crawler.settings.getbool("COOKIES_ENABLED")
        self._trials: dict[tuple[str, str], asyncio.Task[bool]] = {}  # by name and value

    def process_request(self, request: Request) -> None:
        url, on_site = request.url, self.scope.is_site(request.url)
        is_a_stranger = not on_site or _is_anonymous(request)
        for name in (
            filter(session_names.SECRET_COOKIE_OR_HEADER.search, self.crawl.config.usual_headers)
            if is_a_stranger
            else ()
        ):
            request.headers.pop(name, None)
        if not on_site:
            request.headers.pop("Authorization", None)
        if is_a_stranger or request.meta.pop(_FROM_JAR, False):
            request.headers.pop("Cookie", None)
        if _is_anonymous(request):
            return
        header = self._own.header(url, self.crawl.course.has_start) if on_site else self._others.header(url)
        if header and "Cookie" not in request.headers:
            request.headers["Cookie"], request.meta[_FROM_JAR] = header, True

    async def process_response(self, request: Request, response: Response) -> Response:
        keeps_cookies = self._keeps_cookies and _TRIAL not in request.meta and not _is_anonymous(request)
        for line in response.headers.getlist("Set-Cookie") if keeps_cookies else ():
            if not (cookie := cookies.parse(line.decode(errors="replace"), request.url)):
                continue
            if not self.scope.is_site(request.url):
                self._others.add(cookie)
            else:
                is_a_choice = await self._switches_the_site(cookie, request)
                self._own.add(cookie, request.url, self.crawl.course.has_start, is_a_choice)
                self.crawl.judge.sessions.note_cookie(cookie.value)
        return response

    async def _switches_the_site(self, cookie: Cookie, request: Request) -> bool:
        """Return whether a cookie changes the language or skin. What the start sets is the user's choice."""
        may_be_a_choice = (
            len(cookie.value) <= preferences.LONGEST_CHOICE and translate.options(request).kind in PAGES
        )
        if (
            not self.crawl.course.has_start
            or not may_be_a_choice
            or not self._own.is_news(cookie, request.url)
        ):
            return False
        if preferences.is_chosen_by(cookie.name, cookie.value, request.url):
            return True
        key, tried = (cookie.name, cookie.value), [name for name, _ in self._trials]
        if (
            key not in self._trials
            and len(tried) < _MOST_TRIALS
            and tried.count(cookie.name) < _MOST_FOR_A_NAME
        ):
            self._trials[key] = asyncio.create_task(self._try(cookie))
        return key in self._trials and await self._trials[key]

    async def _try(self, cookie: Cookie) -> bool:
        sent = [
            pair for pair in self._own.header(self.crawl.course.front, has_start=False).split("; ") if pair
        ]
        others = [pair for pair in sent if not pair.startswith(f"{cookie.name}=")]
        without = await self._front(sent)
        with_it = await self._front([*others, f"{cookie.name}={cookie.value}"])
        if not without or not with_it:
            return False
        return preferences.changes_the_look(without, with_it)

    async def _front(self, pairs: list[str]) -> Document | None:
        """Return the start page as these cookies get it, after a redirect in the site if there is one."""
        url = self.crawl.course.front
        try:
            answer = await self._ask(url, pairs)
            onward = outlinks.of_redirect(url, answer)
            if onward and self.scope.is_site(onward.url) and not self.scope.refuses(onward.url, Kind.LINK):
                url = onward.url
                answer = await self._ask(url, pairs)
        except (UrlSkipped, IgnoreRequest):
            return None

        if not answer.ok or not answer.body or media.stated(answer.content_type) != media.HTML:
            return None
        return Document(answer.body.read(), url, media.HTML, answer.content_type)

    async def _ask(self, url: str, pairs: list[str]) -> HttpResponse:
        headers = {"Cookie": "; ".join(pairs)} if pairs else {}
        options = FetchOptions(Kind.REVISIT, in_memory=True)
        request = translate.request(url, options, {_TRIAL: True}, headers=headers, callback=NO_CALLBACK)
        return translate.from_scrapy(request, await self.crawler.engine.download_async(request))


def _is_anonymous(request: Request) -> bool:
    return translate.options(request).kind is Kind.ANONYMOUS


_REPLACED = "sitecrawl_replaced_headers"  # the meta key for the values that ours took the place of


class HostHeadersMiddleware(Component):
    """Puts the headers on a request for the download only, so that no copy of the request carries them on."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._headers = self.crawl.config.headers
        if not self._headers.names:
            raise NotConfigured

    def process_request(self, request: Request) -> None:
        _restore(request)
        headers = self._headers.for_url(request.url)
        if _is_anonymous(request):
            headers = {
                name: value
                for name, value in headers.items()
                if not session_names.SECRET_COOKIE_OR_HEADER.search(name)
            }
        request.meta[_REPLACED] = {name: request.headers.getlist(name) for name in headers}
        for name, value in headers.items():
            request.headers[name] = value

    def process_response(self, request: Request, response: Response) -> Response:
        _restore(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _restore(request)


def _restore(request: Request) -> None:
    for name, before in request.meta.pop(_REPLACED, {}).items():
        request.headers.pop(name, None)
        if before:
            request.headers.setlist(name, before)
