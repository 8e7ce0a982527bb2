"""Save a website as a folder that works offline, and list and check its links.

The names in `__all__` are the public API. Every module below this one is internal.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sitecrawl.api import (
        Drop,
        Result,
        Stop,
        changes,
        crawl,
        crawl_async,
        export,
        history,
        links,
        links_async,
        save,
        save_async,
    )
    from sitecrawl.crawling.outcome import Omission
    from sitecrawl.errors import CrawlError, SitecrawlError, UsageError
    from sitecrawl.exporting.targets import Export
    from sitecrawl.items import Link, Page
    from sitecrawl.mirror.changes import Change
    from sitecrawl.mirror.history import Run

__version__ = "1.0.0"
__all__ = [
    "Change",
    "CrawlError",
    "Drop",
    "Export",
    "Link",
    "Omission",
    "Page",
    "Result",
    "Run",
    "SitecrawlError",
    "Stop",
    "UsageError",
    "changes",
    "crawl",
    "crawl_async",
    "export",
    "history",
    "links",
    "links_async",
    "save",
    "save_async",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # On first use: the API imports Scrapy, which `sitecrawl --help` and the plain modules do without.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from sitecrawl import api, errors

        return getattr(errors if name.endswith("Error") else api, name)
