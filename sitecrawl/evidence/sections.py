"""A site's addresses in the groups that a person would make: by folder, or by the shape of a query.

Each address is in one section. A section's pattern, as `skip` takes it, matches all of its addresses, and
those of any section inside it.
"""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from os.path import commonprefix

from sitecrawl.evidence import shapes
from sitecrawl.model import urls
from sitecrawl.model.patterns import Matcher

# The share of a site's addresses that makes a section of those with one shape of query.
_SHARE_FOR_A_QUERY = 0.02
_FEWEST_FOR_A_QUERY = 3
# The share of its addresses, or of its bytes, that makes a section of a folder inside another.
_SHARE_FOR_A_FOLDER = 0.1
_FEWEST_FOR_A_FOLDER = 10
# Addresses that make a section of a folder at the top. A blog may have such a folder for each post.
_FEWEST_FOR_A_TOP_FOLDER = 2
# Folders on one level that become sections, so that the list stays short enough to read.
_MOST_ON_A_LEVEL = 30
# Addresses that are given as examples of a section.
_EXAMPLES = 3
# Forms of query that are remembered.
_REMEMBERED_QUERIES = 4096
_VALUE = re.compile(r"=[^&;]*")


@dataclass(slots=True)
class Section:
    """Some of a site's addresses, counted."""

    pattern: str = ""
    saved: int = 0
    waiting: int = 0
    left_out: int = 0
    bytes: int = 0  # of its files in the folder
    is_rest: bool = False  # its pattern also matches other sections, or the whole site
    examples: tuple[str, ...] = ()  # of its addresses

    @property
    def addresses(self) -> int:
        return self.saved + self.waiting + self.left_out

    def add(self, other: "Section") -> None:
        self.saved += other.saved
        self.waiting += other.waiting
        self.left_out += other.left_out
        self.bytes += other.bytes
        if len(self.examples) < _EXAMPLES:
            self.examples = (self.examples + other.examples)[:_EXAMPLES]


_Key = tuple[str, str]  # an address without its query, and the shape of that
_Shaped = dict[_Key, Section]


class Tally:
    """Counts addresses, and then groups them."""

    def __init__(self) -> None:
        self._origins: dict[str, str] = {}  # by host
        self._usual_origin = "none yet"
        self._by_folder = defaultdict[str, Section](Section)
        self._with_queries = defaultdict[tuple[str, str], Section](Section)

    def counts_for(self, url: str) -> Section:
        """Return the counts to add an address to."""
        address, mark, query = url.partition("?")
        if not address.startswith(self._usual_origin):
            address = self._respelled(address)
        if mark:
            counts = self._with_queries[address, _shape(query)]
        else:
            counts = self._by_folder[address.rpartition("/")[0]]
        if len(counts.examples) < _EXAMPLES:
            counts.examples += (url,)
        return counts

    def _respelled(self, address: str) -> str:
        """Give an address the scheme and "www." that its host first came with, as a pattern covers all."""
        origin = self._origins.setdefault(urls.host(address).removeprefix("www."), urls.origin(address))
        if len(self._origins) == 1:
            self._usual_origin = f"{origin}/"
        return origin + urls.target(address)

    def sections(self) -> list[Section]:
        """Return the sections, the largest first. This uses the counts up."""
        whole = _total([*self._by_folder.values(), *self._with_queries.values()])
        fewest = max(_FEWEST_FOR_A_QUERY, whole.addresses * _SHARE_FOR_A_QUERY)

        # One program's pages of one shape, then one shape all over the site, then one program's other pages.
        found: list[Section] = []
        rest: _Shaped = self._with_queries
        rest = _take_groups(rest, lambda key: key, fewest, found)
        rest = _take_groups(rest, lambda key: (urls.origin(key[0]), key[1]), fewest, found)
        rest = _take_groups(rest, lambda key: (key[0], "*"), fewest, found)

        by_folder = self._by_folder
        for (address, _), counts in rest.items():
            by_folder[address.rpartition("/")[0]].add(counts)
        found += _folder_sections(by_folder, whole)

        for section in found:
            section.is_rest |= any(_holds(section, other) for other in found if other is not section)
        return sorted(found, key=lambda section: (-section.addresses, section.pattern))


