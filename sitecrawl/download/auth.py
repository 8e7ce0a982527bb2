"""HTTP authentication with the start's password.

Basic shows the password to anyone who sees the request. So over plain http it is sent only after a 401 that
asks for nothing else, and a password that was given for https never goes over http.
"""

import base64
import re
from types import SimpleNamespace
from typing import Any

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, DigestAuthMiddleware

from sitecrawl.model import urls
from sitecrawl.model.reasons import SkipReason, UrlSkipped

_CHALLENGE = re.compile(r'"(?:[^"\\]|\\.)*"|(?:^|,)\s*([A-Za-z][\w-]*)(?=\s*(?:,|$)|\s+[^\s=,])')


def basic(login: tuple[str, str]) -> str:
    return "Basic " + base64.b64encode(":".join(login).encode()).decode()


def challenges(response: ClientResponse) -> dict[str, str]:
    """Return what a 401 asks for: the text of each challenge, by the lower-case name of its scheme."""
    text = ",".join(response.headers.getall("WWW-Authenticate", ())) if response.status == 401 else ""
    starts = [found.start(1) for found in _CHALLENGE.finditer(text) if found[1]]
    each = (text[start:end].strip(", ") for start, end in zip(starts, [*starts[1:], None], strict=False))
    return {challenge.partition(" ")[0].lower(): challenge for challenge in reversed(list(each))}


class Password:
    """An aiohttp middleware, which remembers what each of the site's origins has asked for."""

    def __init__(self, start: urls.Start) -> None:
        assert start.login
        self._login, self._needs_https = start.login, start.url.startswith("https")
        self._digests: dict[str, DigestAuthMiddleware] = {}
        self._basic: set[str] = set()
        self.was_sent = False

    async def __call__(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        origin, is_secure = str(request.url.origin()), request.url.scheme == "https"
        if (self._needs_https and not is_secure) or "Authorization" in request.headers:
            return await send(request)
        if origin in self._digests:
            return await self._with_digest(origin, request, send)
        # Some sites take a password without ever asking for one.
        is_unasked = is_secure or origin in self._basic
        response = await (self._with_basic(request, send) if is_unasked else send(request))
        offered = challenges(response).keys()
        if response.status != 401 or (is_unasked and "digest" not in offered):
            return response
        response.release()
        if "digest" in offered:
            request.headers.pop("Authorization", None)
            return await self._with_digest(origin, request, send)
        if others := ", ".join(sorted(offered - {"basic"})):
            raise UrlSkipped(
                SkipReason.DENIED, f"it asks for a {others} login, so the password is not sent", 401
            )
        self._basic.add(origin)
        return await self._with_basic(request, send)

    async def _with_basic(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        request.headers["Authorization"], self.was_sent = basic(self._login), True
        return await send(request)

    async def _with_digest(
        self, origin: str, request: ClientRequest, send: ClientHandlerType
    ) -> ClientResponse:
        if ":" in self._login[0]:
            raise UrlSkipped(SkipReason.DENIED, 'it asks for a Digest login, whose name cannot hold ":"', 401)
        responses: list[ClientResponse] = []

        async def with_one_challenge(request: ClientRequest) -> Any:
            """aiohttp reads only the first challenge of a response."""
            for earlier in responses:
                earlier.release()
            responses.append(response := await send(request))
            headers = {"www-authenticate": challenges(response).get("digest", "")}
            return SimpleNamespace(status=response.status, url=response.url, headers=headers)

        self.was_sent = True
        await self._digests.setdefault(origin, DigestAuthMiddleware(*self._login))(
            request, with_one_challenge
        )
        return responses[-1]
