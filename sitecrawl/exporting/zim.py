"""Writing a site as a ZIM file, for Kiwix.

Each document has the kind of name that it has in the saved folder. The site's own addresses are redirects.
"""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from sitecrawl.model.errors import CrawlError
from sitecrawl.storage.view import SiteView


def write(view: SiteView, path: Path, step: Callable[[], None]) -> list[str]:
    """Write the file, and return what its user should know."""
    if not (find_spec("libzim") and find_spec("PIL")):
        raise CrawlError("a ZIM file needs libzim and Pillow: pip install 'sitecrawl[zim]'")
    from sitecrawl.exporting.zim_file import ZimFile

    return ZimFile(view).write(path, step)
