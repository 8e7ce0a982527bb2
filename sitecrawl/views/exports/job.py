"""What each format is given to make an export."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sitecrawl.storage.about import About
from sitecrawl.storage.view import SiteView


class ExportJob(NamedTuple):
    view: SiteView
    path: Path  # of the file or the folder to make
    about: About
    base: str | None  # the address at which a folder will be published
    shows_date: bool  # each page gets a line that says when it was captured
    step: Callable[[], None]  # is called for each document
