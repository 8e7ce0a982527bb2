"""Addresses as a person pastes them, in which * stands for anything.

The scheme, "www.", a fragment, tracking parameters, the spelling of escapes and a closing slash or
index.html make no difference. One that begins with "/" is a path on the site.
"""

import fnmatch
import hashlib
import re
from urllib.parse import unquote

from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.urls import Url

# What "*" is replaced with while a pattern is read as a URL, whose host may not hold one.
_ANYTHING = "xsitecrawlanythingx"
# What only a regular expression would have. Many who know `exclude` will type one.
_OF_A_REGEX = re.compile(r"^\^|\\|\.\*$|\$$")
_INDEX_AT_THE_END = re.compile(r"/(index\.(html?|php))?$")
_SPECIAL_TO_FNMATCH = re.compile(r"[*?[]")


def read(typed: str, site: Url) -> str:
    """Return a pattern with its host, in one spelling. A path is taken to be on the host of `site`."""
    text = typed.strip().strip(urls.PASTED_WITH_IT + "'")
    if _OF_A_REGEX.search(text) and not text.endswith("/.*"):
        raise UsageError(
            f"{urls.without_credentials(text)} looks like a regular expression. Write the address itself, "
            "with * for anything, as in https://example.com/shop/*"
        )
    if text.endswith("/.*"):
        raise UsageError(f"write * alone for anything, as in {urls.without_credentials(text[:-2])}*")
    if text.startswith("*"):
        return text.partition("#")[0]

    address = text.replace("*", _ANYTHING)
    if is_path(text):
        address = urls.origin(site) + address
    try:
        url = urls.parse_start(address).url
    except ValueError as error:
        raise UsageError(f"invalid pattern: {error}. A path begins with /, as in /shop/*") from None

    pattern = url.replace("*", "%2A").replace(_ANYTHING, "*")
    ends_in_the_host = text.endswith("*") and pattern.endswith("*/")  # the parser has added that slash
    return pattern.removesuffix("/") if ends_in_the_host else pattern


def is_path(typed: str) -> bool:
    return typed.startswith("/") and not typed.startswith("//")


def as_exclusion(pattern: str) -> str:
    """Return a pattern as a regular expression for the argument `exclude`, with any scheme."""
    pieces = pattern.split("://", 1)[-1].split("*")
    return ".*".join(map(re.escape, pieces)) + "$"


def _bare(url: str) -> str:
    """Return an address without its scheme and "www."."""
    _, separator, rest = url.partition("://")
    has_scheme = separator and urls.is_web(url)
    return (rest if has_scheme else url).removeprefix("www.")


def mark(url: str) -> str:
    """Return a hash by which an address is recognised, and which does not show it."""
    page = _INDEX_AT_THE_END.sub("", unquote(_bare(url)))
    return hashlib.sha256(page.encode(errors="replace")).hexdigest()


class Matcher:
    """Tells whether an address fits any of some patterns, or has one of some marks."""

    def __init__(self, patterns: list[str], marks: list[str] | None = None) -> None:
        self._marks = {*(marks or ()), *(mark(pattern) for pattern in patterns if "*" not in pattern)}
        with_wildcards = [_as_regex(pattern) for pattern in patterns if "*" in pattern]
        self._regex = re.compile("|".join(with_wildcards)) if with_wildcards else None

    def __bool__(self) -> bool:
        return bool(self._marks or self._regex)

    def matches(self, url: str) -> bool:
        if self._regex and self._regex.match(unquote(_bare(url))):
            return True
        return bool(self._marks) and mark(url) in self._marks


def _as_regex(pattern: str) -> str:
    """fnmatch makes one that takes no longer for many wildcards. Its other special signs are escaped."""
    pieces = (_SPECIAL_TO_FNMATCH.sub(r"[\g<0>]", unquote(piece)) for piece in _bare(pattern).split("*"))
    return fnmatch.translate("*".join(pieces))
