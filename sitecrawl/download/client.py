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
from sitecrawl.download.backoff import HostLimiter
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
_MAX_WAIT_FOR_OTHER_HOSTS = 60.0


class HttpClient:
    """The exchanges and host limiters of one run. Its spider owns it."""

    def __init__(
        self, config: CrawlConfig, settings: ClientSettings, is_site: Callable[[str], bool], secrets: Secrets
    ) -> None:
        self._arguments, self._settings, self._is_site = config.arguments, settings, is_site
        self._config, self._secrets = config, secrets
        self._connections = Connections(config.arguments, settings, is_site)
        self.close, self.password = self._connections.close, self._connections.password
        self._under_way: set[asyncio.Timeout] = set()
        self._aborted = False
        self.limiters: dict[str, HostLimiter] = {}
        self.spool: Path | None = None  # for bodies too large for memory
        self.partials: PartialFolder | None = None  # for downloads that break off
        self._resumable: set[str] = set()  # the URLs whose parts are in use
        self.recorder: Recorder | None = None  # gets each exchange, with its body as served
        self.received = 0
        self.on_received: Callable[[], None] | None = None

    def limiter(self, url: str) -> HostLimiter:
        host = urls.host(url)
        if host not in self.limiters:
            on_site, longest = self._is_site(url), self._settings.max_wait
            max_wait = longest if on_site else min(longest, _MAX_WAIT_FOR_OTHER_HOSTS)
            rules = backoff.Backoff(self._arguments.concurrency, self._arguments.delay, max_wait)
            self.limiters[host] = HostLimiter(rules, on_site)
        return self.limiters[host]

    def abort(self) -> None:
        """End every exchange and wait now, and refuse new ones."""
        self._aborted = True
        while self._under_way:
            self._under_way.pop().reschedule(0)

    async def fetch(self, request: HttpRequest, options: FetchOptions) -> HttpResponse:
        """Send a request when its host allows. Raise `UrlSkipped` if no response comes of it."""
        return await self.abortable(self._in_turn(request, options))

    async def abortable(self, work: Coroutine[Any, Any, T]) -> T:
        """Await some work, which `abort` cuts short."""
        if self._aborted:
            work.close()
        else:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as deadline:
                    self._under_way.add(deadline)
                    try:
                        return await work
                    finally:
                        self._under_way.discard(deadline)
        raise UrlSkipped(SkipReason.NOT_YET)

    async def _in_turn(self, request: HttpRequest, options: FetchOptions) -> HttpResponse:
        if options.pause:
            await asyncio.sleep(options.pause)
        limiter = self.limiter(request.url)
        async with limiter, self._connections.places:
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
                _note_failure(limiter, request.url, options, skipped.reason, started, None)
                raise skipped from None
            if response.status >= 400 and (reason := reason_for_status(response.status)) in backoff.TRANSIENT:
                wait = backoff.retry_after(
                    response.headers.get("retry-after", ""), response.headers.get("date", "")
                )
                _note_failure(limiter, request.url, options, reason, started, wait)
            else:
                limiter.backoff.answered()
            return response

    @contextmanager
    def _part_of(self, request: HttpRequest, options: FetchOptions) -> Iterator[PartialDownload | None]:
        """Give a request the sole use of its URL's part, if it is one that may be continued."""
        plain = request.method == "GET" and "Range" not in request.headers
        saved = not options.in_memory and options.kind is not Kind.ROBOTS
        if not (self.partials and plain and saved) or request.url in self._resumable:
            yield None
            return
        self._resumable.add(request.url)
        try:
            yield self.partials.download(request.url)
        finally:
            self._resumable.remove(request.url)

    async def _exchange(
        self, request: HttpRequest, options: FetchOptions, part: PartialDownload | None
    ) -> HttpResponse:
        for_the_rest = await part.load() if part else {}
        wire, response = await self._connections.send(
            request._replace(headers=request.headers | for_the_rest), options
        )
        if part and for_the_rest and not part.accepts(response):
            wire.close()
            wire, response = await self._connections.send(request, options)
        async with wire:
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

    def _without_secrets(self, response: HttpResponse) -> HttpResponse:
        """Learn the secrets that a response's cookies add, and take every echo out of its other headers."""
        headers, is_cookie = [], {b"set-cookie", b"set-cookie2"}
        for name, value in response.raw_headers if self._config.signed_in else ():
            if name.lower() in is_cookie:
                cookie, _, text = value.decode("latin-1").partition(";")[0].partition("=")
                self._secrets.add_cookie(cookie.strip(), text.strip(), b"httponly" in value.lower())
        for name, value in response.raw_headers:
            is_echo = (
                name.decode("latin-1").lower(),
                value.decode(errors="replace"),
            ) in self._config.headers.secrets
            if not is_echo or name.lower() == b"content-type":
                headers.append((name, value if name.lower() in is_cookie else self._secrets.blanked(value)))
        return HttpResponse(response.status, headers, None, latency=response.latency)

    async def _read(
        self,
        request: HttpRequest,
        options: FetchOptions,
        wire: aiohttp.ClientResponse,
        response: HttpResponse,
        part: PartialDownload | None,
    ) -> Body | None:
        coded = decoding.named(response.headers.get("content-encoding", ""))
        media_type, opening = media.stated(response.content_type), b""
        if part and part.span:
            media_type = part.media_type
        elif not media_type and not coded and options.needs_body(media.HTML):
            opening = await wire.content.readany()
            media_type = media.identify("", request.url, options.kind, opening)
        if not options.needs_body(media_type or media.HTML):
            if part:
                part.drop()
            is_checked = options.kind is Kind.PROBE and media_type in media.PAGES
            return await read_briefly(wire, opening, coded, self._count) if is_checked else None
        archive = request.url.partition("?")[0].endswith((".gz", ".tgz")) and media_type not in media.PAGES
        spool = self.spool if response.ok and not options.in_memory else None
        reader = BodyReader(
            media_type,
            options.kind,
            self._arguments.max_size,
            self._arguments.timeout,
            spool,
            self._secrets,
            coded,
        )
        body = None
        try:
            if part:
                raw = await reader.read_resumably(wire, opening, self._count, response, part)
            else:
                raw = await reader.read(wire, opening, self._count)
            body = await reader.decode(raw, archive)
            if self.recorder and options.kind not in CONTROLS:
                is_as_served = body is raw or not reader.has_blanked
                self.recorder(
                    request,
                    wire,
                    response if is_as_served else _decoded(response, body),
                    raw if is_as_served else body,
                )
            if archive and body.opening().startswith(decoding.GZIP_MAGIC):
                others = [(k, v) for k, v in response.raw_headers if k.lower() != b"content-type"]
                response.raw_headers = [*others, (b"Content-Type", b"application/gzip")]
            return body
        finally:
            reader.discard(keep=body)

    def _count(self, size: int) -> None:
        self.received += size
        if self.on_received:
            self.on_received()


def _decoded(response: HttpResponse, body: Body) -> HttpResponse:
    """Return the response that would have carried a body with no coding."""
    kept = [
        pair
        for pair in response.raw_headers
        if pair[0].lower() not in (b"content-encoding", b"content-length")
    ]
    return HttpResponse(response.status, [*kept, (b"Content-Length", b"%d" % body.size)], body)


def _note_failure(
    limiter: HostLimiter,
    url: str,
    options: FetchOptions,
    reason: SkipReason,
    started: float,
    wait: float | None,
) -> None:
    if (
        reason in backoff.OF_ONE_URL
        and wait is None
        and options.expected_to_fail
        and options.expected_to_fail(url)
    ):
        limiter.backoff.failed_as_expected(reason, monotonic())
    else:
        limiter.backoff.failed(reason, started, monotonic(), options.tries > 0, wait)
