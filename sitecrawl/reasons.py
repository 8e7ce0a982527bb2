"""Every reason for which a URL can be left out, and what follows from each."""

from enum import Enum
from http import HTTPStatus


class Sort(Enum):
    CHOICE = "choice"  # the user's arguments or the site's rules; the copy is as complete as was asked
    LIMIT = "limit"  # the crawl was cut short, so it says nothing about what lies beyond
    ANSWER = "answer"  # the site's own fault, such as a 404; another try would change nothing
    FAULT = "fault"  # could not be fetched; exit code 3


class Why(Enum):
    """Names are stored in manifests: add members, never rename one. `name=value` marks an argument."""

    OTHER_HOST = Sort.CHOICE, "on other hosts", "`hosts=HOST` makes a host part of the site"
    OTHER_HOST_ASSET = Sort.CHOICE, "assets on other hosts", "`assets=all` saves them"
    OUTSIDE_PATH = Sort.CHOICE, "outside the start's folder", "`scope=host` takes them in"
    NOT_INCLUDED = Sort.CHOICE, "not matched by include", ""
    EXCLUDED = Sort.CHOICE, "matched by exclude", ""
    FILTERED = Sort.CHOICE, "refused by the URL filter", ""
    DROPPED = Sort.CHOICE, "dropped by a pipeline", ""
    LOGOUT = Sort.CHOICE, "log-out links, not followed while signed in", ""
    ROBOTS = Sort.CHOICE, "forbidden by robots.txt", "on a site of your own, -s ROBOTSTXT_OBEY=0"
    NOT_WEB = Sort.CHOICE, "not http or https", ""
    PRIVATE = Sort.CHOICE, "on a private network", "-s SITECRAWL_ALLOW_PRIVATE=1 allows them"
    MAX_SIZE = Sort.CHOICE, "larger than max_size", "raise `max_size=SIZE`"

    MAX_PAGES = Sort.LIMIT, "past the page limit", "raise `max_pages=N`"
    MAX_DEPTH = Sort.LIMIT, "past the depth limit", "raise `max_depth=N`"
    NOT_YET = Sort.LIMIT, "not fetched yet", ""

    NOT_FOUND = Sort.ANSWER, "not found on the site", ""
    DENIED = Sort.ANSWER, "refused by the site", "`cookies=FILE` signs in"
    MALFORMED = Sort.ANSWER, "malformed links", ""
    TOO_LONG = Sort.ANSWER, "URLs too long to request", ""
    TRAP = Sort.ANSWER, "in a crawler trap", "-s SITECRAWL_DETECT_TRAPS=0 follows them"
    REDIRECT_LOOP = Sort.ANSWER, "in a redirect loop, a trap", ""
    BAD_SITEMAP = Sort.ANSWER, "unreadable sitemaps", ""

    SERVER_ERROR = Sort.FAULT, "server errors", ""
    BUSY = Sort.FAULT, "turned away by a busy server", "`delay=SECONDS` slows the crawl"
    TIMEOUT = Sort.FAULT, "timed out", "raise `timeout=SECONDS`"
    CUT_OFF = Sort.FAULT, "cut off or garbled", ""
    NO_CONNECTION = Sort.FAULT, "connection refused", ""
    NO_HOST = Sort.FAULT, "no such host", ""
    OFFLINE = Sort.FAULT, "out of reach of this machine's network", ""
    CERTIFICATE = Sort.FAULT, "bad certificate", "-s DOWNLOAD_VERIFY_CERTIFICATES=0 accepts it"
    ROBOTS_DOWN = Sort.FAULT, "behind a robots.txt that cannot be read", ""
    TOO_BIG = Sort.FAULT, "past a built-in size limit", ""
    NOT_RENDERED = Sort.FAULT, "failed in the browser", ""
    BUG = Sort.FAULT, "hit a bug in sitecrawl", ""

    def __init__(self, sort: Sort, label: str, remedy: str) -> None:
        self.sort, self.label, self.remedy = sort, label, remedy


class Refusal(Exception):
    """One URL is left out. With `whole_host`, every other URL of its origin would fare the same."""

    def __init__(
        self, why: Why, detail: str = "", status: int | None = None, *, whole_host: bool = False
    ) -> None:
        super().__init__(detail or why.label)
        self.why, self.detail, self.status, self.whole_host = why, detail, status, whole_host


def why_for_status(status: int) -> Why:
    """For an answer that is neither a success nor a redirect."""
    if status in (404, 410):
        return Why.NOT_FOUND
    if status in (429, 503):
        return Why.BUSY
    if status == 408:
        return Why.TIMEOUT
    return Why.SERVER_ERROR if 500 <= status < 600 else Why.DENIED


def status_words(status: int) -> str:
    """The standard's words for it, never the server's."""
    try:
        return f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        return f"status {status}"
