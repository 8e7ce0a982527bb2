"""References in CSS, by the tokens of CSS Syntax Level 3, section 4.

A url token is a reference, except in @namespace and in conditions. A string is one only inside url(),
src() or image-set(), or right after @import. Comments never are.
"""

import re
from collections.abc import Iterator

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference

_ESCAPE = r"\\(?:[0-9a-fA-F]{1,6}(?:\r\n|[ \t\r\n\f])?|[^\r\n\f])"
_NAME = rf"(?>[-\w]++|[^\x00-\x7f]|{_ESCAPE})++"
_STRING = "|".join(rf"{q}(?>[^{q}\\\r\n\f]++|{_ESCAPE}|\\(?:\r\n|[\r\n\f]))*+{q}?" for q in "\"'")
_TOKEN = re.compile(
    rf"/\*.*?(?:\*/|\Z)|(?P<string>{_STRING})|@(?P<rule>{_NAME})|#{_NAME}"
    rf"|(?P<function>{_NAME})\(|{_NAME}|(?P<mark>[(){{}};])",
    re.DOTALL,
)
_QUOTED = re.compile(r"[ \t\r\n\f]*+[\"']")
_URL_TOKEN = re.compile(rf"[ \t\r\n\f]*+((?>[^\"'()\\\x00-\x20\x7f]++|{_ESCAPE})*+)[ \t\r\n\f]*+(?:\)|\Z)")
_BAD_URL = re.compile(r"(?>[^)\\]++|\\.)*+\)?", re.DOTALL)
_DECODE = re.compile(rf"{_ESCAPE}|\\(?:\r\n|[\r\n\f])")
_WORTH_A_SCAN = re.compile(r"(?:url|src|-set|image)\(|@import|\\", re.IGNORECASE)
_TAKE_STRINGS = {"url", "src", "image", "image-set", "-webkit-image-set"}
_NAME_NO_FILES = {"namespace", "supports", "document", "-moz-document", "container"}


def scan(text: str) -> list[Reference]:
    if not _WORTH_A_SCAN.search(text):
        return []
    masks = "mask" in text
    found = (
        Reference(_decode(text[a:b]), Kind.MASK if masks and _is_mask(text, a, b) else kind, a, b, _quote)
        for a, b, kind in _locate(text)
    )
    # url(#id) and url() mean the document that the style applies to.
    return [reference for reference in found if reference.written.strip()[:1] not in ("", "#")]


def _is_mask(text: str, start: int, end: int) -> bool:
    """Return whether a URL is the value of a mask property, or an SVG in a variable, which may become one."""
    declaration = re.split(r"[;{}]", text[max(0, start - 200) : start])[-1]
    name = declaration.partition(":")[0].strip()
    return ".svg" in text[start:end] if name.startswith("--") else "mask" in name


def _locate(text: str) -> Iterator[tuple[int, int, Kind]]:
    functions: list[str] = []
    rule, position = "", 0  # the at-rule whose prelude this is
    while token := _TOKEN.search(text, position):
        position, place = token.end(), None
        match token.lastgroup:
            case "rule":
                rule = _decode(token["rule"]).lower()
            case "string":
                wanted = functions[-1] in _TAKE_STRINGS if functions else rule == "import"
                closed = len(token[0]) > 1 and token[0][0] == token[0][-1]
                if wanted and closed:
                    place = token.start() + 1, position - 1
            case "function":
                name = _decode(token["function"]).lower()
                if name != "url" or _QUOTED.match(text, position):
                    functions.append(name)
                elif url := _URL_TOKEN.match(text, position):
                    place, position = url.span(1), url.end()
                elif bad := _BAD_URL.match(text, position):
                    position = bad.end()
            case "mark" if token[0] == "(":
                functions.append("")
            case "mark" if token[0] == ")":
                del functions[-1:]
            case "mark":
                functions, rule = [], ""
        if place and rule not in _NAME_NO_FILES:
            yield *place, Kind.STYLE if rule == "import" else Kind.ASSET
            if rule == "import":
                rule = "supports"  # what follows the URL is a condition


def _decode(text: str) -> str:
    return _DECODE.sub(_unescape, text) if "\\" in text else text


def _unescape(escape: re.Match[str]) -> str:
    if digits := re.match(r"\\([0-9a-fA-F]+)", escape[0]):
        code = int(digits[1], 16)
        return chr(code) if 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF else "\ufffd"
    return escape[0][1:].strip("\r\n\f")


def _quote(address: str) -> str:
    """Escape an address for a url token and for either sort of string."""
    return re.sub(r"[\"'()\\]", r"\\\g<0>", address)
