"""The addresses of webpack's lazy chunks, which its runtime joins from strings and tables:

    "js/" + ({4: "about"}[id] || id) + "." + {4: "9dbc", 7: "32b2"}[id] + ".js"

With no table, the address is a pattern, and the ids stand wherever a chunk is loaded: `require.e(7)`.
"""

import re
from collections.abc import Iterator

from sitecrawl.model import urls

_TABLE = r"\{(?P<table>[^{}]*+)\}"
_TERM = re.compile(
    r"""\s*(?:(?P<quote>["'])(?P<text>[^"'\s]*)(?P=quote)"""
    rf"|\(*{_TABLE}\)?\[\w+\](?P<otherwise>\s*\|\|\s*\w+\))?"
    r"""|\((?P<only>\w+)===\w+\?"(?P<name>[^"]*)":\w+\)|[\w$]+\.(?P<call>p|h\(\))|(?P<id>[\w$]+))\s*(?P<more>\+)?"""
)
_CONDITION = re.compile(r"""\s*(?:"?[\w-]+"?===?\w+\?"[^"]*"(?:\+\w+\+"[^"]*")?:)*""")
_SPECIAL_CASE = re.compile(r""""?([\w-]+)"?===?\w+\?"([^"]*)"(?:\+(\w+)\+"([^"]*)")?:""")
_PAIR = re.compile(r"""["']?([^\s"',:]+)["']?\s*:\s*["']([^"']*)["']""")
# Since version 5 the function has a name. Before that it is known by the public path that it starts with.
_FUNCTION = re.compile(
    r"\.(?:u|miniCssF|k)\s*=\s*(?:function\s*)?\(?\w+\)?\s*(?:=>)?\s*(?:\{(?:\s|/\*.*?\*/|//.*)*return\b)?"
    r"""|\.p\s*\+(?=\s*")|=(?="[\w/.-]*"\+\(\{)"""
)
_PUBLIC_PATH = re.compile(r"""\.p\s*=\s*["']([^"']+)["']""")
_FULL_HASH = re.compile(r'\.h\s*=[^"]{0,30}"(\w+)"')
_LOAD = re.compile(r"""\.e\((?:/\*.*?\*/\s*)?["']?([\w-]+?)["']?\)(?<![(][a-zA-Z_][)])""")
ANY_ID = "{id}"


def chunk_ids(text: str) -> set[str]:
    return (
        {_number(found) for found in _LOAD.findall(text)}
        if "webpack" in text or "Loading chunk" in text
        else set()
    )


def chunks(text: str, url: str) -> Iterator[str]:
    """Yield the address of each chunk that a runtime lists, or a pattern with `ANY_ID` in it."""
    public_path = found[1] if (found := _PUBLIC_PATH.search(text)) else None
    for function in _FUNCTION.finditer(text):
        special = _CONDITION.match(text, function.end())
        assert special
        names = [a + (key if joins else "") + b for key, a, joins, b in _SPECIAL_CASE.findall(special[0])]
        for name in (*names, *_evaluate(text, special.end())):
            if re.search(r"\.(?:m?js|css)(?:\?|$)", name):
                known = public_path and public_path.startswith(("/", "http"))
                yield f"{public_path}{name}" if known else urls.overlay(url, name) or urls.folder(url) + name


def _evaluate(text: str, position: int) -> Iterator[str]:
    terms = []
    while term := _TERM.match(text, position):
        terms.append((term, {_number(key): value for key, value in _PAIR.findall(term["table"] or "")}))
        position = term.end()
        if not term["more"]:
            break
    required = [table for term, table in terms if term["table"] is not None and not term["otherwise"]]
    ids = [*required[0]] if required else [ANY_ID, *(key for _, table in terms for key in table)]
    for key in ids if len(terms) > 1 else ():
        yield "".join(_value(term, table, key, text) for term, table in terms)


def _value(term: re.Match[str], table: dict[str, str], key: str, text: str) -> str:
    if term["call"]:
        return found[1] if term["call"] != "p" and (found := _FULL_HASH.search(text)) else ""
    if term["only"] == key:
        return term["name"]
    return table.get(key, key) if term["text"] is None else term["text"]


def _number(key: str) -> str:
    """Undo a minifier's spelling of 3000 as 3e3."""
    return str(int(float(key))) if re.fullmatch(r"\d{1,4}e\d", key) else key
