"""Working out what a `remove` takes from a copy, and what it cannot reach. Nothing is changed here."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import media
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.patterns import Matcher
from sitecrawl.model.records import Outlink, Selection, end_of
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView

# Links whose ends are remembered. It bounds memory, and holds the menus that every page repeats.
_REMEMBERED_LINKS = 10_000
# Titles that are looked for in the other pages. Each costs a reading of every page's text.
_MOST_TITLES = 200
# Characters. A shorter title is found by chance.
_SHORTEST_TITLE = 4
# What stands between a page's own title and the site's name.
_BETWEEN_TITLES = re.compile(r"\s+(?:[-|–—·•»«:/]|::)\s+")
# Other pages that may use a file for it still to be named. One that more use belongs to the site's design.
_FEW_USERS = 5
# Bytes. A smaller body, such as a spacer, is the same in many places by chance.
_SMALLEST_OWN_BODY = 100
_DOCUMENTS = "sha256 != ''"


@dataclass
class Removal:
    """What `remove` takes from one site, or would."""

    site: str  # the name of its folder
    done: bool = False
    urls: list[str] = field(default_factory=list)  # the saved pages and files that match
    used_only_by_them: list[str] = field(default_factory=list)  # further files
    runs: list[int] = field(default_factory=list)
    versions: int = 0  # of all those addresses
    starts: list[str] = field(default_factory=list)  # of the parts that no refresh will repeat
    edited: list[Path] = field(default_factory=list)  # the user's own versions of those files
    # What it cannot reach.
    mentioned_in: list[str] = field(default_factory=list)  # documents that repeat a title, or link to one
    titles_searched: bool = True
    same_content: list[str] = field(
        default_factory=list
    )  # other addresses that have one of their very bodies
    shared_files: list[str] = field(default_factory=list)  # which they use, and a few other pages may too
    pages_below: list[str] = field(default_factory=list)  # in the folder that a single address names
    warc_files: list[str] = field(default_factory=list)  # that were written, or imported
    freed: int = 0  # bytes, once it is done


@dataclass
class Plan:
    """A removal, and the addresses that go with it."""

    removal: Removal
    matcher: Matcher
    same_pages: set[Url]  # addresses that do not match, but lead to what does
    unused: set[Url]  # that only the removed documents refer to
    own_files: set[Url] = field(default_factory=set)  # of those, the pictures and documents
    bodies: set[str] = field(default_factory=set)  # the hashes of what they and the pages alone have

    def takes(self, url: str) -> bool:
        return url in self.same_pages or url in self.unused or self.matcher.matches(url)


def plan(site: SavedSite, pattern: str) -> Plan:
    view = SiteView(site)
    matcher = Matcher([pattern])
    is_one_address = "*" not in pattern

    # The addresses that go.
    matching = set(filter(matcher.matches, site.manifest.addresses()))
    if is_one_address:  # whoever pastes one means the page that it shows
        matching |= _originals(view, {*matching, Url(pattern)})
    removed = matching | _leading_to(view, matching)
    same_pages = {url for url in removed if not matcher.matches(url)}

    # The files that go with them.
    references = _References(view)
    used = references.reached_from(removed) - removed
    unused = set(used)
    titles = _titles(site, removed)
    mentioned_in = references.spare_what_others_use(unused, removed, titles[:_MOST_TITLES])

    result = Plan(Removal(site.layout.name), matcher, same_pages, unused)
    result.own_files = {url for url in unused if _is_content(site, url)}
    _describe_what_goes(site, result, removed)
    _note_bodies(site, result, removed | result.own_files)

    # What is out of reach.
    removal = result.removal
    removal.mentioned_in = sorted(mentioned_in)
    removal.titles_searched = len(titles) <= _MOST_TITLES
    removal.warc_files = warc_files(site)
    rarely_used = {url for url in used - unused if references.users[url] <= _FEW_USERS}
    removal.shared_files = _shared_files(site, result, rarely_used)
    if is_one_address:
        removal.pages_below = _pages_below(site, result, pattern)
    return result


def _describe_what_goes(site: SavedSite, result: Plan, removed: set[Url]) -> None:
    removal = result.removal
    everything = removed | result.unused
    removal.urls = sorted(url for url in removed if _documents(site, url))
    removal.used_only_by_them = sorted(url for url in result.unused if _documents(site, url))
    removal.versions = sum(len(_documents(site, url)) for url in everything)
    removal.starts = [part.start for part in site.manifest.parts() if result.takes(part.start)]
    removal.edited = list(_set_aside(site, everything))


def _shared_files(site: SavedSite, result: Plan, rarely_used: set[Url]) -> list[str]:
    """Return the pictures and documents that stay, and yet may belong to the removed pages."""
    records = site.manifest.records(Selection.ANSWERED)
    first_linked = {record.url for record in records if result.takes(record.referrer or "")}
    candidates = rarely_used | first_linked
    return sorted(url for url in candidates if _is_content(site, url) and not result.takes(url))


def _pages_below(site: SavedSite, result: Plan, address: str) -> list[str]:
    """Return what stays in the folder that an address names."""
    folder = address.partition("?")[0].removesuffix("/")
    below = Matcher([f"{folder}/*"])
    return [url for url, _ in site.manifest.file_sizes() if below.matches(url) and not result.takes(url)]


def _is_content(site: SavedSite, url: Url) -> bool:
    """Return whether a URL is a picture, a document or the like, and no page or part of the design."""
    return any(
        not capture.is_page and not media.is_for_programs(capture.media_type)
        for capture in _documents(site, url)
    )


def _note_bodies(site: SavedSite, result: Plan, addresses: set[Url]) -> None:
    """Find the bodies that go, and the other addresses that keep one."""
    captures = (capture for url in addresses for capture in _documents(site, url))
    own = {capture.sha256 for capture in captures if capture.size >= _SMALLEST_OWN_BODY}
    result.bodies = set(own)
    same_content = set()
    for capture in site.manifest.captures(_DOCUMENTS):
        if capture.sha256 in own and not result.takes(capture.url):
            same_content.add(capture.url)
            result.bodies.discard(capture.sha256)
    result.removal.same_content = sorted(same_content)


def warc_files(site: SavedSite) -> list[str]:
    """Return the WARC files that a site's runs have written, and what they have imported."""
    found = []
    for run in site.manifest.runs():
        found.append(run.source)
        for part in site.manifest.parts(run.id):
            found.append((part.invocation or {}).get("arguments", {}).get("warc"))
    return list(dict.fromkeys(filter(None, found)))


