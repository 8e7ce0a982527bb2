"""What a reference is for. That decides whether it is fetched, counted, and how its answer is read."""

from enum import StrEnum


class Kind(StrEnum):
    """The role of a reference. The values are stored in manifests: add members, and never change one."""

    LINK = "link"  # takes a click; the only kind that adds depth and counts as a page
    FRAME = "frame"  # a page inside a page
    OUTSIDE = "outside"  # a page on another host that the site links to; its own links are not followed
    ASSET = "asset"
    STYLE = "style"
    SCRIPT = "script"
    MODULE = "module"
    MANIFEST = "manifest"  # a web app's
    SPRITE = "sprite"  # an SVG <use> of another file, which browsers refuse on file://
    MASK = "mask"  # a CSS mask, which they refuse there too
    LOADED = "loaded"  # a browser was seen to request it
    GUESS = "guess"  # a file that a script or a data attribute seems to name

    ADDRESS = "address"  # never fetched; leads to the local file if there is one (a search form)
    LIVE = "live"  # never fetched and never local (a form that posts)
    FOLDER = "folder"  # a prefix in an import map
    CHUNK_PATTERN = "chunk-pattern"  # a bundler's address for any chunk, with {id} in it
    CHUNK_ID = "chunk-id"  # a chunk that a script loads; its "URL" is only the id
    LOGOUT = "logout"  # a link that would end the session
    MALFORMED = "malformed"  # no URL at all; kept as written, to be reported

    SITEMAP = "sitemap"
    PROBE = "probe"  # requested for a verdict, never crawled
    ROBOTS = "robots"
    MADE_UP = "made-up"  # an address that no site has, requested to learn what this one answers then
    REVISIT = "revisit"  # a page that is requested again, to learn what changes from one visit to the next
    ANONYMOUS = "anonymous"  # a page that is requested without the login, to learn what that changes


# For loops over every link: Python 3.11 is slow to look up a member of an enum.
LINK = Kind.LINK
ASSET = Kind.ASSET
SCRIPT = Kind.SCRIPT
MODULE = Kind.MODULE
GUESS = Kind.GUESS

ASSETS = frozenset(
    {Kind.ASSET, Kind.STYLE, Kind.SCRIPT, Kind.MODULE, Kind.MANIFEST, Kind.SPRITE, Kind.MASK, Kind.LOADED}
)
EMBEDDED = ASSETS | {Kind.FRAME}
PAGES = frozenset({Kind.LINK, Kind.FRAME})
NEVER_FETCHED = frozenset({Kind.ADDRESS, Kind.LIVE, Kind.FOLDER, Kind.CHUNK_PATTERN, Kind.CHUNK_ID})
CONTROLS = frozenset({Kind.MADE_UP, Kind.REVISIT, Kind.ANONYMOUS})  # requested only to judge other answers by
