"""Where to look for what a broken link led to: a page of a like name, or the Wayback Machine."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from sitecrawl.config import UNPUBLISHED
from sitecrawl.linkcheck import verdicts
from sitecrawl.linkcheck.findings import Cause
from sitecrawl.linkcheck.sources import page_key
from sitecrawl.model import urls

_WAYBACK = "https://web.archive.org/web/"

# Broken addresses for which a like page is looked for. Each is compared with every name of the site.
_MOST_LOOKED_FOR = 200

# How alike two names must be, as difflib's ratio from 0 to 1.
_LEAST_LIKENESS = 0.75

# Characters. A name that is no longer than this is only like itself.
_SHORT_NAME = 3

# Characters of a name that go into its bits.
_MOST_LETTERS = 200

# Bits for one occurrence of each letter: as many as ASCII has. Other letters share them.
_ALPHABET_SIZE = 128


def add(causes: list[Cause], pages: Iterable[str], root: str) -> None:
    """Name the nearest page for a missing one, and the Wayback Machine for a dead outside link."""
    broken = [cause for cause in causes if cause.verdict == verdicts.BROKEN and cause.sort != "malformed"]
    if not broken:
        return

    missing = {cause.target for cause in broken}  # a soft 404 is among the pages
    names = _PageNames(url for url in pages if url not in missing)

    for number, cause in enumerate(broken):
        if urls.host(cause.target) != urls.host(root):
            cause.uses = [
                use._replace(lead=f"it may be archived at {_WAYBACK}{use.url}") for use in cause.uses
            ]
        elif number < _MOST_LOOKED_FOR:
            _add_nearest(cause, names, root)


def _add_nearest(cause: Cause, names: "_PageNames", root: str) -> None:
    nearest = names.nearest(cause.target)
    if nearest is None:
        return

    missing_path = urls.target(cause.target)
    nearest_path = urls.target(nearest)
    lead = f"the nearest that exists is {nearest_path}"

    prefix = missing_path.removesuffix(nearest_path)
    has_extra_prefix = prefix not in ("", missing_path)
    is_from_the_top = any(use.written.startswith("/") for use in cause.uses)
    if root.startswith(UNPUBLISHED) and is_from_the_top and has_extra_prefix:
        lead += f"; if the site is published under {prefix}/, give its address as `base_url=URL`"

    cause.uses = [use if use.suggestion else use._replace(lead=lead) for use in cause.uses]


class _PageNames:
    """The addresses that exist, by the last part of their path."""

    def __init__(self, pages: Iterable[str]) -> None:
        self._urls = defaultdict[str, list[str]](list)
        for url in pages:
            self._urls[_last_name(url)].append(url)
        self._bits = {name: _letter_bits(name) for name in self._urls}

    def nearest(self, url: str) -> str | None:
        """Return the address that is most like this one, among those with the closest name."""
        name = _last_name(url)
        cutoff = _LEAST_LIKENESS if len(name) > _SHORT_NAME else 1
        closest = get_close_matches(name, self._with_enough_letters(name, cutoff), n=1, cutoff=cutoff)
        if not closest:
            return None
        return get_close_matches(url, self._urls[closest[0]], n=1, cutoff=0)[0]

    def _with_enough_letters(self, name: str, cutoff: float) -> list[str]:
        """Return the names that could be like this one. difflib is slow, and bits rule out most at once."""
        own_bits = _letter_bits(name)
        length = len(name)
        likely = []
        for other, other_bits in self._bits.items():
            shared_letters = length - (own_bits & ~other_bits).bit_count()
            if 2 * shared_letters >= cutoff * (length + len(other)):
                likely.append(other)
        return likely


def _letter_bits(name: str) -> int:
    """Return a name's letters as bits, with another bit for each time that one comes again."""
    bits = 0
    for position, letter in enumerate(name[:_MOST_LETTERS]):
        times_before = name.count(letter, 0, position)
        bits |= 1 << (ord(letter) % _ALPHABET_SIZE + _ALPHABET_SIZE * times_before)
    return bits


def _last_name(url: str) -> str:
    return page_key(urls.target(url)).rpartition("/")[2].lower()
