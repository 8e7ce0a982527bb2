"""The headers that a browser would add to a request, as far as the settings allow."""

from scrapy.settings import BaseSettings

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import UrlRecord


class BrowserHeaders:
    """Makes Referer and Accept."""

    def __init__(self, settings: BaseSettings) -> None:
        chosen = settings.getdict("DEFAULT_REQUEST_HEADERS").get("Accept")  # by the user, for every request
        self._sends_accept = chosen in (None, media.ACCEPT_PAGE)
        self._sends_referer = settings.getbool("REFERER_ENABLED")

    def of(self, record: UrlRecord) -> dict[str, str]:
        headers: dict[str, str] = {}
        if record.referrer and record.kind is not Kind.PROBE and self._sends_referer:
            same = urls.origin(record.referrer) == urls.origin(record.url)
            headers["Referer"] = record.referrer if same else urls.origin(record.referrer) + "/"
        if self._sends_accept and (accept := media.accept(record.url, record.kind)):
            headers["Accept"] = accept
        return headers
