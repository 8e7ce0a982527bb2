"""From what a request met to a verdict. A link is broken only if a person with a browser would find it so."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.net.exchange import PERMANENT
from sitecrawl.reasons import Why, status_words
from sitecrawl.walk.entry import Entry, State

OK, MOVED, MISSING_ANCHOR, BROKEN, UNVERIFIED = "ok", "moved", "missing-anchor", "broken", "unverified"
WORST_FIRST = (BROKEN, MISSING_ANCHOR, UNVERIFIED, MOVED, OK)
FAILING = (BROKEN, MISSING_ANCHOR)

_BROKEN = {Why.NOT_FOUND, Why.NO_HOST, Why.NO_CONNECTION, Why.CERTIFICATE, Why.REDIRECT_LOOP, Why.MALFORMED}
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
    verdict: str
    status: int | None
    final_url: str | None
    reason: str


class Sight(NamedTuple):
    """What an answer showed, beyond its status."""

    anchors: frozenset[str] | None = None  # of an HTML page that was read
    unread: bool = False  # an HTML page that was not
    doubt: str = ""  # why the anchors may not be all that a browser has


def is_challenge(headers: dict[str, str], title: str | None) -> bool:
    marked = headers.get("cf-mitigated") == "challenge" or "x-amzn-waf-action" in headers
    return marked or bool(title and len(title) < 60 and _CHALLENGE_TITLE.search(title))


def anchor(fragment: str) -> str | None:
    """The id that a "#fragment" asks for. None for the top, a text directive or a script's route."""
    name = fragment[1:].partition(":~:")[0]
    return None if name.lower() in ("", "top") or name[0] in "/!" else name


def judge(chain: Sequence[Entry], fragment: str, sight: Sight) -> Verdict:
    """`chain` is the link's entry and those that it redirects to."""
    end = chain[-1]
    added = next((entry.fragment for entry in reversed(chain[:-1]) if entry.fragment), "")
    final = end.url + (added or fragment) if end.status else None
    if sight.doubt == CHALLENGE:
        return Verdict(UNVERIFIED, end.status, final, CHALLENGE)
    if end.state is not State.DONE:
        verdict, reason = _failure(end)
        return Verdict(
            verdict, end.status, final, reason + (f", after a redirect to {end.url}" * (len(chain) > 1))
        )
    name = None if added else anchor(fragment)
    if name and sight.anchors is not None and not _has(sight.anchors, name):
        if sight.doubt:
            return Verdict(UNVERIFIED, end.status, final, f"the page is there, but {sight.doubt}")
        return Verdict(MISSING_ANCHOR, end.status, final, f"the page has no id or name {unquote(name)!r}")
    # After a temporary redirect, the address as written is still the one to keep.
    if len(chain) > 1 and chain[0].status in PERMANENT:
        return Verdict(MOVED, end.status, final, f"moved for good to {final}")
    return Verdict(OK, end.status, final, status_words(end.status or 200))


def _failure(end: Entry) -> tuple[str, str]:
    if end.redirect:
        return BROKEN, "redirect loop"
    if not end.why:
        return UNVERIFIED, "the run ended before it was checked"
    reason = end.detail or end.why.label
    if end.status in _ASIDES:
        reason += f": {_ASIDES[end.status]}"
    return BROKEN if end.why in _BROKEN or end.status == 500 else UNVERIFIED, reason


def _has(anchors: frozenset[str], name: str) -> bool:
    # Code hosts prefix the ids in a README, and a script finds them without it.
    spellings = (name, unquote(name), f"user-content-{unquote(name)}")
    return not anchors.isdisjoint(spellings)
