"""From what a request met to a verdict. A link is broken only if a person with a browser would find it so."""

import re
from collections.abc import Container, Sequence
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.evidence.stand_ins import PageWords, is_named_not_found, says_not_found
from sitecrawl.model import urls
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.reasons import BAD_GATEWAY, SkipReason, status_text
from sitecrawl.model.records import State, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document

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
# Line numbers, a map's position, a time in a film, a page of a viewer, an app's route.
_FOR_A_SCRIPT = re.compile(
    r"L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?|lines?-[\d:,-]+|.*[=&].*|[\d.,/:-]*[/,][\d.,/:-]*|[\w-]+/.*"
)
_SIGN_IN = re.compile(
    r"(?:log|sign)[-_ ]?[io]n(?!g)|anmeld|connexion|iniciar|authenticat|\bsso\b|ログイン|登录", re.I
)
# This is for the address that was asked for, where /design-in-figma must not count.
_NAMED_SIGN_IN = re.compile(rf"(?:(?<![a-z])|(?<=user)|(?-i:(?=[A-Z])))(?:{_SIGN_IN.pattern})", re.IGNORECASE)
_PASSWORD_BOX = re.compile(r"<input\s[^<>]*?type=[\"']?password", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\W_]")
_NUMBER = re.compile(r"\d+")
INVALID = "it is not a valid address"
NOT_PUBLISHED = "it is the page's canonical address, where the page may not be published yet"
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
    scripted: bool = False
    forward: tuple[Url, str] | None = None  # where a forwarding page leads, and the fragment that it adds
    sign_in: bool = False  # it is a sign-in form
    not_found: PageWords | None = None  # its words, if it says "not found"
    named_not_found: bool = False  # it says so only in words of its own address


def evidence_of(page: Document) -> PageEvidence:
    onward = page.forward
    calls_itself = _SIGN_IN.search(f"{page.title} {urls.target(page.url).partition('?')[0]}")
    is_built = page.is_script_shell or "hashchange" in page.code
    is_suspect = says_not_found(page)
    return PageEvidence(
        page.anchors,
        doubt="scripts build it, so its anchors are unknown" if is_built else "",
        scripted=page.has_scripts,
        forward=(onward.url, onward.fragment) if onward and onward.url and urls.is_web(onward.url) else None,
        sign_in=bool(calls_itself and _PASSWORD_BOX.search(page.source.text)),
        not_found=PageWords.of(page) if is_suspect else None,
        named_not_found=is_suspect and is_named_not_found(page),
    )


def anchor(fragment: str) -> str | None:
    """Return the id that a "#fragment" asks for. None for the top, a text directive or a script's route."""
    name = fragment[1:].partition(":~:")[0]
    return None if name.lower() in ("", "top") or name[0] in "/!" else name


def judge_anchor(fragment: str, evidence: PageEvidence) -> tuple[str, str, str | None] | None:
    """Return the verdict, the reason and the fragment to use, unless the page has what is asked for."""
    name = anchor(fragment)
    if not name or evidence.anchors is None or _has(evidence.anchors, name):
        return None
    doubt = evidence.doubt or ("it wants a sign-in" if evidence.sign_in else "")
    if not doubt and evidence.scripted and _FOR_A_SCRIPT.fullmatch(unquote(name)):
        doubt = "only its script knows this fragment"
    if doubt:
        return UNVERIFIED, f"the page is there, but {doubt}", None
    near = [other for other in evidence.anchors if _is_respelling(other, unquote(name))]
    suggestion = "#" + near[0] if len(near) == 1 and _letters(near[0]) else None
    return MISSING_ANCHOR, f"the page has no id or name {unquote(name)!r}", suggestion


def _is_respelling(anchor: str, written: str) -> bool:
    """Return whether two names differ only in case and punctuation, and have the same numbers."""
    numbers = (_NUMBER.findall(written), _NUMBER.findall(written.replace(".", "")))  # generators drop dots
    return _letters(anchor) == _letters(written) and _NUMBER.findall(anchor) in numbers


def _letters(name: str) -> str:
    return _PUNCTUATION.sub("", name).casefold()