def _documents(site: SavedSite, url: Url) -> list[Capture]:
    return [capture for capture in site.manifest.all_captures(url) if capture.sha256]


def _originals(view: SiteView, addresses: Iterable[Url]) -> set[Url]:
    """Return the addresses that these are only other names of. The target of a redirect is another page."""
    found = set()
    for url in addresses:
        own = view.answers(url)
        stripped = url if own else view.rules.strip(url)
        found.add(view.alias(stripped, own[0] if own else None) or stripped)
    return {url for url in found if view.site.manifest.has_address(url)}


def _leading_to(view: SiteView, removed: set[Url]) -> set[Url]:
    """Return the addresses that redirect to some documents or repeat them, and have no page of their own."""
    site = view.site
    bodies = {capture.sha256 for url in removed for capture in _documents(site, url)}
    sources = defaultdict[str, list[Url]](list)
    for url, target in site.manifest.forwardings():
        sources[target.partition("#")[0]].append(url)

    found: set[Url] = set()
    to_follow = list(removed)
    while to_follow:
        for url in sources.pop(to_follow.pop(), ()):
            if url not in found and all(capture.sha256 in bodies for capture in _documents(site, url)):
                found.add(url)
                to_follow.append(url)
    return found


class _References:
    """Follows the references of every stored version, of any run."""

    def __init__(self, view: SiteView) -> None:
        self._view = view
        self._site = view.site
        self._finder = OutlinkFinder(signed_in=False, own_anchors=False, guesses=True)
        self.users = Counter[Url]()  # of each file that the removed documents use, how many others do
        self._addresses_of = lru_cache(_REMEMBERED_LINKS)(self._find_addresses)

        # A script gives only a file's name, and the save has tried several folders for it.
        self._guessed_by_name = defaultdict[str, list[Url]](list)
        for capture in self._site.manifest.captures(f"kind = '{Kind.GUESS}'"):
            self._guessed_by_name[media.file_name(capture.url)].append(capture.url)

    def _of(self, capture: Capture) -> set[Url]:
        """Return each address that a version leads to, with those that these lead on to."""
        found: set[Url] = set()
        for link in self._links(capture):
            if link.kind is Kind.GUESS:
                found.update(self._guessed_by_name.get(link.written.partition("?")[0].rpartition("/")[2], ()))
            found.update(self._addresses_of(link.url))
        return found

    def _links(self, capture: Capture) -> list[Outlink]:
        if capture.links:
            return capture.outlinks()
        documents = [self._site.document(capture)]
        if capture.snapshot:
            documents.append(self._site.document(capture, snapshot=True))
        return [link for document in documents if document for link in self._finder.of_document(document)]

    def _find_addresses(self, url: Url) -> set[Url]:
        manifest = self._site.manifest
        stripped = self._view.rules.strip(url)
        chain = manifest.chain(url) or manifest.chain(stripped)
        found = {url, stripped, self._view.resolve(url).url, *(record.url for record in chain)}
        if chain:
            found.add(end_of(chain[-1], manifest.record).url)
        return found

    def reached_from(self, documents: set[Url]) -> set[Url]:
        """Return what some documents lead to, and what that leads to, short of any page of its own."""
        reached: set[Url] = set()
        to_read = list(documents)
        while to_read:
            for capture in _documents(self._site, to_read.pop()):
                new = {url for url in self._of(capture) - reached if not self._stands_alone(url)}
                reached |= new
                to_read += new
        return reached

    def _stands_alone(self, url: Url) -> bool:
        """Return whether an address is a page or a start, may turn out to be one, or leads to one."""
        record = self._site.manifest.record(url)
        if record and (record.pending or record.depth == 0 == record.nesting):
            return True
        captures = _documents(self._site, self._view.resolve(url).url)
        return any(capture.is_page and capture.kind != Kind.FRAME for capture in captures)

    def spare_what_others_use(self, unused: set[Url], removed: set[Url], titles: list[str]) -> set[Url]:
        """Take out of `unused` what a document that stays refers to.

        Return those documents that link to a removed address, or repeat one of the titles.
        """
        mentioning: set[Url] = set()
        if not removed:
            return mentioning

        candidates = set(unused)
        counted: set[tuple[Url, Url]] = set()
        for stored in self._site.manifest.captures(_DOCUMENTS):
            if stored.url in removed or stored.url in candidates:
                continue
            to_read = [stored]
            while to_read:
                capture = to_read.pop()
                addresses = self._of(capture)
                if not addresses.isdisjoint(removed) or self._has_a_title(capture, titles):
                    mentioning.add(capture.url)
                for url in addresses & candidates:
                    if self.users[url] <= _FEW_USERS and (url, capture.url) not in counted:
                        counted.add((url, capture.url))
                        self.users[url] += 1
                for url in addresses & unused:
                    unused.remove(url)
                    to_read += _documents(self._site, url)
        return mentioning

    def _has_a_title(self, capture: Capture, titles: list[str]) -> bool:
        is_text = (
            capture.media_type.startswith("text/") or capture.is_page or media.is_data(capture.media_type)
        )
        if not titles or not is_text or capture.is_large:
            return False
        text = charsets.to_text(self._site.read(capture) or b"", f"charset={capture.charset}")
        text = " ".join(html.unescape(text).split())
        return any(_mentions(text, title) for title in titles)


