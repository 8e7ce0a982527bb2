"""Passwords and cookies. The site has a jar of its own, and only the site is sent a password."""

from http.cookiejar import DefaultCookiePolicy

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.cookies import CookieJar

from sitecrawl.download import credentials
from sitecrawl.spiders.component import Component


class LoginMiddleware(Component):
    """In place of Scrapy's CookiesMiddleware, which downloads the public suffix list at its first cookie."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
        self._jars = {on_site: CookieJar(policy) for on_site in (True, False)}
        self._keeps_cookies = crawler.settings.getbool("COOKIES_ENABLED")
        for cookie in self.spider.cookies:
            self._jars[True].set_cookie(cookie)

    def process_request(self, request: Request) -> None:
        on_site = self.scope.is_site(request.url)
        if not on_site:  # the user may have set these in DEFAULT_REQUEST_HEADERS
            request.headers.pop("Authorization", None)
        elif header := credentials.authorization(self.arguments.start, request.url):
            request.headers["Authorization"] = header
        if not on_site or request.meta.pop("sitecrawl_from_jar", False):
            request.headers.pop("Cookie", None)
        if len(self._jars[on_site].jar) and "Cookie" not in request.headers:
            self._jars[on_site].add_cookie_header(request)
            request.meta["sitecrawl_from_jar"] = True  # so that a retry gets newer ones

    def process_response(self, request: Request, response: Response) -> Response:
        if self._keeps_cookies and b"Set-Cookie" in response.headers:
            jar = self._jars[self.scope.is_site(request.url)]
            for cookie in jar.make_cookies(response, request):
                if not credentials.spans_sites(cookie, request.url):
                    jar.set_cookie_if_ok(cookie, request)
        return response
