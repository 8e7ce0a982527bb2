"""One HTTP exchange: wait for the host's turn, connect under the guard, read, and tell the pace."""

import asyncio
import re
import ssl
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from sitecrawl import limits, media, urls
from sitecrawl.arguments import Arguments
from sitecrawl.net import codings, faults, mending, pace
from sitecrawl.net.addresses import Guard, Resolver
from sitecrawl.net.body import Body
from sitecrawl.net.exchange import Answer, Order, Question
from sitecrawl.net.gate import Gate
from sitecrawl.net.reading import Reader
from sitecrawl.reasons import Refusal, Why, why_for_status

T = TypeVar("T")
Recorder = Callable[[Question, aiohttp.ClientResponse, Body], None]
_MAX_WAIT_FOR_OTHER_HOSTS = 60.0
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Policy:
    """What comes from settings."""

    max_wait: float
    allow_private: bool
    tls: Callable[[], ssl.SSLContext]


class Client:
    def __init__(self, arguments: Arguments, policy: Policy, is_site: Callable[[str], bool]) -> None:
        self._arguments, self._policy, self._is_site = arguments, policy, is_site
        self._guard, self._resolver = Guard(policy.allow_private), Resolver()
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._under_way: set[asyncio.Timeout] = set()
        self._aborted = False
        self.gates: dict[str, Gate] = {}
        self.spool: Path | None = None  # for bodies too large for memory
        self.recorder: Recorder | None = None  # gets each exchange, with its body as served
        self.received = 0

    def gate(self, url: str) -> Gate:
        host = urls.host(url)
        if host not in self.gates:
            patient, longest = self._is_site(url), self._policy.max_wait
            max_wait = longest if patient else min(longest, _MAX_WAIT_FOR_OTHER_HOSTS)
            rules = pace.Pace(self._arguments.concurrency, self._arguments.delay, max_wait)
            self.gates[host] = Gate(rules, patient)
        return self.gates[host]

    def abort(self) -> None:
        """End every exchange and wait now, and refuse new ones."""
        self._aborted = True
        while self._under_way:
            self._under_way.pop().reschedule(0)

    async def ask(self, question: Question, order: Order) -> Answer:
        """Raises Refusal if there is no answer to give."""
        return await self.abortable(self._in_turn(question, order))

    async def abortable(self, work: Coroutine[Any, Any, T]) -> T:
        if self._aborted:
            work.close()
        else:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as plug:
                    self._under_way.add(plug)
                    try:
                        return await work
                    finally:
                        self._under_way.discard(plug)
        raise Refusal(Why.NOT_YET)

    async def _in_turn(self, question: Question, order: Order) -> Answer:
        if order.pause:
            await asyncio.sleep(order.pause)
        gate = self.gate(question.url)
        async with gate:
            started = monotonic()
            try:
                answer = await self._exchange(question, order)
            except (aiohttp.ClientError, OSError) as error:
                refusal = faults.refusal(error, self._arguments.timeout)
                gate.pace.failed(refusal.why, started, monotonic(), order.tries > 0, None)
                raise refusal from None
            if answer.status >= 400 and (why := why_for_status(answer.status)) in pace.TRANSIENT:
                wait = pace.retry_after(answer.headers.get("retry-after", ""), answer.headers.get("date", ""))
                gate.pace.failed(why, started, monotonic(), order.tries > 0, wait)
            else:
                gate.pace.answered()
            return answer

    async def _exchange(self, question: Question, order: Order) -> Answer:
        secure = question.url.startswith("https")
        # Through a tunnel, the request's own headers are for the site's eyes.
        for_proxy = {"Proxy-Authorization": question.proxy_login} if question.proxy_login else {}
        # A site's ETag or cookie may hold what cannot be sent back.
        headers = {name: value for name, value in question.headers.items() if not _CONTROL.search(value)}
        async with asyncio.timeout(self._arguments.timeout):
            if question.proxy:
                await self._judge_for_proxy(question.url)
            response = await self._session(direct=not question.proxy).request(
                question.method,
                _verbatim(question.url),
                headers=headers if secure else headers | for_proxy,
                data=question.data or None,
                allow_redirects=False,
                proxy=question.proxy,
                proxy_headers=for_proxy if secure else None,
                ssl=self._tls if secure else True,
            )
        async with response:
            answer = Answer(response.status, response.raw_headers, None)
            if answer.ok:
                answer.body = await self._read(question, order, response, answer)
            elif self.recorder and response.status != 304:
                with suppress(Refusal, aiohttp.ClientError, OSError):  # the status is the answer either way
                    await self._read(question, Order(order.kind), response, answer)
            return answer

    async def _read(
        self, question: Question, order: Order, response: aiohttp.ClientResponse, answer: Answer
    ) -> Body | None:
        coded = codings.named(answer.headers.get("content-encoding", ""))
        media_type, opening = media.stated(answer.content_type), b""
        if not media_type and not coded and order.wants(media.HTML):
            opening = await response.content.readany()
            media_type = media.identify("", question.url, order.kind, opening)
        if not order.wants(media_type or media.HTML):
            return None
        archive = question.url.partition("?")[0].endswith((".gz", ".tgz")) and media_type not in media.PAGES
        spool = self.spool if answer.ok and not order.in_memory else None
        reader = Reader(media_type, order.kind, self._arguments.max_size, self._arguments.timeout, spool)
        body = None
        try:
            raw = await reader.read(response, opening, self._count)
            body = await reader.decode(raw, coded, archive)
            if self.recorder:
                self.recorder(question, response, raw)
            if archive and body.opening().startswith(codings.GZIP_MAGIC):
                others = [(k, v) for k, v in answer.raw_headers if k.lower() != b"content-type"]
                answer.raw_headers = [*others, (b"Content-Type", b"application/gzip")]
            return body
        finally:
            reader.discard(keep=body)

    def _count(self, size: int) -> None:
        self.received += size

    async def _judge_for_proxy(self, url: str) -> None:
        """The proxy makes the connection, so the most that can be done is to look the name up here too."""
        try:
            addresses = [found["host"] for found in await self._resolver.resolve(URL(url).raw_host or "")]
        except OSError:
            addresses = []
        for address in addresses:
            self._guard.judge(address)
        if not addresses:
            self._guard.judge(None)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return self._policy.tls()  # loading the certificates is slow, and a crawl over http needs none

    def _session(self, direct: bool) -> aiohttp.ClientSession:
        if direct not in self._sessions:
            # A proxy is the user's own choice, and may well be on a private address.
            guarded: dict[str, Any] = {"socket_factory": self._guard.socket} if direct else {}
            self._sessions[direct] = aiohttp.ClientSession(
                connector=mending.Connector(limit=0, resolver=self._resolver, ttl_dns_cache=60, **guarded),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                timeout=aiohttp.ClientTimeout(total=None, sock_read=self._arguments.timeout),
                max_line_size=limits.HEAD_SIZE,
                max_field_size=limits.HEAD_SIZE,
                max_headers=1000,
            )
        return self._sessions[direct]

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()
        await self._resolver.close()


def _verbatim(url: str) -> URL:
    """yarl drops an empty query's "?", which a browser sends."""
    parsed = URL(url, encoded=True)
    bare_mark = url.endswith("?") and not parsed.raw_query_string
    return parsed.with_path(parsed.raw_path + "?", encoded=True) if bare_mark else parsed
