"""Every reason for which a URL can be left out, and what follows from each."""

from enum import Enum
from http import HTTPStatus


class SkipCategory(Enum):
    """What a reason means for the completeness of a copy, and for the exit code."""

    CHOICE = "choice"  # the user's arguments or the site's rules; the copy is as complete as was asked
    LIMIT = "limit"  # the crawl was cut short, so it says nothing about what lies beyond
    ANSWER = "answer"  # the site's own fault, such as a 404; another try would change nothing
    UNSEEN = "unseen"  # the URL is saved, but more may lie behind it
    SILENT = "silent"  # nobody asked for it, so it is never reported
    FAULT = "fault"  # could not be fetched; exit code 3


# The names are stored in manifests: add members, and never rename one.
# Each needs a label of its own, since an Enum makes one member of two with equal values.
class SkipReason(Enum):
    """Why a URL was left out, and what would mend that, with each argument marked as `name=value`."""

    OTHER_HOST = SkipCategory.CHOICE, "on other hosts", "`hosts=HOST` makes a host part of the site"
    OTHER_HOST_ASSET = SkipCategory.CHOICE, "assets on other hosts", "`assets=all` saves them"
    TRACKER = SkipCategory.CHOICE, "from analytics and advertising services", ""
    OUTSIDE_PATH = SkipCategory.CHOICE, "outside the chosen folder or page", "`scope=host` takes them in"
    NOT_INCLUDED = SkipCategory.CHOICE, "not matched by include", ""
    EXCLUDED = SkipCategory.CHOICE, "matched by exclude", ""
    SKIPPED = SkipCategory.CHOICE, "that you have skipped", ""
    REMOVED = SkipCategory.CHOICE, "that you have removed", ""
    OTHER_KIND = SkipCategory.CHOICE, "of kinds that you have left out", ""
    FILTERED = SkipCategory.CHOICE, "refused by the URL filter", ""
    DROPPED = SkipCategory.CHOICE, "dropped by a pipeline", ""
    LOGOUT = SkipCategory.CHOICE, "log-out links, not followed while signed in", ""
    ACTION = (
        SkipCategory.CHOICE,
        "links that act and account pages, not followed while signed in",
        "`urls=FILE` admits single ones",
    )
    MAY_HAVE_ACTED = SkipCategory.CHOICE, "requested while signed in, and answered as an action does", ""
    JUNK = SkipCategory.CHOICE, "junk addresses", "`junk=keep` fetches them"
    ROBOTS = SkipCategory.CHOICE, "forbidden by robots.txt", "on a site of your own, -s ROBOTSTXT_OBEY=0"
    NOT_WEB = SkipCategory.CHOICE, "not http or https", ""
    PRIVATE = SkipCategory.CHOICE, "on a private network", "-s SITECRAWL_ALLOW_PRIVATE=1 allows them"
    MAX_SIZE = SkipCategory.CHOICE, "larger than max_size", "raise `max_size=SIZE`"

    MAX_PAGES = SkipCategory.LIMIT, "past the page limit", "raise `max_pages=N`"
    MAX_DEPTH = SkipCategory.LIMIT, "past the depth limit", "raise `max_depth=N`"
    NOT_YET = SkipCategory.LIMIT, "not fetched yet", ""

    NOT_FOUND = SkipCategory.ANSWER, "not found on the site", ""
    # These name DENIED, and do not go by its category: crawling/robots.py, reports/standing.py,
    # reports/tables.py and views/serving/serve_pages.py.
    DENIED = SkipCategory.ANSWER, "refused by the site", "`cookies=FILE` signs in"
    SIGN_IN = SkipCategory.ANSWER, "behind a login", "`cookies=FILE` signs in"
    NOT_IMPORTED = SkipCategory.ANSWER, "not in what was imported", ""
    MALFORMED = SkipCategory.ANSWER, "malformed links", ""
    TOO_LONG = SkipCategory.ANSWER, "URLs too long to request", ""
    TRAP = (
        SkipCategory.ANSWER,
        "in a trap of endless pages, never asked for",
        "-s SITECRAWL_DETECT_TRAPS=0 follows them",
    )
    COMBINATIONS = (
        SkipCategory.ANSWER,
        "with yet more filters, never asked for",
        "`junk=keep` fetches them",
    )
    REDIRECT_LOOP = SkipCategory.ANSWER, "in a loop of redirects, a trap", ""
    BAD_SITEMAP = SkipCategory.ANSWER, "unreadable sitemaps", ""

    BEHIND_FORM = (
        SkipCategory.UNSEEN,
        "pages with a form or a menu that was not tried",
        "`urls=FILE` adds what only that leads to",
    )
    NUMBER_GAPS = (
        SkipCategory.UNSEEN,
        "numbered series with gaps that were not tried",
        "`urls=FILE` adds them",
    )
    FILM_PARTS = SkipCategory.UNSEEN, "films whose parts could not be listed", ""
    UNGUESSED = (
        SkipCategory.UNSEEN,
        "scripts that name more files than are guessed at",
        "`complete=1` gets them",
    )
    NOT_PRESSED = (
        SkipCategory.UNSEEN,
        "pages with controls that were not pressed",
        "`click=SELECTOR` presses some",
    )
    SCROLL_LIMIT = SkipCategory.UNSEEN, "pages that went on growing", ""
    LIVE_CHANNEL = SkipCategory.UNSEEN, "pages with a live feed, or data that only their server can give", ""
    TILES = (
        SkipCategory.UNSEEN,
        "pages with a map, a tour or the like that loads tiles",
        "use it under `serve=DIR` and save again, which fills in what you looked at",
    )
    LOST_VERSION = SkipCategory.UNSEEN, "files whose stored version was damaged", "only a backup has that"

    SERVER_ERROR = SkipCategory.FAULT, "server errors", ""
    BUSY = SkipCategory.FAULT, "turned away by a busy server", "`delay=SECONDS` slows the crawl"
    TIMEOUT = SkipCategory.FAULT, "timed out", "raise `timeout=SECONDS`"
    TOO_SLOW = SkipCategory.FAULT, "came too slowly to end", "raise `timeout=SECONDS`"
    NO_CONTENT = SkipCategory.FAULT, "answered without their content", ""
    CHALLENGE = SkipCategory.FAULT, "behind a bot challenge", "ask the site's owner to let the crawl in"
    NOT_WRITTEN = SkipCategory.FAULT, "could not be put in the folder", ""
    UNREADABLE = SkipCategory.FAULT, "files in the folder that cannot be read", ""
    CUT_OFF = SkipCategory.FAULT, "cut off or garbled", ""
    NO_CONNECTION = SkipCategory.FAULT, "connection refused", ""
    NO_HOST = SkipCategory.FAULT, "no such host", ""
    OFFLINE = SkipCategory.FAULT, "out of reach of this machine's network", ""
    CERTIFICATE = SkipCategory.FAULT, "bad certificate", "-s DOWNLOAD_VERIFY_CERTIFICATES=0 accepts it"
    ROBOTS_DOWN = SkipCategory.FAULT, "behind a robots.txt that cannot be read", ""
    TOO_BIG = SkipCategory.FAULT, "past a built-in size limit", ""
    NOT_RENDERED = SkipCategory.FAULT, "failed in the browser", ""
    BUG = SkipCategory.FAULT, "hit a bug in sitecrawl", ""

    MISSED = SkipCategory.SILENT, "guessed, and not there", ""

    def __init__(self, category: SkipCategory, label: str, remedy: str) -> None:
        self.category = category
        self.label = label
        self.remedy = remedy
        self.code = self.name.lower()  # as manifests, items and outcomes spell it
        self.with_remedy = f"{label} ({remedy})" if remedy else label


