"""Addresses in JavaScript: literal module specifiers, and the target of a script that only forwards.

The lexer knows just enough to step over comments, strings, templates and regular expressions. No other
string is taken for a reference; file_names.py finds those that are worth a guess.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.references import Reference, well_formed

_COMMENT = r"//[^\r\n]*+|/\*.*?(?:\*/|\Z)"
_GAP = rf"(?>\s++|{_COMMENT})*+"
_STRING = "|".join(rf"{q}(?>[^{q}\\\r\n]++|\\\r\n|\\.)*+{q}?" for q in "\"'")
_TOKEN = re.compile(
    rf"(?P<comment>{_COMMENT})|{_STRING}|(?<![\w$.#])(?P<keyword>import|export)(?![\w$])|[`/{{}}]", re.DOTALL
)
_TEMPLATE = re.compile(r"(?>[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{)?", re.DOTALL)
# One that is never closed was a division after all. It ends with its line, so no text is read twice.
_REGEX = re.compile(r"(?>[^/\\\[\r\n]++|\\.|\[(?>[^\]\\\r\n]++|\\.)*+\]?)*+/?")
# What a slash follows when it opens a regular expression, rather than divides.
_BEFORE_REGEX = re.compile(
    r"(?:^|[(,=:\[!&|?{};*%<>~^]|(?<!\+)\+|(?<!-)-|\b(?:if|while)\s*\([^()]*\)"
    r"|(?<![\w$.])(?:return|typeof|case|do|else|in|of|instanceof|new|delete|void|throw|yield|await))\Z"
)
# In ["a/import", "b"], what follows the word opens no specifier.
_LITERAL = r"""(?!.[,:\]})])(?P<literal>"[^"\r\n]*+"|'[^'\r\n]*+'|`[^`$]*+`)"""
_BINDINGS = rf"(?:{_GAP}(?:[\w$]++|[*,]|\{{(?>[\s\w$,]++|{_COMMENT}|{_STRING})*+\}})){{1,8}}?"
_STATIC = re.compile(rf"(?:{_BINDINGS}{_GAP}from)?{_GAP}{_LITERAL}", re.DOTALL)
_DYNAMIC = re.compile(rf"{_GAP}\({_GAP}{_LITERAL}{_GAP}[,)]", re.DOTALL)
_KEYWORD = re.compile(r"""(?:import|export)(?<![\w$.#"'`]......)(?![\w$])""")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))")


def scan(text: str) -> list[Reference]:
    # Lexing is slow, and most scripts have nothing that even looks like an import.
    if not any(_specifier(text, word[0], word.end()) for word in _KEYWORD.finditer(text)):
        return []
    return [Reference(_decode(text[a:b]), Kind.MODULE, a, b, quote) for a, b in _locate(text)]


def _locate(text: str) -> Iterator[tuple[int, int]]:
    braces: list[str] = []  # what opened each: "{", or a template's "${"
    position, before = 0, ""
    while token := _TOKEN.search(text, position):
        before = (before + text[position : token.start()]).rstrip()[-60:]
        position, word = token.end(), token[0]
        if token["comment"]:
            continue
        if token["keyword"]:
            if found := _specifier(text, word, position):
                yield found.start("literal") + 1, found.end("literal") - 1
        elif word == "{":
            braces.append(word)
        elif word == "`" or (word == "}" and braces and braces.pop() == "${"):
            if template := _TEMPLATE.match(text, position):
                position, word = template.end(), template[1] or ""
            if word == "${":
                braces.append(word)
        elif word == "/" and _BEFORE_REGEX.search(before) and (regex := _REGEX.match(text, position)):
            position = regex.end()
        before = word[-6:]


def _specifier(text: str, keyword: str, position: int) -> re.Match[str] | None:
    return (keyword == "import" and _DYNAMIC.match(text, position)) or _STATIC.match(text, position)


def _decode(literal: str) -> str:
    return well_formed(_ESCAPE.sub(lambda e: e[4] or chr(int(e[1] or e[2] or e[3], 16)), literal))


def is_bare(specifier: str) -> bool:
    """Return whether a specifier is a name such as "lodash", which only an import map turns into a URL."""
    return not re.match(r"\.{0,2}/|[A-Za-z][\w+.-]*:", specifier)


def escape(address: str) -> str:
    """Escape an address for any sort of JavaScript or JSON string."""
    return re.sub(r"[\"'`\\]", lambda character: f"\\u{ord(character[0]):04x}", address)


def quote(address: str) -> str:
    """Escape an address as a module specifier, which must not be bare."""
    return "./" + escape(address) if is_bare(address) else escape(address)


def is_router(text: str) -> bool:
    """Return whether a script may take over the clicks on links, to change pages by itself."""
    return "pushState" in text and ("popstate" in text or "preventDefault" in text)


_LONGEST_FORWARD = 4000  # characters; a longer script does more than forward
_ADDRESS = r"""(?P<quote>["'`])(?P<url>(?>[^"'`\s\\$]|\\/)++)(?P=quote)"""
_FORWARD = re.compile(r"(?<![\w$])location(?:(?:\.href)?\s*=(?!=)|\.(?:replace|assign)\s*\()([^;)}\n]*)")
_ANY_COMMENT = re.compile(r"(?<![:\"'\\])//.*|/\*(?s:.*?)\*/")
_WAITS_FOR_A_PERSON = re.compile(r"click|submit|change|key(?:down|up|press)|confirm\s*\(", re.IGNORECASE)
_KEEPS_THE_REST = re.compile(r"\+\s*(?:\w+\.)?location\.(?:search|hash)")


def forwards(text: str) -> list[Reference]:
    spans = _forwarding_spans(text) if "location" in text and len(text) <= _LONGEST_FORWARD else []
    return [Reference(text[a:b].replace("\\/", "/"), Kind.LINK, a, b, escape) for a, b in spans]


@lru_cache(maxsize=64)  # a site's pages share their inline scripts
def _forwarding_spans(text: str) -> list[tuple[int, int]]:
    text = _ANY_COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    if _WAITS_FOR_A_PERSON.search(text) or any(
        text.count(name) < 2 for name in re.findall(r"function\s+(\w+)", text)
    ):
        return []
    literals: list[re.Match[str]] = []
    for forward in _FORWARD.finditer(text):
        target = _KEEPS_THE_REST.sub("", forward[1]).strip()
        if re.fullmatch(r"[\w$]+", target):
            literals += re.finditer(rf"(?<![\w$.]){re.escape(target)}\s*=\s*{_ADDRESS}(?!\s*\+)", text)
        elif "+" not in re.sub(_ADDRESS, "", target):
            # The address is all that is assigned, or a branch of a condition.
            literals += re.compile(rf"(?:(?<![=!]=)(?<=[=(])|[?:])\s*{_ADDRESS}").finditer(
                text, *forward.span()
            )
    return [*dict.fromkeys(found.span("url") for found in literals)]
