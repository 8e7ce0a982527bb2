"""`skip`: telling a site's saves, the running one too, to request no more of some addresses."""

from dataclasses import dataclass
from pathlib import Path

from sitecrawl.arguments import Arguments
from sitecrawl.model import patterns, urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.formatting import format_count
from sitecrawl.model.patterns import Matcher
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.skips import Skip, SkipList
from sitecrawl.views.archive import history


@dataclass(frozen=True)
class Skipped:
    """What a `skip`, or its undoing, applies to."""

    site: str  # the name of its folder
    pattern: str
    undone: bool
    waiting: int  # addresses that match, and that the site's saves had not requested
    saved: int  # files that match, which stay in the copy
    starts: list[str]  # that match, and so are not refreshed
    longer: int = 0  # addresses that only begin like a pattern with no *

    def lines(self) -> list[str]:
        if self.undone:
            return [
                f"{self.site}: {self.pattern} is no longer skipped. The running save, or the next, gets it."
            ]

        waiting = format_count(self.waiting, "waiting address")
        lines = [f"{self.site}: {self.pattern} is skipped from now on. It matches {waiting}."]
        if self.saved:
            files = format_count(self.saved, "saved file")
            lines.append(f"It also matches {files}, which the copy keeps. To take those out, use remove.")
        if self.longer:
            longer = format_count(self.longer, "other address")
            lines.append(f"It does not match {longer} that begin like it. For those, end it with *")
        elif not self.saved and not self.waiting:
            lines.append("The copy has met no such address so far: check its spelling.")
        lines += (f"A refresh no longer repeats the save that starts at {start}" for start in self.starts)
        return lines


def site_for(folder: Path, typed: str) -> tuple[Layout, str]:
    """Return the site in a folder that a typed pattern is about, and the pattern in its one spelling."""
    candidates = []
    for site_layout in history.saved_sites(folder):
        with SavedSite(site_layout, live=True) as site:
            assert site.start
            pattern = read(typed, site.start)
            host = urls.host(pattern)
            names_any_host = pattern.startswith("*") or "*" in host
            if host in urls.twins(site.start) or names_any_host:
                candidates.append((True, site_layout, pattern))
            elif site.manifest.has_met_host(host):
                candidates.append((False, site_layout, pattern))

    if not candidates:
        advice = "Paste an address of a saved site, or a path that begins with /"
        raise UsageError(f"no site in {folder} has addresses on the host {host}. {advice}")

    # Another site's copy may have files of this host as its assets.
    candidates = [candidate for candidate in candidates if candidate[0]] or candidates
    if len(candidates) > 1:
        names = " ".join(str(site_layout.root) for _, site_layout, _ in candidates)
        raise UsageError(f"that could mean several sites, so name one in place of {folder}: {names}")

    _, site_layout, pattern = candidates[0]
    return site_layout, pattern


def read(typed: str, start: Url) -> str:
    """Read a pattern. An address from a newsletter has tracking parameters, which saved ones lack."""
    pattern = patterns.read(typed, start)
    if "*" in pattern:
        return pattern
    return urls.without_parameters(Url(pattern), urls.named_like(Arguments().drop_params))


def skip(folder: Path, typed: str, undo: bool) -> Skipped:
    site_layout, pattern = site_for(folder, typed)
    skips = SkipList(site_layout)
    present = skips.find(pattern)
    if undo and not present:
        listed = " ".join(entry.pattern for entry in skips.entries if entry.pattern) or "nothing else"
        raise UsageError(f"{pattern} is not among the skips of {site_layout.name}. It skips {listed}")

    if undo:
        skips.put(pattern, None)
    elif not present:
        skips.put(pattern, Skip(pattern))

    matcher = Matcher([pattern])
    wider = matcher if "*" in pattern else Matcher([pattern, f"{pattern}*"])
    with SavedSite(site_layout, live=True) as site:
        manifest = site.manifest
        saved = [url for url, _ in manifest.file_sizes() if wider.matches(url)]
        waiting = [
            url
            for url, is_waiting, reason in manifest.without_files()
            if (is_waiting or reason == SkipReason.SKIPPED.code) and wider.matches(url)
        ]
        starts = [str(part.start) for part in manifest.parts() if matcher.matches(part.start)]

    matching_saved = sum(map(matcher.matches, saved))
    matching_waiting = sum(map(matcher.matches, waiting))
    longer = len(saved) + len(waiting) - matching_saved - matching_waiting
    return Skipped(site_layout.name, pattern, undo, matching_waiting, matching_saved, starts, longer)