BAD_GATEWAY = "the proxy could not reach the host (502 Bad Gateway)"  # a detail that makes a link broken
BY_CODE = {reason.code: reason for reason in SkipReason}
# With one of these, an address was not requested for what is known of its like.
UNASKED = frozenset({SkipReason.JUNK, SkipReason.TRAP, SkipReason.COMBINATIONS})
# With one of these, the user has narrowed the crawl, so it may not have seen every page that the copy has.
NARROWING = {
    SkipReason.OUTSIDE_PATH,
    SkipReason.NOT_INCLUDED,
    SkipReason.EXCLUDED,
    SkipReason.FILTERED,
    SkipReason.SKIPPED,
    SkipReason.REMOVED,
    SkipReason.OTHER_KIND,
}
# With one of these, an address lies outside one part of a site, and may lie in another.
BEYOND_A_PART = NARROWING | {SkipReason.MAX_PAGES, SkipReason.MAX_DEPTH}
# With one of these, a site's list of skips bars the address.
ON_THE_SKIP_LIST = frozenset({SkipReason.SKIPPED, SkipReason.REMOVED})


class UrlSkipped(Exception):
    """One URL is left out. With `whole_host`, every other URL of its origin would fare the same."""

    def __init__(
        self, reason: SkipReason, detail: str = "", status: int | None = None, *, whole_host: bool = False
    ) -> None:
        super().__init__(detail or reason.label)
        self.reason = reason
        self.detail = detail
        self.status = status
        self.whole_host = whole_host


def reason_for_status(status: int) -> SkipReason:
    """Return the reason for a response that is neither a success nor a redirect.

    A status that has no reason of its own and is no 5xx is `DENIED`. crawling/robots.py relies on that: with
    any reason but `DENIED` or `NOT_FOUND`, a robots.txt counts as unreadable, which forbids crawling.
    """
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return SkipReason.NOT_FOUND
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return SkipReason.BUSY
    if status == HTTPStatus.REQUEST_TIMEOUT:
        return SkipReason.TIMEOUT
    return SkipReason.SERVER_ERROR if 500 <= status < 600 else SkipReason.DENIED


def status_text(status: int) -> str:
    """Return a status with the standard's words for it, never the server's."""
    try:
        return f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        return f"status {status}"
