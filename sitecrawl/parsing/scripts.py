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
_STRING = "|".join(rf"{mark}(?>[^{mark}\\\r\n]++|\\\r\n|\\.)*+{mark}?" for mark in "\"'")
_TOKEN = re.compile(
    rf"(?P<comment>{_COMMENT})"
    rf"|{_STRING}"
    r"|(?<![\w$.#])(?P<keyword>import|export)(?![\w$])"
    r"|[`/{}]",  # what may open or close a template or a regular expression
    re.DOTALL,
)
# The text of a template, up to its end or its next "${".
_TEMPLATE = re.compile(r"(?>[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{)?", re.DOTALL)
# One that is never closed was a division after all. It ends with its line, so no text is read twice.
_REGEX = re.compile(
    r"(?>[^/\\\[\r\n]++|\\."
    r"|\[(?>[^\]\\\r\n]++|\\.)*+\]?"  # a class, in which a slash ends nothing
    r")*+/?"
)
# What a slash follows when it opens a regular expression, rather than divides.
_BEFORE_REGEX = re.compile(
    r"(?:^|[(,=:\[!&|?{};*%<>~^]"
    r"|(?<!\+)\+|(?<!-)-"  # but not ++ or --
    r"|\b(?:if|while)\s*\([^()]*\)"
    r"|(?<![\w$.])(?:return|typeof|case|do|else|in|of|instanceof|new|delete|void|throw|yield|await))\Z"
)
# Characters of code, and of the last token, that are kept to match that against.
_CODE_KEPT = 60
_TOKEN_KEPT = len("import")

# In ["a/import", "b"], what follows the word opens no specifier.
_LITERAL = r"""(?!.[,:\]})])(?P<literal>"[^"\r\n]*+"|'[^'\r\n]*+'|`[^`$]*+`)"""
_NAMES_IN_BRACES = rf"\{{(?>[\s\w$,]++|{_COMMENT}|{_STRING})*+\}}"
_BINDINGS = rf"(?:{_GAP}(?:[\w$]++|[*,]|{_NAMES_IN_BRACES})){{1,8}}?"
# What follows the keyword in `import a, {b} from "c"`, and in `import("c")`.
_STATIC = re.compile(rf"(?:{_BINDINGS}{_GAP}from)?{_GAP}{_LITERAL}", re.DOTALL)
_DYNAMIC = re.compile(rf"{_GAP}\({_GAP}{_LITERAL}{_GAP}[,)]", re.DOTALL)
# It looks behind only after the word has matched, which makes the search fast.
# The six dots step back over the word.
_KEYWORD = re.compile(r"""(?:import|export)(?<![\w$.#"'`]......)(?![\w$])""")
_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}"  # \x41, \u0041 or \u{41}
    r"|(?P<itself>.))"
)


def scan(text: str) -> list[Reference]:
    # Lexing is slow, and most scripts have nothing that even looks like an import.
    if not any(_specifier(text, word[0], word.end()) for word in _KEYWORD.finditer(text)):
        return []
    return [
        Reference(_decode(text[start:end]), Kind.MODULE, start, end, quote) for start, end in _locate(text)
    ]


