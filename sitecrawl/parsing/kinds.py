"""What a reference is for. That decides whether it is fetched, counted, and how its answer is read."""

from enum import StrEnum


class Kind(StrEnum):
    """Values are stored in manifests: add members, never change one."""

    LINK = "link"  # takes a click; the only kind that adds depth and counts as a page
    FRAME = "frame"  # a page inside a page
    ASSET = "asset"
    STYLE = "style"
    SCRIPT = "script"
    MODULE = "module"
    MANIFEST = "manifest"  # a web app's
    SPRITE = "sprite"  # an SVG <use> of another file, which browsers refuse on file://

    ADDRESS = "address"  # never fetched; leads to the local file if there is one (a search form)
    LIVE = "live"  # never fetched and never local (a form that posts)
    FOLDER = "folder"  # a prefix in an import map
    LOGOUT = "logout"  # a link that would end the session
    MALFORMED = "malformed"  # no URL at all; kept as written, to be reported

    SITEMAP = "sitemap"
    PROBE = "probe"  # requested for a verdict, never crawled
    ROBOTS = "robots"


ASSETS = frozenset({Kind.ASSET, Kind.STYLE, Kind.SCRIPT, Kind.MODULE, Kind.MANIFEST, Kind.SPRITE})
EMBEDDED = ASSETS | {Kind.FRAME}
PAGES = frozenset({Kind.LINK, Kind.FRAME})
NEVER_FETCHED = frozenset({Kind.ADDRESS, Kind.LIVE, Kind.FOLDER})
