"""What a browser made of one page, and whether the folder needs that in place of the page as served."""

import re
from dataclasses import dataclass, field

from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import HttpResponse
from sitecrawl.parsing.document import Document

_WORD = re.compile(r"\w+")
_SHOWN = (Kind.LINK, Kind.ASSET, Kind.FRAME)
_MUCH_TEXT, _LARGE_SHARE = 40, 0.25  # of new words
_RUNS_SCRIPTS = re.compile(rb"<script|\sonload\s*=|\0", re.IGNORECASE)  # the last stands for UTF-16


def may_run_scripts(body: bytes) -> bool:
    return bool(_RUNS_SCRIPTS.search(body))


@dataclass
class Rendering:
    """Travels with a response whose body has been replaced by the page's snapshot."""

    served: HttpResponse
    loads: dict[str, Kind] = field(default_factory=dict)  # each URL that the page asked for with GET
    links: set[str] = field(default_factory=set)  # those that showed while it was explored
    data: list[str] = field(default_factory=list)  # the text of what its scripts fetched
    errors: list[str] = field(default_factory=list)
    failure: str = ""  # why there is no snapshot, in which case the body is as served

    def needs_snapshot(self, served: Document, snapshot: Document) -> bool:
        """Return whether scripts add something that they could not add from disk.

        A snapshot has no scripts, so it costs whatever those can do from disk, such as a search.
        """
        named = {reference.url for reference in served.references}
        added = [
            r for r in snapshot.references if r.kind in _SHOWN and r.url not in named and r.url != served.url
        ]
        modules = "import(" in served.code or re.search(r"type=.?module", served.source.text)
        rebuilt = any(tool.rebuilds_page for tool in served.tools)
        if not (added or modules or rebuilt or self.data or self.loads.keys() - named):
            return False
        before = set(_WORD.findall(served.text))
        new = set(_WORD.findall(snapshot.text)) - before
        fetched = (new - set(_WORD.findall(served.source.text))) & set(_WORD.findall(" ".join(self.data)))
        drawn = "data-sitecrawl-drawn" in snapshot.source.text
        return bool(added or fetched or drawn) or len(new) > min(_MUCH_TEXT, _LARGE_SHARE * len(before))