def _locate(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each module specifier."""
    braces: list[str] = []  # what opened each: "{", or a template's "${"
    before = ""  # the code ahead of the token, without comments
    position = 0
    while token := _TOKEN.search(text, position):
        before = (before + text[position : token.start()]).rstrip()[-_CODE_KEPT:]
        position = token.end()
        word = token[0]
        if token["comment"]:
            continue

        opened_by = braces.pop() if word == "}" and braces else None
        if token["keyword"]:
            if found := _specifier(text, word, position):
                yield found.start("literal") + 1, found.end("literal") - 1
        elif word == "`" or opened_by == "${":
            template = _TEMPLATE.match(text, position)
            assert template  # it may be empty
            position = template.end()
            word = template[1] or ""
        elif word == "/" and _BEFORE_REGEX.search(before):
            regex = _REGEX.match(text, position)
            assert regex  # it may be empty
            position = regex.end()

        if word in ("{", "${"):
            braces.append(word)
        before = word[-_TOKEN_KEPT:]


def _specifier(text: str, keyword: str, position: int) -> re.Match[str] | None:
    dynamic = _DYNAMIC.match(text, position) if keyword == "import" else None
    return dynamic or _STATIC.match(text, position)


def _decode(literal: str) -> str:
    return well_formed(_ESCAPE.sub(_unescape, literal))


def _unescape(escaped: re.Match[str]) -> str:
    digits = escaped[1] or escaped[2] or escaped[3]
    return chr(int(digits, 16)) if digits else escaped["itself"]


def is_bare(specifier: str) -> bool:
    """Return whether a specifier is a name such as "lodash", which only an import map turns into a URL."""
    return not re.match(r"\.{0,2}/|[A-Za-z][\w+.-]*:", specifier)


def escape(address: str) -> str:
    """Escape an address for any sort of JavaScript or JSON string."""
    return re.sub(r"[\"'`\\]", lambda character: f"\\u{ord(character[0]):04x}", address)


def quote(address: str) -> str:
    """Escape an address as a module specifier, which must not be bare.

    `Scan` knows a reference for a module specifier by its having this very function as its `quote`.
    """
    return "./" + escape(address) if is_bare(address) else escape(address)


def is_router(text: str) -> bool:
    """Return whether a script may take over the clicks on links, to change pages by itself."""
    return "pushState" in text and ("popstate" in text or "preventDefault" in text)


_LONGEST_FORWARD = 4000  # characters; a longer script does more than forward
_ADDRESS = r"""(?P<quote>["'`])(?P<url>(?>[^"'`\s\\$]|\\/)++)(?P=quote)"""
_FORWARD = re.compile(
    r"(?<![\w$])location"
    r"(?:(?:\.href)?\s*=(?!=)|\.(?:replace|assign)\s*\()"  # = or .replace(
    r"(?P<target>[^;)}\n]*)"
)
# The address is all that is assigned, or a branch of a condition.
_WHOLE_ADDRESS = re.compile(rf"(?:(?<![=!]=)(?<=[=(])|[?:])\s*{_ADDRESS}")
_ANY_COMMENT = re.compile(r"(?<![:\"'\\])//.*|/\*(?s:.*?)\*/")
_WAITS_FOR_A_PERSON = re.compile(r"click|submit|change|key(?:down|up|press)|confirm\s*\(", re.IGNORECASE)
# One that is assigned, passed or called at once needs no second mention of its name in order to run.
_NAMED_FUNCTION = re.compile(r"(?P<is_a_value>[=(,!]\s*)?function\s+(?P<name>\w+)")
_KEEPS_THE_REST = re.compile(r"\+\s*(?:\w+\.)?location\.(?:search|hash)")


def forwards(text: str) -> list[Reference]:
    """Return where a short script sends the browser without being asked."""
    if "location" not in text or len(text) > _LONGEST_FORWARD:
        return []
    return [
        Reference(text[start:end].replace("\\/", "/"), Kind.LINK, start, end, escape)
        for start, end in _forwarding_spans(text)
    ]


@lru_cache(maxsize=64)  # a site's pages share their inline scripts
def _forwarding_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and the end of each literal address that goes to `location`, or to it by a variable.

    Return none if the script may not forward by itself: it declares a function whose name occurs only
    once, or has text such as "click" anywhere outside its comments and those addresses.
    """
    # Spaces take the place of each comment, so that positions stay true.
    text = _ANY_COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    for function in _NAMED_FUNCTION.finditer(text):
        if not function["is_a_value"] and text.count(function["name"]) < 2:
            return []

    literals: list[re.Match[str]] = []
    for forward in _FORWARD.finditer(text):
        target = _KEEPS_THE_REST.sub("", forward["target"]).strip()
        is_variable = re.fullmatch(r"[\w$]+", target)
        if is_variable:
            assignment = rf"(?<![\w$.]){re.escape(target)}\s*=\s*{_ADDRESS}(?!\s*\+)"
            literals += re.finditer(assignment, text)
        elif "+" not in re.sub(_ADDRESS, "", target):
            literals += _WHOLE_ADDRESS.finditer(text, *forward.span())
    spans = list(dict.fromkeys(literal.span("url") for literal in literals))

    for word in _WAITS_FOR_A_PERSON.finditer(text):
        if not any(start <= word.start() < end for start, end in spans):
            return []
    return spans
