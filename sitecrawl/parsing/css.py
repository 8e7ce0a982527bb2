"""References in CSS, by the tokens of CSS Syntax Level 3, section 4.

A url token is a reference, except in @namespace and in conditions. A string is one only inside url(),
src() or image-set(), or right after @import. Comments never are.
"""

import re
import sys
from collections.abc import Iterator

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference

_ESCAPE = (
    r"\\(?:[0-9a-fA-F]{1,6}(?:\r\n|[ \t\r\n\f])?"  # a code point, and the one space that may end it
    r"|[^\r\n\f])"  # or a character as it is
)
_ESCAPED_NEWLINE = r"\\(?:\r\n|[\r\n\f])"
_SPACES = r"[ \t\r\n\f]*+"
_NAME = rf"(?>[-\w]++|[^\x00-\x7f]|{_ESCAPE})++"
# A string that is never closed ends with its line.
_STRING = "|".join(
    rf"{quote}(?>[^{quote}\\\r\n\f]++|{_ESCAPE}|{_ESCAPED_NEWLINE})*+{quote}?" for quote in "\"'"
)
# The tokens without a group are matched only to be passed over.
_TOKEN = re.compile(
    r"/\*.*?(?:\*/|\Z)"  # a comment
    rf"|(?P<string>{_STRING})"
    rf"|@(?P<rule>{_NAME})"
    rf"|#{_NAME}"  # an id or a colour
    rf"|(?P<function>{_NAME})\("
    rf"|{_NAME}"
    r"|(?P<mark>[(){};])",
    re.DOTALL,
)

# What may follow "url(": a string, a bare address, or something invalid up to the next ")".
_QUOTED = re.compile(rf"{_SPACES}[\"']")
_URL_TOKEN = re.compile(rf"{_SPACES}((?>[^\"'()\\\x00-\x20\x7f]++|{_ESCAPE})*+){_SPACES}(?:\)|\Z)")
_BAD_URL = re.compile(r"(?>[^)\\]++|\\.)*+\)?", re.DOTALL)

_DECODE = re.compile(rf"{_ESCAPE}|{_ESCAPED_NEWLINE}")
_WORTH_A_SCAN = re.compile(r"(?:url|src|-set|image)\(|@import|\\", re.IGNORECASE)
_FUNCTIONS_OF_ADDRESSES = {"url", "src", "image", "image-set", "-webkit-image-set"}
_RULES_WITHOUT_FILES = {"namespace", "supports", "document", "-moz-document", "container"}
# Characters before an address that are searched for the name of its property.
_LOOKED_BACK = 200


def scan(text: str) -> list[Reference]:
    if not _WORTH_A_SCAN.search(text):
        return []

    has_masks = "mask" in text
    found = []
    for start, end, kind in _locate(text):
        written = _decode(text[start:end])
        if written.strip()[:1] in ("", "#"):  # url() and url(#id) mean the document that is styled
            continue
        if has_masks and _is_mask(text, start, end):
            kind = Kind.MASK
        found.append(Reference(written, kind, start, end, _quote))
    return found


def _is_mask(text: str, start: int, end: int) -> bool:
    """Return whether a URL is the value of a mask property, or an SVG in a variable, which may become one."""
    before = text[max(0, start - _LOOKED_BACK) : start]
    declaration = re.split(r"[;{}]", before)[-1]
    name = declaration.partition(":")[0].strip()
    if name.startswith("--"):
        return ".svg" in text[start:end]
    return "mask" in name


def _locate(text: str) -> Iterator[tuple[int, int, Kind]]:
    """Yield the start, the end and the kind of each address."""
    functions: list[str] = []  # those that are open, with "" for a plain bracket
    rule = ""  # the at-rule whose prelude this is
    position = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        place = None

        match token.lastgroup:
            case "rule":
                rule = _decode(token["rule"]).lower()
            case "string":
                is_address = functions[-1] in _FUNCTIONS_OF_ADDRESSES if functions else rule == "import"
                is_closed = len(token[0]) > 1 and token[0][0] == token[0][-1]
                if is_address and is_closed:
                    place = (token.start() + 1, position - 1)
            case "function":
                name = _decode(token["function"]).lower()
                if name != "url" or _QUOTED.match(text, position):
                    functions.append(name)
                elif url := _URL_TOKEN.match(text, position):
                    place = url.span(1)
                    position = url.end()
                elif bad_url := _BAD_URL.match(text, position):
                    position = bad_url.end()
            case "mark" if token[0] == "(":
                functions.append("")
            case "mark" if token[0] == ")":
                del functions[-1:]
            case "mark":
                functions = []
                rule = ""

        if place and rule == "import":
            yield *place, Kind.STYLE
            rule = "supports"  # only conditions follow the URL, and as in @supports they name no files
        elif place and rule not in _RULES_WITHOUT_FILES:
            yield *place, Kind.ASSET


def _decode(text: str) -> str:
    return _DECODE.sub(_unescape, text) if "\\" in text else text


def _unescape(escape: re.Match[str]) -> str:
    digits = re.match(r"\\([0-9a-fA-F]+)", escape[0])
    if not digits:
        return escape[0][1:].strip("\r\n\f")

    code = int(digits[1], 16)
    is_surrogate = 0xD800 <= code <= 0xDFFF
    is_character = 0 < code <= sys.maxunicode and not is_surrogate
    return chr(code) if is_character else "\ufffd"


def _quote(address: str) -> str:
    """Escape an address for a url token and for either sort of string."""
    return re.sub(r"[\"'()\\]", r"\\\g<0>", address)
