"""What the spiders emit. Items are dicts, so that feeds and pipelines take them as they are."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self


class Item(dict[str, Any]):
    """A dict whose keys can also be read as attributes."""

    def copy(self) -> Self:
        return type(self)(self)

    if not TYPE_CHECKING:  # so that a misspelt field is a type error

        def __getattr__(self, name: str) -> Any:
            try:
                return self[name]
            except KeyError:
                raise AttributeError(name) from None


def _no_body() -> NoReturn:
    raise KeyError("body")


class Page(Item):
    """One URL of a site: a page, an asset, or one that failed.

    `body` is read on demand and is not among the keys, so that feeds and logs never hold it.
    """

    url: str
    status: int | None
    media_type: str | None
    path: str | None
    size: int | None
    sha256: str | None
    depth: int
    referrer: str | None
    original_link: str | None
    title: str | None
    meta: dict[str, str]
    text: str | None
    change: str | None
    error: str | None
    body: bytes

    def __init__(self, *args: Any, read_body: Callable[[], bytes] = _no_body, **fields: Any) -> None:
        super().__init__(*args, **fields)
        self._read_body = read_body

    def __missing__(self, key: str) -> bytes:
        if key != "body":
            raise KeyError(key)
        return self._read_body()

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def copy(self) -> Self:
        return type(self)(self, read_body=self._read_body)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled page has its keys, but no body."""
        return Page, (dict(self),)


class Link(Item):
    """One link. The fields from `verdict` to `reason` exist only with `check`."""

    url: str
    host: str
    source: str
    text: str
    rel: str
    kind: str
    internal: bool
    depth: int
    via: str | None
    verdict: str
    status: int | None
    final_url: str | None
    reason: str
    original_link: str
    file: str | None
    line: int | None
    failing_since: str | None
    suggestion: str | None


def attach_body(page: Page, read_body: Callable[[], bytes]) -> None:
    """Say where the body of a page is read from. This is no method, since `Page` is public."""
    page._read_body = read_body


PAGE_FIELDS = tuple(name for name in Page.__annotations__ if name != "body")
CHECKED_LINK_FIELDS = tuple(Link.__annotations__)
VERDICT_FIELDS = ("verdict", "status", "final_url", "reason")
LINK_FIELDS = tuple(name for name in CHECKED_LINK_FIELDS if name not in VERDICT_FIELDS)