def judge(
    chain: Sequence[UrlRecord], fragment: str, evidence: PageEvidence, accept: Container[int] = ()
) -> Verdict:
    """Judge a link from its URL's record, and those that it redirects or forwards to."""
    end = chain[-1]
    added = next((record.fragment for record in reversed(chain[:-1]) if record.fragment), "")
    final = end.url + (added or fragment) if end.status else None
    if end.status and end.status in accept and end.state is not State.DONE:
        return Verdict(OK, end.status, final, f"{status_text(end.status)}, which is accepted")
    if evidence.doubt == CHALLENGE:
        return Verdict(UNVERIFIED, end.status, final, CHALLENGE)
    if end.state is not State.DONE:
        verdict, reason = _failure(end)
        if len(chain) > 1:
            reason += f", after a redirect to {end.url}"
        return Verdict(verdict, end.status, final, reason)
    # After a temporary redirect, the address before it is still the one to keep.
    lasting = list(takewhile(lambda record: record.status in PERMANENT, chain[:-1]))
    keep = chain[len(lasting)].url
    kept_fragment = next((record.fragment for record in reversed(lasting) if record.fragment), fragment)
    if evidence.sign_in and not _NAMED_SIGN_IN.search(urls.target(chain[0].url)):
        return Verdict(UNVERIFIED, end.status, final, "a sign-in form stands in front of it")
    if fault := None if added else judge_anchor(fragment, evidence):
        verdict, reason, better = fault
        if not all(record.redirect for record in chain[:-1]):
            verdict, reason = UNVERIFIED, f"a forwarding page leads on from it, and {reason}"
        return Verdict(verdict, end.status, final, reason, better and keep + better)
    if lasting:
        address = keep + kept_fragment
        is_sure = not any(_is_front_or_sign_in(record.url, chain[0].url) for record in chain[len(lasting) :])
        return Verdict(
            MOVED, end.status, address, f"moved for good to {address}", address if is_sure else None
        )
    return Verdict(OK, end.status, final, status_text(end.status or 200))


def _is_front_or_sign_in(url: str, asked: str) -> bool:
    """Return whether a redirect leads to a front page or a sign-in, and so not to what was asked for."""
    new, old = (urls.without_parameters(Url(one), urls.named_like(["utm_*", "ref"])) for one in (url, asked))
    is_sign_in = _SIGN_IN.search(f"{urls.hostname(new)}{urls.target(new)}") and not _NAMED_SIGN_IN.search(old)
    return bool(is_sign_in) or (_is_front(new) and not _is_front(old))


def _failure(end: UrlRecord) -> tuple[str, str]:
    if end.redirect:
        return BROKEN, "redirect loop"
    if end.state is State.SAME:
        return UNVERIFIED, f"it was not requested, as it repeats {end.original}"
    if not end.reason:
        return UNVERIFIED, "the run ended before it was checked"
    reason = end.detail or end.reason.label
    if end.status in _ASIDES:
        reason += f": {_ASIDES[end.status]}"
    is_dead = end.reason in _BROKEN or end.status == 500 or end.detail == BAD_GATEWAY
    if end.reason is SkipReason.CERTIFICATE and "issuer certificate" in end.detail:
        return UNVERIFIED, f"{reason}; a browser may know that issuer"
    return BROKEN if is_dead else UNVERIFIED, reason


def _has(anchors: frozenset[str], name: str) -> bool:
    # Code hosts prefix the ids in a README, and a script finds them without it.
    spellings = (name, unquote(name), f"user-content-{unquote(name)}")
    return not anchors.isdisjoint(spellings)


_FRONT = re.compile(
    r"/(?:[a-z]{2}(?:[-_][a-z]{2})?/?)?(?:(?:index|home|default)(?:\.\w+|/)?)?", re.IGNORECASE
)
_FEW_WORDS = 40


def _is_front(url: str) -> bool:
    return bool(_FRONT.fullmatch(urls.target(url)))


def suspected_soft_404(way: Sequence[UrlRecord], evidence: PageEvidence) -> Url | None:
    """Return the address to test its host with, if the page that a link ends at may be a stand-in."""
    first, end = way[0].url, way[-1].url
    if _is_front(first.partition("?")[0]) and (len(way) > 1 or "?" not in first):
        return None
    if evidence.not_found:
        return None if evidence.named_not_found and len(way) == 1 else first
    same_site = urls.host(end) in urls.twins(first)
    return first if len(way) > 1 and _is_front(end) and same_site else None


def judge_soft_404(
    verdict: Verdict,
    way: Sequence[UrlRecord],
    evidence: PageEvidence,
    control: Sequence[UrlRecord],
    shown: PageEvidence | None,
) -> Verdict:
    """Correct the verdict of a suspect page by comparing it with the answer to a made-up address."""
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
