"""HTTP authentication: when the start's password is sent.

Until an origin has asked for Basic, each of its first URLs is asked for without the password. Unless
the answer asks for Digest, the password follows, since many sites take one without ever asking for it.
"""

import base64
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT, FetchOptions, HttpRequest, HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped


def authorization(start: urls.Start | None, url: str) -> str | None:
    """Return the header for a request to the site. A password given for https never goes over http."""
    if not start or not start.login or (start.url.startswith("https") and not url.startswith("https")):
        return None
    return "Basic " + base64.b64encode(":".join(start.login).encode()).decode()


Fetch = Callable[[HttpRequest, FetchOptions], Awaitable[HttpResponse]]
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_SCHEME = re.compile(r"(?:^|,)\s*(basic|digest)(?![\w-]|\s*=)")
_NOT_NOW = {408, 429, 502, 503, 504}  # these say nothing of the login, and are retried
_TRIALS = 20  # an origin that has asked for nothing by then is not asked twice for every URL
_DIGEST = "it asks for a Digest login, and sitecrawl speaks only Basic, so the password is not sent"


def scheme_asked(response: HttpResponse) -> str | None:
    """Return "basic" if a response offers it, or else "digest" if it offers that."""
    if response.status != 401:
        return None
    lines = (value for name, value in response.raw_headers if name.lower() == b"www-authenticate")
    offered = _SCHEME.findall(_QUOTED.sub("", b",".join(lines).decode("latin-1").lower()))
    return "basic" if "basic" in offered else "digest" if offered else None


class PasswordGate:
    """What each of the site's origins has asked for. The download handler owns it."""

    def __init__(self) -> None:
        self._schemes: dict[str, str] = {}
        self._trials: Counter[str] = Counter()

    async def fetch(self, send: Fetch, request: HttpRequest, options: FetchOptions) -> HttpResponse:
        """Send a request that holds the password, or the same without it if the origin wants Digest."""
        origin = urls.origin(request.url)
        bare = request._replace(headers={k: v for k, v in request.headers.items() if k != "Authorization"})
        if origin not in self._schemes and self._trials[origin] < _TRIALS:
            trial = await send(
                bare._replace(method="GET", data=b""), replace(options, in_memory=True, headers_only=True)
            )
            options = replace(options, pause=0.0)
            if trial.status in _NOT_NOW:
                return trial
            self._trials[origin] += 1
            if scheme := scheme_asked(trial):
                self._schemes.setdefault(origin, scheme)
            elif trial.status in PERMANENT or (
                options.kind is Kind.ROBOTS and trial.status not in (401, 403)
            ):
                return await send(bare, options)  # a Digest server may well leave these open
        if self._schemes.get(origin) != "digest":
            response = await send(request, options)
            if origin in self._schemes or scheme_asked(response) != "digest":
                return response
            self._schemes[origin] = "digest"
        response = await send(bare, options)
        if scheme_asked(response) == "basic":
            return await send(request, options)
        if scheme_asked(response) and options.kind is not Kind.ROBOTS:
            raise UrlSkipped(SkipReason.DENIED, _DIGEST)
        return response
