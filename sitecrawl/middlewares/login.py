"""What identifies a visitor: passwords, cookies and the config file's headers. Each goes to its own host."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl.download import auth, cookies
from sitecrawl.download.cookie_sources import SiteCookies
from sitecrawl.spiders.base import Component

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
        elif header := auth.authorization(self.arguments.start, url):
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
        request.meta[_REPLACED] = {name: request.headers.getlist(name) for name in headers}
        for name, value in headers.items():
            request.headers[name] = value

    def process_response(self, request: Request, response: Response) -> Response:
        _restore(request)
        for name, value in self._headers.for_url(request.url).items():
            if name.lower() != "content-type" and value.encode() in response.headers.getlist(name):
                del response.headers[name]  # an echo would be stored with the capture
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _restore(request)


def _restore(request: Request) -> None:
    for name, before in request.meta.pop(_REPLACED, {}).items():
        request.headers.pop(name, None)
        if before:
            request.headers.setlist(name, before)
