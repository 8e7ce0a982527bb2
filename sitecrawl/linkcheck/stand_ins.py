"""Pages that answer 200 in place of one that is gone. A made-up address on the same host is the control."""

import re
from collections.abc import Sequence

from sitecrawl.linkcheck.verdicts import BROKEN, UNVERIFIED, PageEvidence, Verdict
from sitecrawl.model import urls
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url

_FRONT = re.compile(
    r"/(?:[a-z]{2}(?:[-_][a-z]{2})?/?)?(?:(?:index|home|default)(?:\.\w+|/)?)?", re.IGNORECASE
)
_FEW_WORDS = 40


def _is_front(url: str) -> bool:
    return bool(_FRONT.fullmatch(urls.target(url)))


def suspect(way: Sequence[UrlRecord], evidence: PageEvidence) -> Url | None:
    """Return the address to test its host with, if the page that a link ends at may be a stand-in."""
    first, end = way[0].url, way[-1].url
    if _is_front(first.partition("?")[0]) and (len(way) > 1 or "?" not in first):
        return None
    if evidence.not_found:
        return first if len(way) > 1 else end
    same_site = urls.host(end) in urls.twins(first)
    return first if len(way) > 1 and _is_front(end) and same_site else None


def judge(
    verdict: Verdict,
    way: Sequence[UrlRecord],
    evidence: PageEvidence,
    control: Sequence[UrlRecord],
    shown: PageEvidence | None,
) -> Verdict:
    """Correct the verdict of a suspect page by what the control got."""
    answered = bool(control and control[-1].status)
    succeeded = answered and control[-1].state is State.DONE
    if evidence.not_found:
        if succeeded and shown and shown.not_found and evidence.not_found.repeats(shown.not_found):
            found = BROKEN, 'it says "not found" with status 200, as the host does for a made-up address'
        elif len(evidence.not_found.text) < _FEW_WORDS or not answered:
            found = UNVERIFIED, 'it answers 200, but seems to say "not found"'
        else:
            return verdict
    elif succeeded and control[-1] is way[-1]:
        found = BROKEN, "it redirects to the front page, as a made-up address does"
    elif not answered:
        found = UNVERIFIED, "it redirects to the front page"
    else:
        return verdict
    return verdict._replace(verdict=found[0], reason=found[1], suggestion=None)
