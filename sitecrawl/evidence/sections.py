"""A site's addresses in the groups that a person would make: by folder, or by the shape of a query.

Each address is in one section. A section's pattern, as `skip` takes it, matches all of its addresses, and
those of any section inside it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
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
# Folders at the top that become sections, so that the list stays short enough to read.
_MOST_TOP_FOLDERS = 30
# Levels of folders that are told apart. It bounds the work for a site whose paths grow without end.
_DEEPEST = 6
# Queries whose shapes are remembered.
_REMEMBERED_QUERIES = 4096
_NO_DIGITS = str.maketrans("123456789", "000000000")


@dataclass(slots=True)
class Section:
    """Some of a site's addresses, counted."""

    pattern: str = ""
    saved: int = 0
    waiting: int = 0
    left_out: int = 0
    bytes: int = 0  # of its files in the folder
    is_rest: bool = False  # its pattern also matches other sections, or the whole site

    @property
    def addresses(self) -> int:
        return self.saved + self.waiting + self.left_out

    def add(self, other: "Section") -> None:
        self.saved += other.saved
        self.waiting += other.waiting
        self.left_out += other.left_out
        self.bytes += other.bytes


_Shaped = dict[tuple[str, str], Section]  # by the address without its query, and the shape of that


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
            return self._with_queries[address, _shape(query)]
        return self._by_folder[address.rpartition("/")[0]]

    def _respelled(self, address: str) -> str:
        """Give an address the scheme and "www." that its host first came with, as a pattern covers all."""
        origin = self._origins.setdefault(urls.host(address).removeprefix("www."), urls.origin(address))
        if len(self._origins) == 1:
            self._usual_origin = f"{origin}/"
        return origin + urls.target(address)

    def sections(self) -> list[Section]:
        """Return the sections, the largest first."""
        whole = _total([*self._by_folder.values(), *self._with_queries.values()])
        fewest = max(_FEWEST_FOR_A_QUERY, whole.addresses * _SHARE_FOR_A_QUERY)

        # One program's pages of one shape, then one shape all over the site, then one program's other pages.
        found: list[Section] = []
        rest: _Shaped = self._with_queries
        rest = _take_groups(rest, lambda address, shape: (address, shape), fewest, found)
        rest = _take_groups(rest, lambda address, shape: (urls.origin(address), shape), fewest, found)
        rest = _take_groups(rest, lambda address, shape: (address, "*"), fewest, found)

        by_folder = defaultdict[str, Section](Section)
        for folder, counts in self._by_folder.items():
            by_folder[_shortened(folder)].add(counts)
        for (address, _), counts in rest.items():
            by_folder[_shortened(address.rpartition("/")[0])].add(counts)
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
    return _masked(query.translate(_NO_DIGITS)) if _has_digits_only_in_values(query) else _masked(query)


def _has_digits_only_in_values(query: str) -> bool:
    """Most queries are one name with a number, and so share an entry in the cache."""
    name, equals, value = query.partition("=")
    return bool(equals) and name.isalpha() and value.isdigit()


@lru_cache(_REMEMBERED_QUERIES)
def _masked(query: str) -> str:
    separator = ";" if ";" in query and "&" not in query else "&"
    return separator.join(map(shapes.masked, query.split(separator)))


def _total(counted: Iterable[Section]) -> Section:
    total = Section()
    for counts in counted:
        total.add(counts)
    return total


def _take_groups(
    shaped: _Shaped, key_of: Callable[[str, str], tuple[str, str]], fewest: float, found: list[Section]
) -> _Shaped:
    """Add a section to `found` for each group that is large enough, and return what is left."""
    groups = defaultdict[tuple[str, str], list[tuple[str, str]]](list)
    for key in shaped:
        groups[key_of(*key)].append(key)

    rest = {}
    for (_, shape), keys in groups.items():
        if sum(shaped[key].addresses for key in keys) < fewest:
            rest.update({key: shaped[key] for key in keys})
            continue

        addresses = list({address for address, _ in keys})
        place = addresses[0] if len(addresses) == 1 else urls.folder(commonprefix(addresses)) + "*"  # noqa: RUF071
        section = _total(shaped[key] for key in keys)
        section.pattern = f"{place}?{shape}"
        found.append(section)
    return rest


def _level(folder: str) -> int:
    """Return 0 for an origin, 1 for a folder at its top, and so on."""
    return folder.count("/") - len("//")


def _shortened(folder: str) -> str:
    return folder if _level(folder) <= _DEEPEST else folder.rsplit("/", _level(folder) - _DEEPEST)[0]


def _folder_sections(by_folder: defaultdict[str, Section], whole: Section) -> list[Section]:
    """Go up from the deepest folders. Each becomes a section, or is added to the one that it lies in."""
    levels = defaultdict[int, list[str]](list)
    for folder in by_folder:
        levels[_level(folder)].append(folder)

    found = []
    for level in range(_DEEPEST, -1, -1):
        folders = sorted(levels[level], key=lambda folder: -by_folder[folder].addresses)
        for rank, folder in enumerate(folders):
            counts = by_folder[folder]
            if _is_a_section(counts, level, rank, whole):
                counts.pattern = f"{folder}/*"
                counts.is_rest = level == 0
                found.append(counts)
                continue

            parent = folder.rpartition("/")[0]
            if parent not in by_folder:
                levels[level - 1].append(parent)
            by_folder[parent].add(counts)
    return found


def _is_a_section(counts: Section, level: int, rank: int, whole: Section) -> bool:
    """`rank` is the number of larger folders on the same level."""
    if level == 0:
        return True
    is_heavy = counts.bytes > whole.bytes * _SHARE_FOR_A_FOLDER
    if level == 1:
        is_large = counts.addresses >= _FEWEST_FOR_A_TOP_FOLDER and rank < _MOST_TOP_FOLDERS
        return is_large or is_heavy
    if counts.addresses < _FEWEST_FOR_A_FOLDER:
        return False
    return is_heavy or counts.addresses >= whole.addresses * _SHARE_FOR_A_FOLDER


def _holds(section: Section, other: Section) -> bool:
    """Return whether a section's pattern matches another's addresses too. A wildcard stands for those."""
    return Matcher([section.pattern]).matches(other.pattern)
