"""Knowing an answer that stands in for the page: a bot challenge, a sign-in form or an error page."""

import re
from collections.abc import Callable, Mapping
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.evidence.fingerprint import Fingerprint, words_of
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.quirks import bot_filters

MADE_UP_NAME = "sitecrawl-no-such-page"

_NOT_FOUND = re.compile(
    r"\b404\b|not (?:be )?found"
    r"|n(?:o|.{1,5})t (?:be found|find|exist)"  # "not" or "n't", whose apostrophe may be an entity
    r"|no longer (?:exists|available)|nothing (?:was )?found|no such (?:page|file|article|product)"
    r"|nicht gefunden|existiert (?:noch )?nicht"  # German
    r"|introuvable|non trouv|existe pas"  # French
    r"|no encontrad|no existe|não encontrad|non trovat"  # Spanish, Portuguese and Italian
    r"|niet gevonden|nie znaleziono"  # Dutch and Polish
    r"|не найден|не существует|見つかりません|不存在|未找到",  # Russian, Japanese and Chinese
    re.IGNORECASE,
)
_ERROR = re.compile(
    r"\b(?:error|oops|fehler|erreur|errore|erro|fout|błąd|ошибка)\b|エラー|错误", re.IGNORECASE
)
# An <h1> or <h2>. Group 1 is the start of its markup.
_HEADING = re.compile(r"<h[12]\b[^<>]*+>((?>[^<]|<(?!/h)){0,300}+)", re.IGNORECASE)
# The last part of a path that is a number, begins with one, or is a long token. "v2" is no id.
_LAST_ID = re.compile(r"^(.*/)(?:\d+(?:-[\w-]*)?|(?=[a-z]*\d)[a-z\d]{10,})(?=/|$)", re.IGNORECASE)
_NO_SUCH_ID = r"\g<1>987654321"
_TAG = re.compile(r"<[^<>]*+>")
# A whole path: its folder, its last name, and the slash or extension after that.
_PATH = re.compile(r"(.*/)(.*?)(/|\.\w{2,5}|)")
_SIGN_IN = re.compile(
    r"(?:^|[/=:._-])(?:user|wp-)?"
    r"(?:log[-_]?[io]n|sign[-_]?[io]n|sso|oauth2?|saml2?|authorize|anmelden|connexion)"
    r"(?:[/?&.]|$)",
    re.IGNORECASE,
)
_PASSWORD_FIELD = re.compile(r"""<input\s[^<>]*\btype\s*=\s*["']?password""", re.IGNORECASE)

# Characters of text below which a page may be a notice.
_SHORT = 1500
# Characters of text below which a page may be nothing but a form or a challenge.
_VERY_SHORT = 300
# A page with more references than this is no challenge.
_FEW_REFERENCES = 40
# Links on a sign-in form, such as to the front page, to signing up, and for a forgotten password.
_LINKS_OF_A_FORM = 5
# How many headings say what a page is, and the characters of markup that are searched for them.
_FIRST_HEADINGS = 3
_SEARCHED_FOR_HEADINGS = 60_000


def bot_filter_name(headers: Mapping[str, str], page: Document | None = None) -> str | None:
    """Return who has put a bot challenge in place of the answer, if anyone has."""
    if marks := bot_filters.HEADERS.keys() & headers.keys():
        return bot_filters.HEADERS[min(marks)]
    if not page or len(page.targets) > _FEW_REFERENCES:
        return None

    for sign, name in bot_filters.CHALLENGE_MARKUP.items():
        if _has_in_markup(page, sign):
            return name
    for sign, name in bot_filters.WATCHING_MARKUP.items():
        if _has_in_markup(page, sign) and (may_be_a_challenge(page) or _is_bare(page)):
            return name
    if may_be_a_challenge(page) and _is_bare(page):
        return "a filter"
    return None


def _has_in_markup(page: Document, sign: str) -> bool:
    """Return whether a short page has a sign, and does not just quote it or link to it."""
    if sign not in page.source.text or len(page.text) >= _SHORT:
        return False

    links = (reference.written for reference in page.references if reference.kind is Kind.LINK)
    said = " ".join([page.text, page.title or "", *links, *page.meta.values()])
    return page.source.text.count(sign) > said.count(sign)


def _is_bare(page: Document) -> bool:
    """Return whether a page has no link or picture, and no words but those that a filter says."""
    if any(kind in (Kind.LINK, Kind.FRAME, Kind.ASSET) for _, kind in page.targets):
        return False
    return _words(page.text) <= _words(page.title or "") | bot_filters.WORDS


def may_be_a_challenge(page: Document) -> bool:
    has_the_title = (page.title or "").lower().startswith(bot_filters.TITLES)
    return has_the_title and len(page.text) < _VERY_SHORT


def names_a_sign_in(url: str) -> bool:
    return bool(_SIGN_IN.search(unquote(url.partition("//")[2])))


