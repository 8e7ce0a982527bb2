"""Knowing an answer that stands in for the page: a bot challenge, or "not found" with status 200."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.model import urls
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document

MADE_UP_NAME = "sitecrawl-no-such-page"

_CHALLENGE_HEADERS = {
    "cf-mitigated": "Cloudflare",
    "x-amzn-waf-action": "AWS WAF",
    "x-vercel-challenge-token": "Vercel",
    "sg-captcha": "SiteGround",
}
_CHALLENGE_MARKUP = {
    "_cf_chl_opt": "Cloudflare",
    'id="anubis_challenge"': "Anubis",
    "captcha-delivery.com": "DataDome",
    'id="px-captcha"': "PerimeterX",
    "Incapsula incident": "Imperva",
    "/.well-known/sgcaptcha": "SiteGround",
    "/.well-known/ddos-guard": "DDoS-Guard",
    "sucuri_cloudproxy_js": "Sucuri",
    "window.gokuProps": "AWS WAF",
}
_CHALLENGE_TITLE = re.compile(
    r"(?:just a moment|one moment, please|attention required|checking your browser|making sure you.{1,5}re "
    r"not a bot|(?:please )?verify(?:ing)? (?:that )?you are (?:a )?human|are you a (?:robot|human)"
    r"|ddos-guard|human verification|bot verification|client challenge|pardon our interruption"
    r"|vercel security checkpoint)",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    r"\b404\b|not (?:be )?found|n(?:o|.{1,5})t (?:be found|find|exist)|no longer (?:exists|available)"
    r"|nothing (?:was )?found|no such (?:page|file|article|product)|nicht gefunden|existiert (?:noch )?nicht"
    r"|introuvable|non trouv|existe pas|no encontrad|no existe|não encontrad|non trovat|niet gevonden"
    r"|nie znaleziono|не найден|не существует|見つかりません|不存在|未找到",
    re.IGNORECASE,
)
_HEADING = re.compile(r"<h[12]\b[^<>]*+>((?>[^<]|<(?!/h)){0,300}+)", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*+>")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")
_SHORT = 1500  # characters of text
_SMALL = 4000  # characters of markup


def challenger(headers: Mapping[str, str], page: Document | None = None) -> str | None:
    """Return who has put a bot challenge in place of the answer, if anyone has."""
    if marks := _CHALLENGE_HEADERS.keys() & headers.keys():
        return _CHALLENGE_HEADERS[min(marks)]
    if not page:
        return None
    markup = page.source.text[:100_000]
    titled = has_a_challenges_title(page)
    if not titled and (len(markup) > 5 * _SMALL or not (page.has_scripts or len(markup) < _SMALL)):
        return None
    found = next((name for sign, name in _CHALLENGE_MARKUP.items() if sign in markup), None)
    found = found or ("the site" if titled and re.search("<script|<form|refresh", markup) else None)
    # An article may be about challenges, and quote all their signs.
    return found if found and len(page.text) < _SHORT and (titled or found not in page.text) else None


def has_a_challenges_title(page: Document) -> bool:
    return bool(page.title and len(page.title) < 60 and _CHALLENGE_TITLE.match(page.title))


def says_not_found(page: Document, thorough: bool = False) -> bool:
    """Return whether a page's title or first headings, or with `thorough` a short text, say so."""
    if thorough and len(page.text) < _SHORT and _NOT_FOUND.search(page.text):
        return True
    return bool(_NOT_FOUND.search(f"{page.title} {_headings(page)}"))


def _headings(page: Document) -> str:
    found = _HEADING.finditer(page.source.text, 0, 60_000)
    return " ".join(_TAG.sub(" ", match[1]) for match in islice(found, 3))


def made_up_like(url: Url) -> Url:
    """Return an address that the same part of the site would answer, and that it cannot have."""
    address, _, query = url.partition("?")
    if query:
        name, equals, _ = query.partition("&")[0].partition("=")
        return Url(f"{address}?{name}={MADE_UP_NAME}" if equals else f"{address}?{MADE_UP_NAME}")
    folder, name, end = re.fullmatch(r"(.*/)(.*?)(/|\.\w{2,5}|)", urls.target(url)).groups()  # type: ignore[union-attr]
    if not name and folder != "/":
        folder, end = folder[: folder.rfind("/", 0, -1) + 1], "/"
    return Url(f"{urls.origin(url)}{folder}{MADE_UP_NAME}{end}")


class Wording(NamedTuple):
    """The words of a page, less those of its own address, which a stand-in often repeats."""

    headings: frozenset[str]
    text: frozenset[str]

    @classmethod
    def of(cls, page: Document, url: str) -> "Wording":
        own = _words(unquote(urls.target(url)))
        return cls(_words(f"{page.title or ''} {_headings(page)}") - own, _words(page.text) - own)

    def repeats(self, other: "Wording") -> bool:
        """Return whether this page says nothing that the other does not, give or take a trail of visits."""
        spare = _words(MADE_UP_NAME)
        added = self.text - other.text - spare
        return self.headings <= other.headings | spare and len(added) <= len(self.text) // 4


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))
