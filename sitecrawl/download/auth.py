"""HTTP authentication with the start's password.

Basic shows the password to anyone who sees the request. So over plain http it is sent only after a 401 that
asks for nothing else, and a password that was given for https never goes over http.
"""

import base64
import re
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, DigestAuthMiddleware
from aiohttp.client_middleware_digest_auth import SUPPORTED_ALGORITHMS

from sitecrawl.model import urls
from sitecrawl.model.reasons import SkipReason, UrlSkipped

# Its group is the name of a scheme. Quoted text is matched too, so that no name is found inside it.
_CHALLENGE = re.compile(r'"(?:[^"\\]|\\.)*"|(?:^|,)\s*([A-Za-z][\w-]*)(?=\s*(?:,|$)|\s+[^\s=,])')
_ALGORITHM = re.compile(r'\balgorithm\s*=\s*"?([\w-]+)', re.IGNORECASE)


def basic(login: tuple[str, str]) -> str:
    return "Basic " + base64.b64encode(":".join(login).encode()).decode()


def challenges(response: ClientResponse) -> dict[str, str]:
    """Return what a 401 asks for: the text of one challenge of each scheme, by the lower-case name.

    That is its first, or for Digest the first whose algorithm is supported.
    """
    if response.status != 401:
        return {}

    text = ",".join(response.headers.getall("WWW-Authenticate", ()))
    starts = [match.start(1) for match in _CHALLENGE.finditer(text) if match[1]]

    by_scheme: dict[str, str] = {}
    for start, end in pairwise([*starts, len(text)]):
        challenge = text[start:end].strip(", ")
        scheme = challenge.partition(" ")[0].lower()
        if scheme not in by_scheme or _unsupported_algorithm(by_scheme[scheme]):
            by_scheme[scheme] = challenge
    return by_scheme


def _unsupported_algorithm(challenge: str) -> str | None:
    named = _ALGORITHM.search(challenge)
    return named[1] if named and named[1].upper() not in SUPPORTED_ALGORITHMS else None


class Password:
    """An aiohttp middleware, which remembers what each of the site's origins has asked for."""

    def __init__(self, start: urls.Start) -> None:
        assert start.login
        self._login = start.login
        self._needs_https = start.url.startswith("https")
        self._digests: dict[str, DigestAuthMiddleware] = {}  # by origin
        self._basic_origins: set[str] = set()
        self.was_sent = False

    async def __call__(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        origin = str(request.url.origin())
        is_secure = request.url.scheme == "https"
        if (self._needs_https and not is_secure) or "Authorization" in request.headers:
            return await send(request)
        if origin in self._digests:
            return await self._with_digest(origin, request, send)

        # Some sites take a password without ever asking for one.
        sends_unasked = is_secure or origin in self._basic_origins
        if sends_unasked:
            response = await self._with_basic(request, send)
        else:
            response = await send(request)

        schemes = set(challenges(response))
        if "digest" in schemes:
            response.release()
            request.headers.pop("Authorization", None)
            return await self._with_digest(origin, request, send)
        if response.status != 401 or sends_unasked:
            return response

        response.release()
        if others := schemes - {"basic"}:
            detail = f"it asks for a {', '.join(sorted(others))} login, so the password is not sent"
            raise UrlSkipped(SkipReason.DENIED, detail, 401)
        self._basic_origins.add(origin)
        return await self._with_basic(request, send)

    async def _with_basic(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        request.headers["Authorization"] = basic(self._login)
        self.was_sent = True
        return await send(request)

    async def _with_digest(
        self, origin: str, request: ClientRequest, send: ClientHandlerType
    ) -> ClientResponse:
        user, password = self._login
        if ":" in user:
            raise UrlSkipped(SkipReason.DENIED, 'it asks for a Digest login, whose name cannot hold ":"', 401)

        responses: list[ClientResponse] = []

        async def with_one_challenge(request: ClientRequest) -> Any:
            """aiohttp reads only the first challenge of a response, so it is shown only that for Digest."""
            for earlier in responses:
                earlier.release()
            response = await send(request)
            responses.append(response)
            challenge = challenges(response).get("digest", "")
            if algorithm := _unsupported_algorithm(challenge):
                response.release()
                detail = f"it asks for a Digest login with the algorithm {algorithm}, which is not supported"
                raise UrlSkipped(SkipReason.DENIED, detail, 401)
            headers = {"www-authenticate": challenge}
            return SimpleNamespace(status=response.status, url=response.url, headers=headers)

        if origin not in self._digests:
            self._digests[origin] = DigestAuthMiddleware(user, password)
        self.was_sent = True
        await self._digests[origin](request, with_one_challenge)
        return responses[-1]
