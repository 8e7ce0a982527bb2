"""What a save follows and reads."""

from sitecrawl.crawling.scope import Scope
from sitecrawl.model import media
from sitecrawl.model.kinds import NEVER_FETCHED, Kind
from sitecrawl.model.records import Outlink, UrlRecord


class SavePolicy:
    """The policy of savesite: everything that a page needs or links to, but no other host's pages."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def follows(self, link: Outlink) -> bool:
        return link.kind not in NEVER_FETCHED

    def needs_body(self, record: UrlRecord, media_type: str) -> bool:
        return (
            media_type not in media.PAGES
            or self._scope.is_site(record.url)
            or record.kind not in (Kind.ASSET, Kind.LOADED)
        )