def _mentions(text: str, title: str) -> bool:
    """A title may be part of a longer word, but not of a longer number: "Object 70" is no "Object 7"."""
    if title not in text:
        return False
    return not title[-1].isdigit() or bool(re.search(rf"{re.escape(title)}(?!\d)", text))


def _titles(site: SavedSite, removed: set[Url]) -> list[str]:
    """Return the titles of some pages, less the parts that most of the site's other titles have too."""
    own = set()
    for url in removed:
        for capture in _documents(site, url):
            own.update(_BETWEEN_TITLES.split(capture.title or ""))

    others = 0
    shared = dict.fromkeys(own, 0)
    for title in site.manifest.titles(but=removed):
        others += 1
        for piece in own.intersection(_BETWEEN_TITLES.split(title)):
            shared[piece] += 1
    return sorted(piece for piece in own if len(piece) >= _SHORTEST_TITLE and shared[piece] <= others / 2)


def _set_aside(site: SavedSite, addresses: set[Url]) -> Iterator[Path]:
    """Yield the versions of some files that the user had edited, and that a save has set aside."""
    if not site.layout.edited.is_dir():
        return
    for url in addresses:
        path = site.manifest.path(url)
        if not path:
            continue
        first = site.layout.edited / path
        numbered = re.compile(rf"{re.escape(first.stem)}(~\d+)?{re.escape(first.suffix)}")
        if first.parent.is_dir():
            yield from (file for file in first.parent.iterdir() if numbered.fullmatch(file.name))