def of_waiting(addresses: Iterable[str]) -> list[Section]:
    """Return the sections of some addresses that wait, as far as `skip` could take each alone."""
    tally = Tally()
    for url in addresses:
        tally.counts_for(url).waiting += 1
    return [section for section in tally.sections() if not section.is_rest]


def _shape(query: str) -> str:
    """Return a query with a * for each value, but for one that chooses the sort of page."""
    without_values = _VALUE.sub("=*", query)
    if _has_only_plain_values(without_values):  # as most have, which is much quicker to tell
        return without_values
    separator = ";" if ";" in query and "&" not in query else "&"
    return separator.join(map(shapes.masked, query.split(separator)))


@lru_cache(_REMEMBERED_QUERIES)
def _has_only_plain_values(without_values: str) -> bool:
    """Return whether each parameter would be masked, even if its value were a word."""
    return all(
        "=" in pair and shapes.masked(f"{pair[:-1]}word") == pair for pair in re.split("[&;]", without_values)
    )


def _total(counted: Iterable[Section]) -> Section:
    total = Section()
    for counts in counted:
        total.add(counts)
    return total


def _take_groups(
    shaped: _Shaped, group_of: Callable[[_Key], _Key], fewest: float, found: list[Section]
) -> _Shaped:
    """Add a section to `found` for each group that is large enough, and return what is left."""
    sizes: dict[_Key, int] = {}
    groups = list(map(group_of, shaped))
    for group, counts in zip(groups, shaped.values(), strict=True):
        sizes[group] = sizes.get(group, 0) + counts.addresses

    large: dict[_Key, list[_Key]] = {group: [] for group, size in sizes.items() if size >= fewest}
    if not large:
        return shaped

    rest = {}
    for group, key in zip(groups, shaped, strict=True):
        if group in large:
            large[group].append(key)
        else:
            rest[key] = shaped[key]

    for (_, shape), keys in large.items():
        first, _ = min(keys)
        last, _ = max(keys)
        place = first if first == last else urls.folder(commonprefix([first, last])) + "*"  # noqa: RUF071
        section = _total(shaped[key] for key in keys)
        section.pattern = f"{place}?{shape}"
        found.append(section)
    return rest


def _folder_sections(by_folder: dict[str, Section], whole: Section) -> list[Section]:
    """Go up from the deepest folders. Each becomes a section, or is added to the one that it lies in."""
    levels = defaultdict[int, dict[str, Section]](dict)  # 0 has the origins, and 1 the folders at their top
    for folder, counts in by_folder.items():
        levels[folder.count("/") - len("//")][folder] = counts

    found = []
    for level in range(max(levels, default=0), -1, -1):
        folders = levels[level]
        above = levels[level - 1]
        chosen = [folder for folder, counts in folders.items() if _is_a_section(counts, level, whole)]
        for folder in heapq.nlargest(
            _MOST_ON_A_LEVEL if level else len(chosen), chosen, key=partial(_size, folders)
        ):
            section = folders.pop(folder)
            section.pattern = f"{folder}/*"
            section.is_rest = level == 0
            found.append(section)

        for folder, counts in folders.items():
            parents = above.setdefault(folder.rpartition("/")[0], counts)
            if parents is not counts:
                parents.add(counts)
    return found


def _size(folders: dict[str, Section], folder: str) -> tuple[int, int]:
    return folders[folder].addresses, folders[folder].bytes


def _is_a_section(counts: Section, level: int, whole: Section) -> bool:
    if level == 0:
        return True
    is_heavy = counts.bytes > whole.bytes * _SHARE_FOR_A_FOLDER
    if level == 1:
        return is_heavy or counts.addresses >= _FEWEST_FOR_A_TOP_FOLDER
    if counts.addresses < _FEWEST_FOR_A_FOLDER:
        return False
    return is_heavy or counts.addresses >= whole.addresses * _SHARE_FOR_A_FOLDER


def _holds(section: Section, other: Section) -> bool:
    """Return whether a section's pattern matches another's addresses too. A wildcard stands for those."""
    return Matcher([section.pattern]).matches(other.pattern)
