"""From what a request met to a verdict. A link is broken only if a person with a browser would find it so."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.crawling.records import State, UrlRecord
from sitecrawl.crawling.skips import SkipReason, status_text
from sitecrawl.download.messages import PERMANENT

OK, MOVED, MISSING_ANCHOR, BROKEN, UNVERIFIED = "ok", "moved", "missing-anchor", "broken", "unverified"
WORST_FIRST = (BROKEN, MISSING_ANCHOR, UNVERIFIED, MOVED, OK)
FAILING = (BROKEN, MISSING_ANCHOR)

_BROKEN = {
    SkipReason.NOT_FOUND,
    SkipReason.NO_HOST,
    SkipReason.NO_CONNECTION,
    SkipReason.CERTIFICATE,
    SkipReason.REDIRECT_LOOP,
    SkipReason.MALFORMED,
}
_ASIDES = {
    401: "it wants a log-in",
    403: "it may only be refusing robots",
    429: "it limits how fast robots may ask",
    503: "it is busy, or refusing robots",
    999: "it refuses robots",
}
_CHALLENGE_TITLE = re.compile(
    r"just a moment|attention required|ddos-guard|client challenge|making sure you.re not a bot"
    r"|pardon our interruption|are you a (robot|human)|security checkpoint|checking your browser",
    re.IGNORECASE,
)
CHALLENGE = "a bot challenge stands in front of it"


class Verdict(NamedTuple):
    """The fields that a check adds to a row."""

    verdict: str
    status: int | None
    final_url: str | None
    reason: str
    suggestion: str | None = None  # the address to use, if that is sure


class PageEvidence(NamedTuple):
    """What an answer showed, beyond its status."""

    anchors: frozenset[str] | None = None  # of an HTML page that was read
    unread: bool = False  # an HTML page that was not
    doubt: str = ""  # why the anchors may not be all that a browser has


def is_challenge(headers: dict[str, str], title: str | None) -> bool:
    marked = headers.get("cf-mitigated") == "challenge" or "x-amzn-waf-action" in headers
    return marked or bool(title and len(title) < 60 and _CHALLENGE_TITLE.search(title))


def anchor(fragment: str) -> str | None:
    """Return the id that a "#fragment" asks for. None for the top, a text directive or a script's route."""
    name = fragment[1:].partition(":~:")[0]
    return None if name.lower() in ("", "top") or name[0] in "/!" else name


def judge(chain: Sequence[UrlRecord], fragment: str, evidence: PageEvidence) -> Verdict:
    """Judge a link from its URL's record and those that it redirects to."""
    end = chain[-1]
    added = next((record.fragment for record in reversed(chain[:-1]) if record.fragment), "")
    final = end.url + (added or fragment) if end.status else None
    if evidence.doubt == CHALLENGE:
        return Verdict(UNVERIFIED, end.status, final, CHALLENGE)
    if end.state is not State.DONE:
        verdict, reason = _failure(end)
        return Verdict(
            verdict, end.status, final, reason + (f", after a redirect to {end.url}" * (len(chain) > 1))
        )
    name = None if added else anchor(fragment)
    if name and evidence.anchors is not None and not _has(evidence.anchors, name):
        if evidence.doubt:
            return Verdict(UNVERIFIED, end.status, final, f"the page is there, but {evidence.doubt}")
        return Verdict(MISSING_ANCHOR, end.status, final, f"the page has no id or name {unquote(name)!r}")
    # After a temporary redirect, the address as written is still the one to keep.
    if len(chain) > 1 and chain[0].status in PERMANENT:
        return Verdict(MOVED, end.status, final, f"moved for good to {final}")
    return Verdict(OK, end.status, final, status_text(end.status or 200))


def _failure(end: UrlRecord) -> tuple[str, str]:
    if end.redirect:
        return BROKEN, "redirect loop"
    if not end.reason:
        return UNVERIFIED, "the run ended before it was checked"
    reason = end.detail or end.reason.label
    if end.status in _ASIDES:
        reason += f": {_ASIDES[end.status]}"
    return BROKEN if end.reason in _BROKEN or end.status == 500 else UNVERIFIED, reason


def _has(anchors: frozenset[str], name: str) -> bool:
    # Code hosts prefix the ids in a README, and a script finds them without it.
    spellings = (name, unquote(name), f"user-content-{unquote(name)}")
    return not anchors.isdisjoint(spellings)
