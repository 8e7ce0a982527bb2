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

OK = "ok"
MOVED = "moved"
MISSING_ANCHOR = "missing-anchor"
BROKEN = "broken"
UNVERIFIED = "unverified"

WORST_FIRST = (BROKEN, MISSING_ANCHOR, UNVERIFIED, MOVED, OK)
FAILING = (BROKEN, MISSING_ANCHOR)

# A failure for any other reason is unverified, but for the exceptions in `_failure`.
_BREAKING_REASONS = {
    SkipReason.NOT_FOUND,
    SkipReason.NO_HOST,
    SkipReason.NO_CONNECTION,
    SkipReason.CERTIFICATE,
    SkipReason.REDIRECT_LOOP,
    SkipReason.MALFORMED,
}
# Words that are added to the reason of a status. They do not change its verdict.
_STATUS_NOTES = {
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
# Such as /, /en/ and /index.html.
_FRONT_PAGE = re.compile(
    r"/(?:[a-z]{2}(?:[-_][a-z]{2})?/?)?(?:(?:index|home|default)(?:\.\w+|/)?)?", re.IGNORECASE
)

# A page with fewer words than this that says "not found" is doubted, whatever a made-up address gets.
_FEW_WORDS = 40

# Reasons that other modules give or look for.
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
    forward = None
    onward = page.forward
    if onward and onward.url and urls.is_web(onward.url):
        forward = (onward.url, onward.fragment)

    path = urls.target(page.url).partition("?")[0]
    is_sign_in = _SIGN_IN.search(f"{page.title} {path}") and _PASSWORD_BOX.search(page.source.text)
    is_built_by_scripts = page.is_script_shell or "hashchange" in page.code
    is_suspect = says_not_found(page)

    return PageEvidence(
        page.anchors,
        doubt="scripts build it, so its anchors are unknown" if is_built_by_scripts else "",
        scripted=page.has_scripts,
        forward=forward,
        sign_in=bool(is_sign_in),
        not_found=PageWords.of(page) if is_suspect else None,
        named_not_found=is_suspect and is_named_not_found(page),
    )


# Anchors.


def anchor(fragment: str) -> str | None:
    """Return the id that a "#fragment" asks for. None for the top, a text directive or a script's route."""
    name = fragment[1:].partition(":~:")[0]
    if name.lower() in ("", "top") or name.startswith(("/", "!")):
        return None
    return name


def judge_anchor(fragment: str, evidence: PageEvidence) -> tuple[str, str, str | None] | None:
    """Return the verdict, the reason and the fragment to use, unless the page has what is asked for."""
    name = anchor(fragment)
    if not name or evidence.anchors is None or _has_anchor(evidence.anchors, name):
        return None

    name = unquote(name)
    if doubt := _doubt_about_anchor(name, evidence):
        return UNVERIFIED, f"the page is there, but {doubt}", None

    respellings = [other for other in evidence.anchors if _is_respelling(other, name)]
    suggestion = None
    if len(respellings) == 1 and _letters(respellings[0]):
        suggestion = "#" + respellings[0]
    return MISSING_ANCHOR, f"the page has no id or name {name!r}", suggestion


def _has_anchor(anchors: frozenset[str], name: str) -> bool:
    # Code hosts prefix the ids in a README, and a script finds them without it.
    spellings = (name, unquote(name), f"user-content-{unquote(name)}")
    return not anchors.isdisjoint(spellings)


def _doubt_about_anchor(name: str, evidence: PageEvidence) -> str | None:
    """Say why a browser may find an anchor that the page's source lacks."""
    if evidence.doubt:
        return evidence.doubt
    if evidence.sign_in:
        return "it wants a sign-in"
    if evidence.scripted and _FOR_A_SCRIPT.fullmatch(name):
        return "only its script knows this fragment"
    return None


def _is_respelling(existing: str, written: str) -> bool:
    """Return whether two names differ only in case and punctuation, and have the same numbers."""
    if _letters(existing) != _letters(written):
        return False
    without_dots = written.replace(".", "")  # generators drop them
    return _NUMBER.findall(existing) in (_NUMBER.findall(written), _NUMBER.findall(without_dots))


def _letters(name: str) -> str:
    return _PUNCTUATION.sub("", name).casefold()


# Whole links.


def judge(
    chain: Sequence[UrlRecord], fragment: str, evidence: PageEvidence, accept: Container[int] = ()
) -> Verdict:
    """Judge a link from its URL's record, and those that it redirects or forwards to."""
    *hops, end = chain
    added_fragment = _last_fragment(hops)
    final_url = end.url + (added_fragment or fragment) if end.status else None

    if end.status and end.status in accept and end.state is not State.DONE:
        return Verdict(OK, end.status, final_url, f"{status_text(end.status)}, which is accepted")
    if evidence.doubt == CHALLENGE:
        return Verdict(UNVERIFIED, end.status, final_url, CHALLENGE)
    if end.state is not State.DONE:
        verdict, reason = _failure(end)
        if hops:
            reason += f", after a redirect to {end.url}"  # `review._cause_of` looks for these words
        return Verdict(verdict, end.status, final_url, reason)
    if evidence.sign_in and not _NAMED_SIGN_IN.search(urls.target(chain[0].url)):
        return Verdict(UNVERIFIED, end.status, final_url, "a sign-in form stands in front of it")

    # After a temporary redirect, the address before it is still the one to keep.
    permanent_hops = list(takewhile(lambda record: record.status in PERMANENT, hops))
    url_to_keep = chain[len(permanent_hops)].url

    anchor_fault = None if added_fragment else judge_anchor(fragment, evidence)
    if anchor_fault:
        verdict, reason, better_fragment = anchor_fault
        was_forwarded = any(not record.redirect for record in hops)
        if was_forwarded:
            verdict = UNVERIFIED
            reason = f"a forwarding page leads on from it, and {reason}"
        suggestion = url_to_keep + better_fragment if better_fragment else None
        return Verdict(verdict, end.status, final_url, reason, suggestion)

    if permanent_hops:
        return _moved(chain, len(permanent_hops), fragment)
    return Verdict(OK, end.status, final_url, status_text(end.status or 200))


def _last_fragment(hops: Sequence[UrlRecord]) -> str:
    """Return the fragment that some redirects leave a browser with, if they give any."""
    for record in reversed(hops):
        if record.fragment:
            return record.fragment
    return ""


def _moved(chain: Sequence[UrlRecord], permanent_hops: int, fragment: str) -> Verdict:
    """Return the verdict of a working link whose first redirects are permanent."""
    onward = chain[permanent_hops:]
    address = onward[0].url + (_last_fragment(chain[:permanent_hops]) or fragment)
    is_doubtful = any(_is_front_or_sign_in(record.url, chain[0].url) for record in onward)
    suggestion = None if is_doubtful else address
    return Verdict(MOVED, chain[-1].status, address, f"moved for good to {address}", suggestion)


def _is_front_or_sign_in(url: Url, asked: Url) -> bool:
    """Return whether a redirect leads to a front page or a sign-in, and so not to what was asked for."""
    tracking = urls.named_like(["utm_*", "ref"])
    new = urls.without_parameters(url, tracking)
    old = urls.without_parameters(asked, tracking)

    if _SIGN_IN.search(urls.hostname(new) + urls.target(new)) and not _NAMED_SIGN_IN.search(old):
        return True
    return _is_front(new) and not _is_front(old)


def _is_front(url: str) -> bool:
    return bool(_FRONT_PAGE.fullmatch(urls.target(url)))


def _failure(end: UrlRecord) -> tuple[str, str]:
    """Return the verdict and the reason for a URL that gave no page."""
    if end.redirect:  # the chain stops where it would repeat a URL
        return BROKEN, "redirect loop"
    if end.state is State.SAME:
        return UNVERIFIED, f"it was not requested, as it repeats {end.original}"
    if not end.reason:
        return UNVERIFIED, "the run ended before it was checked"

    reason = end.detail or end.reason.label
    if end.status in _STATUS_NOTES:
        reason += f": {_STATUS_NOTES[end.status]}"

    if end.reason is SkipReason.CERTIFICATE and "issuer certificate" in end.detail:
        return UNVERIFIED, f"{reason}; a browser may know that issuer"
    if end.reason in _BREAKING_REASONS or end.status == 500 or end.detail == BAD_GATEWAY:
        return BROKEN, reason
    return UNVERIFIED, reason


# Pages that stand in for a missing one.


def suspected_soft_404(chain: Sequence[UrlRecord], evidence: PageEvidence) -> Url | None:
    """Return the address to test its host with, if the page that a link ends at may be a stand-in."""
    first = chain[0].url
    last = chain[-1].url
    was_redirected = len(chain) > 1

    # A front page is no suspect, but a query on it may name another page, as /?p=7 does.
    may_name_another_page = "?" in first and not was_redirected
    if _is_front(first.partition("?")[0]) and not may_name_another_page:
        return None
    if evidence.not_found:
        is_its_subject = evidence.named_not_found and not was_redirected
        return None if is_its_subject else first
    if was_redirected and _is_front(last) and urls.host(last) in urls.twins(first):
        return first
    return None


def judge_soft_404(
    verdict: Verdict,
    chain: Sequence[UrlRecord],
    evidence: PageEvidence,
    control: Sequence[UrlRecord],
    control_evidence: PageEvidence | None,
) -> Verdict:
    """Correct the verdict of a suspect page. `control` is the chain of a made-up address on its host."""
    control_answered = bool(control and control[-1].status)
    control_succeeded = control_answered and control[-1].state is State.DONE

    def corrected(name: str, reason: str) -> Verdict:
        return verdict._replace(verdict=name, reason=reason, suggestion=None)

    if words := evidence.not_found:
        control_words = control_evidence.not_found if control_evidence else None
        if control_succeeded and control_words and words.repeats(control_words):
            reason = 'it says "not found" with status 200, as the host does for a made-up address'
            return corrected(BROKEN, reason)
        if len(words.text) < _FEW_WORDS or not control_answered:
            return corrected(UNVERIFIED, 'it answers 200, but seems to say "not found"')
        return verdict

    if control_succeeded and control[-1] is chain[-1]:
        return corrected(BROKEN, "it redirects to the front page, as a made-up address does")
    if not control_answered:
        return corrected(UNVERIFIED, "it redirects to the front page")
    return verdict
