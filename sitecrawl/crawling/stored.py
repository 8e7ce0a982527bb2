"""What an earlier run saved of a URL, and how a new response compares with it."""

from collections.abc import Callable
from typing import NamedTuple

from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.model.captures import Capture


class StoredVersion(NamedTuple):
    """One saved document, as the crawl sees it."""

    capture: Capture
    intact: bool  # its body can still be read
    validators: dict[str, str]  # the headers that ask whether it has changed
    read: Callable[[Capture], bytes | None]
    spelling: str | None  # as the last pass requested it

    def body(self) -> bytes:
        return self.read(self.capture) or b""

    def compare(self, fetched: FetchedDocument) -> None:
        """Note whether a response is a change, and whether the saved version can stand for it."""
        served, capture = fetched.served_response, self.capture
        assert served and served.body and fetched.body
        same = served.body.sha256 == capture.sha256 and (
            not fetched.rendering or fetched.body.sha256 == capture.snapshot
        )
        fetched.record.change = "unchanged" if same else "changed"
        fetched.unchanged = same and self.intact and served.content_type == capture.content_type
