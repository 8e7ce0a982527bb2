"""Knowing a cookie that switches the site's language, its skin, or to its mobile view.

A crawl follows every link, also the one that a person clicks to see the site in German. If that cookie were
sent back, the rest of the copy would be German. Any other cookie is kept: it may lead past a content warning.
"""

import re
from urllib.parse import unquote

from sitecrawl.evidence.fingerprint import Fingerprint, form_of_text
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.document import Document

# ISO 639-1, less those that are also words of consent, such as "no" and "ja", unless a region follows.
_LANGUAGES = (
    "af|ar|az|be|bg|bn|bs|ca|cs|cy|de|el|en|eo|es|et|eu|fa|fi|fr|ga|gl|he|hi|hr|hu|hy|id|is|it|ka|kk|ko"
    "|lt|lv|mk|ms|mt|nb|nl|nn|pl|pt|ro|ru|sk|sl|sq|sr|sv|sw|ta|th|tr|uk|ur|uz|vi|zh"
)
_LANGUAGE_TAG = re.compile(rf"{_LANGUAGES}|[a-z]{{2}}[-_][a-z]{{2}}")
# The name of a cookie that holds a choice, such as "site_lang" or "useskin".
_CHOICE = re.compile(r"(?:^|[-_.]|site|user|use)(?:lang(?:uage)?|lng|locale|skin|theme|style|format)$")
# A value that only says yes.
_CONSENT = re.compile(r"\d*|y(?:es)?|true|ok|on|accept(?:ed)?|agreed?|allow(?:ed)?|confirm(?:ed)?|seen")
_DEVICE = re.compile(
    r"mobile?(?:[^a-z]|view|site|redirect|$)|desktop|(?:full|classic)[-_]?site|device|useformat", re.I
)
_VIEWPORT = "viewport"
LONGEST_CHOICE = 24  # characters; a longer value is a session's


def is_chosen_by(name: str, value: str, url: str) -> bool:
    """Return whether a cookie chooses a device's view, or the language or skin that an address named."""
    if _DEVICE.search(f"{name}={value}"):
        return True

    value = value.lower()
    is_named_as_a_choice = bool(_CHOICE.search(name.lower())) and not _CONSENT.fullmatch(value)
    is_language = bool(_LANGUAGE_TAG.fullmatch(value))
    words_of_address = re.split(r"[/?&=.]", unquote(urls.target(url)).lower())
    if value in words_of_address:
        return is_named_as_a_choice or is_language
    return is_named_as_a_choice and is_language


def changes_the_look(without: Document, with_it: Document) -> bool:
    """Return whether a cookie leaves a page what it was, but for its language or its layout."""
    before = Fingerprint(without)
    after = Fingerprint(with_it)
    if _is_mostly_new(set(after.links), set(before.links)):  # it has opened the site
        return False

    languages = {without.language.lower(), with_it.language.lower()} - {""}
    if len(languages) > 1:
        return True
    if without.meta.get(_VIEWPORT) != with_it.meta.get(_VIEWPORT):
        return True

    is_restyled = _styles(without) != _styles(with_it)
    return is_restyled and not _is_mostly_new(set(after.phrases), set(before.phrases))


def _is_mostly_new(items: set[str], known: set[str]) -> bool:
    return len(items - known) > len(items & known)


def _styles(page: Document) -> set[str]:
    return {form_of_text(reference.written) for reference in page.references if reference.kind is Kind.STYLE}
