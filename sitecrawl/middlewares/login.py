"""Passwords and cookies. The site has cookies of its own, and only the site is sent a password."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from sitecrawl.download import cookies, credentials
from sitecrawl.download.preferences import SiteCookies
from sitecrawl.spiders.component import Component

# The meta key that marks a Cookie header as ours, so that a retry gets newer ones.
_FROM_JAR = "sitecrawl_from_jar"


class LoginMiddleware(Component):
    """Replaces Scrapy's CookiesMiddleware, which is stricter than browsers and downloads a suffix list."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._own = SiteCookies(self.spider.cookies, bool(self.arguments.cookies))
        self._others = cookies.CookieJar()
        self._keeps_cookies = crawler.settings.getbool("COOKIES_ENABLED")

    def process_request(self, request: Request) -> None:
        url, on_site = request.url, self.scope.is_site(request.url)
        if not on_site:  # the user may have set these in DEFAULT_REQUEST_HEADERS
            request.headers.pop("Authorization", None)
        elif header := credentials.authorization(self.arguments.start, url):
            request.headers["Authorization"] = header
        if not on_site or request.meta.pop(_FROM_JAR, False):
            request.headers.pop("Cookie", None)
        header = self._own.header(url, self.crawl.has_start) if on_site else self._others.header(url)
        if header and "Cookie" not in request.headers:
            request.headers["Cookie"], request.meta[_FROM_JAR] = header, True

    def process_response(self, request: Request, response: Response) -> Response:
        for line in response.headers.getlist("Set-Cookie") if self._keeps_cookies else ():
            if not (cookie := cookies.parse(line.decode(errors="replace"), request.url)):
                continue
            if self.scope.is_site(request.url):
                self._own.add(cookie, request.url, self.crawl.has_start)
            else:
                self._others.add(cookie)
        return response
