"""What an earlier run saved of a URL, and how a new response compares with it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.evidence import appearance
from sitecrawl.model import media
from sitecrawl.model.records import Outlink


class StoredVersion(NamedTuple):
    """One saved file, as the crawl sees it."""

    intact: bool  # its file is still as it was written
    validators: dict[str, str]  # the headers that ask whether it has changed
    size: int
    sha256: str
    snapshot: str | None
    media_type: str
    content_type: str
    charset: str | None
    signature: str
    links: Callable[[], Sequence[Outlink]]
    read: Callable[[str], bytes | None]  # a body, by its hash
    spelling: str | None  # as the last pass requested it

    def body(self) -> bytes:
        return self.read(self.sha256) or b""

    def compare(self, fetched: FetchedDocument, exact: bool) -> None:
        """Note whether a response is a change, and whether the saved file can stand for it.

        Unless `exact`, it can stand for a page that differs only in tokens and time stamps.
        """
        served, record = fetched.served_response, fetched.record
        assert served and served.body and fetched.body
        pairs = [(served.body, self.sha256)]
        if fetched.rendering:
            pairs.append((fetched.body, self.snapshot or ""))
        differing = [(body, sha256) for body, sha256 in pairs if body.sha256 != sha256]
        record.change = "changed" if differing else "unchanged"
        fetched.unchanged = self.intact and served.content_type == self.content_type
        if differing and fetched.unchanged:
            fetched.unchanged = (
                not exact
                and self.media_type in media.PAGES
                and all(
                    sha256 and appearance.steady(body.read()) == appearance.steady(self.read(sha256) or b"")
                    for body, sha256 in differing
                )
            )
            if fetched.unchanged and not fetched.rendering:
                fetched.links = self.links()  # the new page's tracking pixel is of no use to the saved one
