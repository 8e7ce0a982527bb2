"""Save a website as a folder that works offline, and list and check its links.

The names in `__all__` are the public API. Every module below this one is internal.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sitecrawl.api import (
        Drop,
        Result,
        Stop,
        crawl,
        crawl_async,
        links,
        links_async,
        save,
        save_async,
    )
    from sitecrawl.api_offline import (
        changes,
        export,
        fates,
        history,
        import_,
        refresh,
        remove,
        remove_runs,
        search,
        show,
        skip,
        status,
        versions,
    )
    from sitecrawl.importing.importer import Import
    from sitecrawl.items import Link, Page
    from sitecrawl.model.errors import CrawlError, SitecrawlError, UsageError
    from sitecrawl.model.omissions import Omission
    from sitecrawl.saving.refreshing import Refresh
    from sitecrawl.saving.removal_plan import Removal
    from sitecrawl.saving.skipping import Skipped
    from sitecrawl.views.archive.changes import Change
    from sitecrawl.views.archive.history import Run
    from sitecrawl.views.archive.ledger import Fate
    from sitecrawl.views.archive.search import Hit
    from sitecrawl.views.archive.status import Status
    from sitecrawl.views.archive.versions import Version
    from sitecrawl.views.exports.export import Export

__version__ = "2.1.0"
__all__ = [
    "Change",
    "CrawlError",
    "Drop",
    "Export",
    "Fate",
    "Hit",
    "Import",
    "Link",
    "Omission",
    "Page",
    "Refresh",
    "Removal",
    "Result",
    "Run",
    "SitecrawlError",
    "Skipped",
    "Status",
    "Stop",
    "UsageError",
    "Version",
    "changes",
    "crawl",
    "crawl_async",
    "export",
    "fates",
    "history",
    "import_",
    "links",
    "links_async",
    "refresh",
    "remove",
    "remove_runs",
    "save",
    "save_async",
    "search",
    "show",
    "skip",
    "status",
    "versions",
]

# The `scrapy` program loads the project's settings before any command, so this is the first chance.
if "scrapy.cmdline" in sys.modules:
    from sitecrawl.cli import interrupts

    interrupts.hide_traceback()

# Where the public names are. All others are in `api`.
_WITHOUT_SCRAPY = {
    "api_offline": (
        "Change",
        "Export",
        "Fate",
        "Hit",
        "Import",
        "Refresh",
        "Removal",
        "Run",
        "Skipped",
        "Status",
        "Version",
        "changes",
        "export",
        "fates",
        "history",
        "import_",
        "refresh",
        "remove",
        "remove_runs",
        "search",
        "show",
        "skip",
        "status",
        "versions",
    ),
    "model.omissions": ("Omission",),
    "model.errors": ("CrawlError", "SitecrawlError", "UsageError"),
    "items": ("Link", "Page"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # On first use: only the functions that crawl need Scrapy, which is slow to import.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

        for module, names in _WITHOUT_SCRAPY.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        return getattr(import_module(f"{__name__}.api"), name)
