"""What a saved file's behaviour depends on. Each trait is a word in its capture."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from sitecrawl.model import media
from sitecrawl.model.kinds import MODULE, Kind
from sitecrawl.model.messages import Rendering
from sitecrawl.model.reasons import BY_CODE, SkipReason
from sitecrawl.parsing import scripts, url_lists
from sitecrawl.parsing.document import Document

ROUTER = "router"  # the script, or a script in the page, may take over the clicks on links
APP = "app"  # a known tool draws the page anew for its address
SHELL = "shell"  # the page is empty until its scripts run
MODULES = "modules"  # the page loads ES modules
FETCHES = "fetches"  # the script, or a script in the page, may make links or load files by itself
FORM = "form"
FILTER_FORM = "filters"  # the page has a form or a list whose choices cannot be tried
UNLISTED_PARTS = "unlisted-parts"  # the playlist or manifest of a film does not tell all of its files
POSTS = "posts"  # the page shows what it got by POST or with a stored login, which no copy can answer
ERROR_PAGE = "error-page"  # by its title or first headings
SNAPSHOT = "snapshot"  # the folder shows the page as a browser built it
MENDED = "mended"  # and that is because its own scripts left it worse from disk

_FETCHING = (
    *("fetch(", "XMLHttpRequest", "import(", "document.write", "<a href", ".src=", ".src ="),
    *(f"createElement({mark}{name}{mark}" for name in ("a", "img", "link", "script") for mark in "'\""),
)


def of(document: Document) -> str:
    """Return a document's traits, with spaces between them."""
    code = document.code
    found = {ROUTER: scripts.is_router(code), FETCHES: any(sign in code for sign in _FETCHING)}
    if document.media_type in media.PAGES:
        found[APP] = any(tool.rebuilds_page for tool in document.tools)
        found[SHELL] = document.is_script_shell
        found[MODULES] = any(reference.kind is MODULE for reference in document.references)
        found[FORM] = document.has_form
        has_a_filter = any(form.is_a_filter for form in document.forms_with_lists)
        found[FILTER_FORM] = has_a_filter or document.scripted_choices is None
    elif document.media_type == media.PLAYLIST:
        found[UNLISTED_PARTS] = url_lists.lacks_variables(document.source.text, document.variables)
    return " ".join(trait for trait, holds in found.items() if holds)


def with_unreached(traits: str, unreached: Mapping[SkipReason, str]) -> str:
    """Return traits that say what a browser left untried, each as a reason's code, "=" and a detail."""
    others = [trait for trait in traits.split() if "=" not in trait]
    return " ".join([*others, *(f"{reason.code}={quote(detail)}" for reason, detail in unreached.items())])


def unreached_in(traits: str) -> dict[SkipReason, str]:
    pairs = (trait.split("=") for trait in traits.split() if "=" in trait)
    return {BY_CODE[code]: unquote(detail) for code, detail in pairs}


_WORD = re.compile(r"\w+")
_SHOWN = (Kind.LINK, Kind.ASSET, Kind.FRAME)
# Scripts add much to a page if they add more new words than this number, or than this share of its own.
_MANY_NEW_WORDS = 40
_LARGE_SHARE = 0.25


def _words(*texts: str) -> set[str]:
    return set(_WORD.findall(" ".join(texts)))


def shows_posted_data(rendering: Rendering, served: Document, snapshot: Document) -> bool:
    """Return whether the page shows words that came only in the answer to a POST."""
    posted = _words(*rendering.posted)
    if not posted:
        return False
    shown = posted & _words(snapshot.text)
    return bool(shown - _words(served.source.text))


def needs_snapshot(rendering: Rendering, served: Document, snapshot: Document) -> bool:
    """Return whether scripts add something that they could not add from disk.

    A snapshot has no scripts, so it costs whatever those can do from disk, such as a search.
    """
    named = {reference.url for reference in served.references}
    shown = {reference.url for reference in snapshot.references if reference.kind in _SHOWN}
    if shown - named - {served.url}:
        return True

    uses_modules = "import(" in served.code or re.search(r"type=.?module", served.source.text)
    is_rebuilt = any(tool.rebuilds_page for tool in served.tools)
    loads_more = rendering.data or rendering.loads.keys() - named
    if not (uses_modules or is_rebuilt or loads_more):
        return False

    old_words = _words(served.text)
    new_words = _words(snapshot.text) - old_words
    fetched_words = (new_words - _words(served.source.text)) & _words(*rendering.data)
    is_drawn = "data-sitecrawl-drawn" in snapshot.source.text
    adds_much = len(new_words) > min(_MANY_NEW_WORDS, _LARGE_SHARE * len(old_words))
    return bool(fetched_words) or is_drawn or adds_much