def is_sign_in_form(page: Document) -> bool:
    """Return whether a page is there to ask for a login. A front page may have a box for that on the side."""
    has_password_field = bool(_PASSWORD_FIELD.search(page.source.text))
    if names_a_sign_in(page.url):
        return has_password_field or page.has_form or page.is_script_shell

    links = sum(kind is Kind.LINK for _, kind in page.targets)
    return has_password_field and len(page.text) < _VERY_SHORT and links <= _LINKS_OF_A_FORM


def has_become_a_sign_in(page: Document, stored: Callable[[], Document | None]) -> bool:
    """Return whether a page now asks for a login, or forwards to one, in place of its stored words."""
    forwards = page.forward is not None and names_a_sign_in(page.forward.url or "")
    if not forwards and not _PASSWORD_FIELD.search(page.source.text):
        return False

    before = stored()
    if not before or before.forward or _PASSWORD_FIELD.search(before.source.text):
        return False
    return _has_lost_its_words(before, page)


def _has_lost_its_words(before: Document, page: Document) -> bool:
    """Return whether a quarter of a page's words have gone, or more than have come."""
    had = _words(before.text)
    has = _words(page.text)
    return len(had - has) > min(len(had) / 4, len(has - had))


def says_not_found(page: Document) -> bool:
    """Return whether a page's title or first headings say so."""
    return bool(_NOT_FOUND.search(_title_and_headings(page)))


def is_titled_as_an_error(title: str) -> bool:
    return bool(_ERROR.search(title))


def is_named_not_found(page: Document) -> bool:
    """Return whether a page says so only in words of its own address, as /how-to-fix-404-errors does."""
    said = _NOT_FOUND.findall(_title_and_headings(page))
    return set(words_of(" ".join(said))) <= set(words_of(unquote(urls.target(page.url))))


def has_become_a_notice(page: Document, stored: Callable[[], Document | None]) -> bool:
    """Return whether a short text says "not found" in place of the stored words, not beside them."""
    if len(page.text) >= _SHORT or not _NOT_FOUND.search(page.text):
        return False
    before = stored()
    return before is not None and _has_lost_its_words(before, page)


def has_become_an_error(page: Document, stored: Callable[[], Document | None]) -> bool:
    """Return whether a short page is headed as an error, in place of stored words that were not."""
    if not _is_headed_as_an_error(page) or len(page.text) >= _SHORT:
        return False
    before = stored()
    return before is not None and not _is_headed_as_an_error(before) and _has_lost_its_words(before, page)


def _is_headed_as_an_error(page: Document) -> bool:
    """Under a title of its own, a heading may well be news of an error."""
    return is_titled_as_an_error(page.title or _title_and_headings(page))


def _title_and_headings(page: Document) -> str:
    found = _HEADING.finditer(page.source.text, 0, _SEARCHED_FOR_HEADINGS)
    headings = [_TAG.sub(" ", heading[1]) for heading in islice(found, _FIRST_HEADINGS)]
    return f"{page.title or ''} {' '.join(headings)}"


def made_up_like(url: Url) -> Url:
    """Return an address that the same part of the site would answer, and that it cannot have.

    An id is made up too, as many servers go by that alone and ignore the title after it.
    """
    path, _, query = urls.target(url).partition("?")
    if query:
        name, equals, _ = query.partition("&")[0].partition("=")
        address = urls.origin(url) + _LAST_ID.sub(_NO_SUCH_ID, path)
        return Url(f"{address}?{name}={MADE_UP_NAME}" if equals else f"{address}?{MADE_UP_NAME}")

    pieces = _PATH.fullmatch(path)
    assert pieces  # every path begins with a slash
    folder, name, end = pieces.groups()
    if not name and folder != "/":  # the address is a folder, so one beside it is made up
        folder = folder[: folder.rfind("/", 0, -1) + 1]
        end = "/"
    return Url(f"{urls.origin(url)}{_LAST_ID.sub(_NO_SUCH_ID, folder)}{MADE_UP_NAME}{end}")


class PageWords(NamedTuple):
    """The words of a page, less those of its own address, which a stand-in often repeats."""

    headings: frozenset[str]
    text: frozenset[str]

    @classmethod
    def of(cls, page: Document) -> "PageWords":
        seen = Fingerprint(page)
        headings = _words(_title_and_headings(page))
        text = _words(" ".join(seen.lines))
        return cls(headings - seen.echo, text - seen.echo)

    def repeats(self, other: "PageWords") -> bool:
        """Return whether this page says nothing that the other does not, give or take a trail of visits."""
        spare = _words(MADE_UP_NAME)
        added = self.text - other.text - spare
        return self.headings <= other.headings | spare and len(added) <= len(self.text) // 4


def _words(text: str) -> frozenset[str]:
    return frozenset(word for word in words_of(text) if not word[0].isdigit())
