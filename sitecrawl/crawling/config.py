"""All that defines one crawl."""

from dataclasses import dataclass, field
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.crawling.scope import UrlFilter
from sitecrawl.model.urls import Url
from sitecrawl.options.host_headers import HostHeaders


@dataclass(frozen=True)
class CrawlConfig:
    """The arguments and settings of a run, checked and free of Scrapy."""

    start: Url
    arguments: Arguments
    url_filter: UrlFilter | None = None
    detect_traps: bool = True
    rules: str = ""  # the values of the settings that decide what may be fetched
    further_starts: tuple[Url, ...] = ()
    notes: list[str] = field(default_factory=list)  # remarks for the summary
    folder: Path | None = None  # read in place of the site at `start`
    headers: HostHeaders = field(default_factory=HostHeaders)
