"""What identifies a visitor: cookies and the config file's headers. Each goes to its own host."""

import asyncio

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl.crawling import outlinks
from sitecrawl.download import cookies
from sitecrawl.download.cookie_sources import SiteCookies
from sitecrawl.download.cookies import Cookie
from sitecrawl.evidence import preferences
from sitecrawl.model import media
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.parsing.document import Document
from sitecrawl.quirks import session_names
from sitecrawl.spiders import translate
from sitecrawl.spiders.base import Component

# The meta key that marks a Cookie header as ours, so that a retry gets newer ones.
_FROM_JAR = "sitecrawl_from_jar"
# The meta key of a request that tries a cookie on the start page.
_TRIAL = "sitecrawl_cookie_trial"
# The meta key for the values of the headers that the config file's took the place of.
_REPLACED = "sitecrawl_replaced_headers"
# Cookies that are tried in a run, in all and under one name. Each trial costs two requests, and a cookie
# that keeps changing is a counter rather than a choice.
_MOST_TRIALS = 20
_MOST_TRIALS_OF_A_NAME = 3


class LoginMiddleware(Component):
    """Replaces Scrapy's CookiesMiddleware, which is stricter than browsers and downloads a suffix list."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._site_cookies = SiteCookies(self.spider.login.cookies, bool(self.arguments.cookies))
        self._other_cookies = cookies.CookieJar()
        self._keeps_cookies = crawler.settings.getbool("COOKIES_ENABLED")
        self._trials: dict[tuple[str, str], asyncio.Task[bool]] = {}  # by name and value

    def process_request(self, request: Request) -> None:
        is_on_site = self.scope.is_site(request.url)
        if not is_on_site:
            request.headers.pop("Authorization", None)
        if not is_on_site or _is_anonymous(request):
            self._remove_secrets(request)
        elif request.meta.pop(_FROM_JAR, False):
            request.headers.pop("Cookie", None)

        if _is_anonymous(request) or "Cookie" in request.headers:
            return
        if is_on_site:
            header = self._site_cookies.header(request.url, self.crawl.course.has_start)
        else:
            header = self._other_cookies.header(request.url)
        if header:
            request.headers["Cookie"] = header
            request.meta[_FROM_JAR] = True

    def _remove_secrets(self, request: Request) -> None:
        request.headers.pop("Cookie", None)
        for name in filter(_is_secret, self.crawl.config.usual_headers):
            request.headers.pop(name, None)

    async def process_response(self, request: Request, response: Response) -> Response:
        if not self._keeps_cookies or _TRIAL in request.meta or _is_anonymous(request):
            return response
        for line in response.headers.getlist("Set-Cookie"):
            if cookie := cookies.parse(line.decode(errors="replace"), request.url):
                await self._keep(cookie, request)
        return response

    async def _keep(self, cookie: Cookie, request: Request) -> None:
        if not self.scope.is_site(request.url):
            self._other_cookies.add(cookie)
            return
        is_a_choice = await self._switches_the_site(cookie, request)
        self._site_cookies.add(cookie, request.url, self.crawl.course.has_start, is_a_choice)
        self.crawl.judge.sessions.note_cookie(cookie.value)

    async def _switches_the_site(self, cookie: Cookie, request: Request) -> bool:
        """Return whether a cookie changes the language or skin. What the start sets is the user's choice."""
        if not self.crawl.course.has_start or translate.options(request).kind not in PAGES:
            return False
        if len(cookie.value) > preferences.LONGEST_CHOICE:
            return False
        if not self._site_cookies.is_news(cookie, request.url):
            return False
        if preferences.is_chosen_by(cookie.name, cookie.value, request.url):
            return True

        key = cookie.name, cookie.value
        if key not in self._trials:
            names = [name for name, _ in self._trials]
            if len(names) >= _MOST_TRIALS or names.count(cookie.name) >= _MOST_TRIALS_OF_A_NAME:
                return False
            self._trials[key] = asyncio.create_task(self._run_trial(cookie))
        return await self._trials[key]

    async def _run_trial(self, cookie: Cookie) -> bool:
        """Return whether the start page looks different with a cookie."""
        header = self._site_cookies.header(self.crawl.course.front, has_start=False)
        pairs = [pair for pair in header.split("; ") if pair]
        other_pairs = [pair for pair in pairs if not pair.startswith(f"{cookie.name}=")]

        without = await self._fetch_front_page(pairs)
        with_it = await self._fetch_front_page([*other_pairs, f"{cookie.name}={cookie.value}"])
        if not without or not with_it:
            return False
        return preferences.changes_the_look(without, with_it)

    async def _fetch_front_page(self, pairs: list[str]) -> Document | None:
        """Return the start page as these cookies get it, after a redirect in the site if there is one."""
        url = self.crawl.course.front
        try:
            answer = await self._ask(url, pairs)
            onward = outlinks.of_redirect(url, answer)
            if onward and self.scope.is_site(onward.url) and not self.scope.refuses(onward.url, Kind.LINK):
                url = onward.url
                answer = await self._ask(url, pairs)
        except UrlSkipped:
            return None

        if not answer.ok or not answer.body or media.stated(answer.content_type) != media.HTML:
            return None
        return Document(answer.body.read(), url, media.HTML, answer.content_type)

    async def _ask(self, url: str, pairs: list[str]) -> HttpResponse:
        headers = {"Cookie": "; ".join(pairs)} if pairs else {}
        return await translate.download(self.crawler, url, Kind.REVISIT, {_TRIAL: True}, headers=headers)


def _is_secret(header_name: str) -> bool:
    return bool(session_names.SECRET_COOKIE_OR_HEADER.search(header_name))


def _is_anonymous(request: Request) -> bool:
    return translate.options(request).kind is Kind.ANONYMOUS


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
            headers = {name: value for name, value in headers.items() if not _is_secret(name)}

        request.meta[_REPLACED] = {name: request.headers.getlist(name) for name in headers}
        for name, value in headers.items():
            request.headers[name] = value

    def process_response(self, request: Request, response: Response) -> Response:
        _restore(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _restore(request)


def _restore(request: Request) -> None:
    """Give a request back the headers that it had before the config file's were put on it."""
    for name, before in request.meta.pop(_REPLACED, {}).items():
        request.headers.pop(name, None)
        if before:
            request.headers.setlist(name, before)
