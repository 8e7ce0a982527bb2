"""One HTTP exchange: wait for the host's turn, send the request, and read the response."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import aiohttp

from sitecrawl.config import CrawlConfig
from sitecrawl.download import backoff, connections, decoding, failures
from sitecrawl.download.auth import Password
from sitecrawl.download.backoff import HostLimiter
from sitecrawl.download.bandwidth import Bandwidth
from sitecrawl.download.connections import ClientSettings, Connections
from sitecrawl.download.partial import InterruptedWithProgress, PartialDownload, PartialFolder
from sitecrawl.download.reader import BodyReader, read_briefly
from sitecrawl.model import media, urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.kinds import CONTROLS, Kind
from sitecrawl.model.messages import Body, FetchOptions, HttpRequest, HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped, reason_for_status
from sitecrawl.parsing.secrets import Secrets

T = TypeVar("T")
Recorder = Callable[[HttpRequest, aiohttp.ClientResponse, HttpResponse, Body], None]

# Seconds. The longest pause that a host other than the site's may ask for before it is given up.
_MAX_WAIT_FOR_OTHER_HOSTS = 60.0

_COOKIE_HEADERS = (b"set-cookie", b"set-cookie2")


class HttpClient:
    """The exchanges and host limiters of one run. Its spider owns it."""

    def __init__(
        self, config: CrawlConfig, settings: ClientSettings, is_site: Callable[[str], bool], secrets: Secrets
    ) -> None:
        self._config = config
        self._arguments = config.arguments
        self._settings = settings
        self._is_site = is_site
        self.secrets = secrets
        self._connections = Connections(config.arguments, settings, is_site)

        self._bandwidth = Bandwidth(config.arguments.max_rate)
        self._under_way: dict[asyncio.Timeout, str | None] = {}  # each with its URL, if a skip may end it
        self._aborted = False
        self._parts_in_use: set[str] = set()  # by their URLs

        self.limiters: dict[str, HostLimiter] = {}
        self.spool: Path | None = None  # for bodies too large for memory
        self.partials: PartialFolder | None = None  # for downloads that break off
        self.recorder: Recorder | None = None  # gets each exchange, with its body as served
        self.skipped: Callable[[str], SkipReason | None] | None = None  # says why the user bars a URL
        self.received = 0  # bytes
        self.on_received: Callable[[], None] | None = None

    @property
    def password(self) -> Password | None:
        return self._connections.password

    async def close(self) -> None:
        await self._connections.close()

    def limiter(self, url: str) -> HostLimiter:
        host = urls.host(url)
        if host not in self.limiters:
            on_site = self._is_site(url)
            max_wait = self._settings.max_wait
            if not on_site:
                max_wait = min(max_wait, _MAX_WAIT_FOR_OTHER_HOSTS)

            pace = backoff.Backoff(self._arguments.concurrency, self._arguments.delay, max_wait)
            self.limiters[host] = HostLimiter(pace, on_site)
        return self.limiters[host]

    def abort(self) -> None:
        """End every exchange and wait now, and refuse new ones."""
        self._aborted = True
        while self._under_way:
            deadline, _ = self._under_way.popitem()
            deadline.reschedule(0)

    def abort_skipped(self) -> None:
        """End the exchanges and waits of the URLs that are skipped now."""
        for deadline, url in list(self._under_way.items()):
            if self._why_skipped(url):
                del self._under_way[deadline]
                deadline.reschedule(0)

    def _why_skipped(self, url: str | None) -> SkipReason | None:
        return self.skipped(url) if url and self.skipped else None

    async def fetch(self, request: HttpRequest, options: FetchOptions) -> HttpResponse:
        """Send a request when its host allows. Raise `UrlSkipped` if no response comes of it."""
        skippable = None if options.kind is Kind.ROBOTS else request.url
        if reason := self._why_skipped(skippable):
            raise UrlSkipped(reason)
        return await self.abortable(self._in_turn(request, options), skippable)

    async def abortable(self, work: Coroutine[Any, Any, T], url: str | None = None) -> T:
        """Await some work, which `abort` cuts short. So does `abort_skipped`, if it is for a `url`."""
        if self._aborted:
            work.close()
            raise UrlSkipped(SkipReason.NOT_YET)

        try:
            async with asyncio.timeout(None) as deadline:  # an abort moves it to now
                self._under_way[deadline] = url
                try:
                    return await work
                finally:
                    self._under_way.pop(deadline, None)
        except TimeoutError:
            raise UrlSkipped(self._why_skipped(url) or SkipReason.NOT_YET) from None

    async def _in_turn(self, request: HttpRequest, options: FetchOptions) -> HttpResponse:
        """Wait for the host's turn, make the exchange, and tell the host's limiter how it went."""
        if options.pause:
            await asyncio.sleep(options.pause)

        limiter = self.limiter(request.url)
        async with limiter, self._connections.places:
            if pause := self._bandwidth.wait():
                await asyncio.sleep(pause)
            started = monotonic()
            try:
                with self._part_of(request, options) as part:
                    response = await self._exchange(request, options, part)
            except (aiohttp.ClientError, OSError) as error:
                if connections.out_of_handles(error):
                    raise CrawlError("this process ran out of file handles; raise `ulimit -n`") from None

                skipped = failures.explain(error, self._arguments.timeout)
                if part and part.made_progress:
                    limiter.backoff.answered()
                    raise InterruptedWithProgress(skipped.reason, skipped.detail) from None
                _note_failure(limiter, request.url, options, skipped.reason, started, wait=None)
                raise skipped from None

            reason = reason_for_status(response.status) if response.status >= 400 else None
            if reason and reason in backoff.TRANSIENT:  # 408, 429 or 5xx
                headers = response.headers
                wait = backoff.retry_after(headers.get("retry-after", ""), headers.get("date", ""))
                _note_failure(limiter, request.url, options, reason, started, wait)
            else:
                limiter.backoff.answered()
            return response

    @contextmanager
    def _part_of(self, request: HttpRequest, options: FetchOptions) -> Iterator[PartialDownload | None]:
        """Give a request the sole use of its URL's part, if it is one that may be continued."""
        is_plain = request.method == "GET" and "Range" not in request.headers
        is_saved = not options.in_memory and options.kind is not Kind.ROBOTS
        if not (self.partials and is_plain and is_saved) or request.url in self._parts_in_use:
            yield None
            return

        self._parts_in_use.add(request.url)
        try:
            yield self.partials.download(request.url)
        finally:
            self._parts_in_use.remove(request.url)

    async def _exchange(
        self, request: HttpRequest, options: FetchOptions, part: PartialDownload | None
    ) -> HttpResponse:
        """Send a request and read its response.

        If there is a part on disk, ask only for the rest. If that answer is of no use, ask for the whole.
        """
        range_headers = await part.load() if part else {}
        for_the_rest = request._replace(headers=request.headers | range_headers)
        wire, response = await self._connections.send(for_the_rest, options)
        if part and range_headers and not part.accepts(response):
            wire.close()
            wire, response = await self._connections.send(request, options)

        async with wire:
            if self._config.signed_in:
                self._learn_secrets(request, response)
            if self._config.signed_in or self._config.headers.names:
                response = self._without_secrets(response)
            if part and part.span:
                response = part.as_whole(response)

            if response.ok:
                response.body = await self._read(request, options, wire, response, part)
            elif self.recorder and wire.status != 304:
                # The status is the answer, whether or not the body arrives.
                with suppress(UrlSkipped, aiohttp.ClientError, OSError):
                    await self._read(request, FetchOptions(options.kind), wire, response, None)
            return response

    def _learn_secrets(self, request: HttpRequest, response: HttpResponse) -> None:
        """Note the secrets that a response's cookies add, and a key that a page's script has sent."""
        if key := request.headers.get("Authorization"):
            self.secrets.add_header("Authorization", key)
        for name, value in response.raw_headers:
            if name.lower() in _COOKIE_HEADERS:
                pair = value.decode("latin-1").partition(";")[0]
                cookie_name, _, cookie_value = pair.partition("=")
                is_http_only = b"httponly" in value.lower()
                self.secrets.add_cookie(cookie_name.strip(), cookie_value.strip(), is_http_only)

    def _without_secrets(self, response: HttpResponse) -> HttpResponse:
        """Take every echo of a secret out of a response's headers, other than its cookies."""
        headers = []
        for name, value in response.raw_headers:
            as_text = (name.decode("latin-1").lower(), value.decode(errors="replace"))
            if as_text in self._config.headers.secrets and name.lower() != b"content-type":
                continue
            if name.lower() not in _COOKIE_HEADERS:
                value = self.secrets.blanked(value)
            headers.append((name, value))
        return HttpResponse(response.status, headers, None, latency=response.latency)

    async def _read(
        self,
        request: HttpRequest,
        options: FetchOptions,
        wire: aiohttp.ClientResponse,
        response: HttpResponse,
        part: PartialDownload | None,
    ) -> Body | None:
        """Return a response's decoded body, if its type is one that is wanted."""
        codings = decoding.named(response.headers.get("content-encoding", ""))
        media_type = media.stated(response.content_type)
        stated_name = response.stated_name
        opening = b""
        if part and part.span:
            media_type = part.media_type
        elif not media_type and not codings and options.needs_body(media.HTML, stated_name):
            opening = await wire.content.readany()
            media_type = media.identify("", request.url, options.kind, opening)

        if not options.needs_body(media_type or media.HTML, stated_name):
            if part:
                part.drop()
            if options.kind is Kind.PROBE and media_type in media.PAGES:
                return await read_briefly(wire, opening, codings, self._count)
            return None

        reader = self._reader(options, response, media_type, codings)
        is_archive = _names_an_archive(request.url, media_type)
        body = None
        try:
            if part:
                raw = await reader.read_resumably(wire, opening, self._count, response, part)
            else:
                raw = await reader.read(wire, opening, self._count)
            body = await reader.decode(raw, is_archive)

            if self.recorder and options.kind not in CONTROLS:
                request = self._as_recorded(request)
                if body is raw or not reader.has_blanked:
                    self.recorder(request, wire, response, raw)
                else:  # as served, it holds a secret
                    self.recorder(request, wire, _decoded(response, body), body)

            if is_archive and body.opening().startswith(decoding.GZIP_MAGIC):
                others = _headers_without(response, b"content-type")
                response.raw_headers = [*others, (b"Content-Type", b"application/gzip")]
            return body
        finally:
            reader.discard(keep=body)

    def _as_recorded(self, request: HttpRequest) -> HttpRequest:
        """Return a request without the secrets that a page's script has put in it."""
        blanked = self.secrets.blanked_text
        headers = {name: blanked(value) for name, value in request.headers.items()}
        return request._replace(
            url=blanked(request.url), headers=headers, data=self.secrets.blanked(request.data)
        )

    def _reader(
        self, options: FetchOptions, response: HttpResponse, media_type: str, codings: list[str]
    ) -> BodyReader:
        may_go_to_disk = response.ok and not options.in_memory
        return BodyReader(
            media_type,
            options.kind,
            max_size=self._arguments.max_size,
            timeout=self._arguments.timeout,
            spool=self.spool if may_go_to_disk else None,
            secrets=self.secrets,
            codings=codings,
            bandwidth=self._bandwidth,
        )

    def _count(self, size: int) -> None:
        self.received += size
        self._bandwidth.take(size)
        if self.on_received:
            self.on_received()


def _names_an_archive(url: str, media_type: str) -> bool:
    return url.partition("?")[0].endswith((".gz", ".tgz")) and media_type not in media.PAGES


def _headers_without(response: HttpResponse, *names: bytes) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in response.raw_headers if name.lower() not in names]


def _decoded(response: HttpResponse, body: Body) -> HttpResponse:
    """Return the response that would have carried a body with no coding."""
    headers = _headers_without(response, b"content-encoding", b"content-length")
    headers.append((b"Content-Length", b"%d" % body.size))
    return HttpResponse(response.status, headers, body)


def _note_failure(
    limiter: HostLimiter,
    url: str,
    options: FetchOptions,
    reason: SkipReason,
    started: float,
    wait: float | None,
) -> None:
    """Tell a host's limiter of a failure. `wait` is the seconds that the server asked for, if it did."""
    may_be_the_urls_fault = reason in backoff.OF_ONE_URL and wait is None
    if may_be_the_urls_fault and options.expected_to_fail and options.expected_to_fail(url):
        limiter.backoff.failed_as_expected(reason, monotonic())
    else:
        limiter.backoff.failed(reason, started, monotonic(), retry=options.tries > 0, retry_after=wait)
