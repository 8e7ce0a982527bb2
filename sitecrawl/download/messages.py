"""Requests and responses as the plain modules see them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from sitecrawl.download.body import Body
from sitecrawl.parsing.kinds import Kind

if TYPE_CHECKING:
    from sitecrawl.browser.rendering import Rendering

RawHeaders = Iterable[tuple[bytes, bytes]]
REDIRECTS = frozenset({301, 302, 303, 307, 308})
PERMANENT = frozenset({301, 308})


def _always(media_type: str) -> bool:
    return True


@dataclass(frozen=True, slots=True)
class FetchOptions:
    """How a request is to be treated."""

    kind: Kind
    needs_body: Callable[[str], bool] = _always  # whether a body of this media type is worth reading
    in_memory: bool = False  # the body never goes to disk, and so has the limit of a document
    headers_only: bool = False  # a trial, which is neither read nor recorded
    tries: int = 0  # that have failed
    pause: float = 0.0  # before this one


class HttpRequest(NamedTuple):
    """A request as it goes out, free of Scrapy."""

    url: str
    headers: dict[str, str]
    method: str = "GET"
    data: bytes = b""
    proxy: str | None = None
    proxy_login: str | None = None  # the value of Proxy-Authorization


@dataclass(slots=True)
class HttpResponse:
    """A response, free of Scrapy, whose body may lie on disk."""

    status: int
    raw_headers: RawHeaders
    body: Body | None  # decoded; None if it was not read
    rendering: "Rendering | None" = None
    latency: float = 0.0  # seconds from sending the request to the end of the headers
    headers: dict[str, str] = field(init=False)  # by lower-case name, as Latin-1

    def __post_init__(self) -> None:
        self.headers = {k.decode("latin-1").lower(): v.decode("latin-1") for k, v in self.raw_headers}
        for name in ("content-encoding", "set-cookie"):  # each line of these counts
            if name in self.headers:
                lines = (
                    value.decode("latin-1") for key, value in self.raw_headers if key.lower() == name.encode()
                )
                self.headers[name] = ", ".join(lines)

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300
