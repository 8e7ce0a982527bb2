"""The addresses of webpack's lazy chunks, which its runtime joins from strings and tables:

    "js/" + ({4: "about"}[id] || id) + "." + {4: "9dbc", 7: "32b2"}[id] + ".js"

With no table, the address is a pattern, and the ids stand wherever a chunk is loaded: `require.e(7)`.
"""

import re
from collections.abc import Iterator

from sitecrawl.model import urls

# One term of the sum, and the plus sign after it.
_TERM = re.compile(
    r"\s*(?:"
    r"""(?P<quote>["'])(?P<text>[^"'\s]*)(?P=quote)"""  # "js/"
    r"|\(*\{(?P<table>[^{}]*+)\}\)?\[\w+\](?P<otherwise>\s*\|\|\s*\w+\))?"  # ({4: "about"}[id] || id)
    r"""|\((?P<only>\w+)===\w+\?"(?P<name>[^"]*)":\w+\)"""  # (4===id?"about":id)
    r"|[\w$]+\.(?P<call>p|h\(\))"  # the public path, or the hash of the build
    r"|(?P<id>[\w$]+)"
    r")\s*(?P<more>\+)?"
)
# Before the sum, single chunks may have their own addresses: 4===id?"js/"+id+".js":
_SPECIAL_CASES = re.compile(r"""\s*(?:"?[\w-]+"?===?\w+\?"[^"]*"(?:\+\w+\+"[^"]*")?:)*""")
_SPECIAL_CASE = re.compile(r""""?([\w-]+)"?===?\w+\?"([^"]*)"(?:\+(\w+)\+"([^"]*)")?:""")
# A key of a table, and its value.
_PAIR = re.compile(r"""["']?([^\s"',:]+)["']?\s*:\s*["']([^"']*)["']""")
# What comes just before the sum.
_FUNCTION = re.compile(
    # Since version 5 the function has a name.
    r"\.(?:u|miniCssF|k)\s*=\s*(?:function\s*)?\(?\w+\)?\s*(?:=>)?\s*"
    r"(?:\{(?:\s|/\*.*?\*/|//.*)*return\b)?"
    # Before that it is known by the public path that it starts with, or by a string and a table.
    r"""|\.p\s*\+(?=\s*")"""
    r"""|=(?="[\w/.-]*"\+\(\{)"""
)
_PUBLIC_PATH = re.compile(r"""\.p\s*=\s*["']([^"']+)["']""")
_FULL_HASH = re.compile(r'\.h\s*=[^"]{0,30}"(\w+)"')
_LOAD = re.compile(
    r"""\.e\((?:/\*.*?\*/\s*)?["']?([\w-]+?)["']?\)"""  # .e(7), or .e(/* comment */ "about")
    r"(?<![(][a-zA-Z_][)])"  # a single letter is a variable
)
_SCRIPT_OR_STYLE = re.compile(r"\.(?:m?js|css)(?:\?|$)")
ANY_ID = "{id}"


def chunk_ids(text: str) -> set[str]:
    """Return the ids of the chunks that a script loads."""
    if "webpack" not in text and "Loading chunk" not in text:
        return set()
    return {_number(chunk_id) for chunk_id in _LOAD.findall(text)}


def chunks(text: str, url: str) -> Iterator[str]:
    """Yield the address of each chunk that a runtime lists, or a pattern with `ANY_ID` in it."""
    stated = _PUBLIC_PATH.search(text)
    public_path = stated[1] if stated else ""

    for function in _FUNCTION.finditer(text):
        for name in filter(_SCRIPT_OR_STYLE.search, _names(text, function.end())):
            if public_path.startswith(("/", "http")):
                yield public_path + name
            else:
                yield urls.overlay(url, name) or urls.folder(url) + name


def _names(text: str, position: int) -> Iterator[str]:
    """Yield each name that the expression at a position can give."""
    special_cases = _SPECIAL_CASES.match(text, position)
    assert special_cases  # there may be none
    for chunk_id, beginning, variable, ending in _SPECIAL_CASE.findall(special_cases[0]):
        yield beginning + chunk_id + ending if variable else beginning
    yield from _evaluate(text, special_cases.end())


def _evaluate(text: str, position: int) -> Iterator[str]:
    """Yield the value of the sum at a position, for each chunk."""
    terms = []
    while term := _TERM.match(text, position):
        table = {_number(key): value for key, value in _PAIR.findall(term["table"] or "")}
        terms.append((term, table))
        position = term.end()
        if not term["more"]:
            break
    if len(terms) < 2:
        return

    # A table without a fallback must list every chunk.
    complete = [table for term, table in terms if term["table"] is not None and not term["otherwise"]]
    if complete:
        ids = list(complete[0])
    else:
        ids = [ANY_ID]
        for _, table in terms:
            ids += table

    for chunk_id in ids:
        yield "".join(_value(term, table, chunk_id, text) for term, table in terms)


def _value(term: re.Match[str], table: dict[str, str], chunk_id: str, text: str) -> str:
    """Return what one term of the sum adds to a chunk's address."""
    if term["call"] == "p":
        return ""  # `chunks` adds the public path
    if term["call"]:
        full_hash = _FULL_HASH.search(text)
        return full_hash[1] if full_hash else ""
    if term["only"] == chunk_id:
        return term["name"]
    if term["text"] is not None:
        return term["text"]
    return table.get(chunk_id, chunk_id)


def _number(key: str) -> str:
    """Undo a minifier's spelling of 3000 as 3e3."""
    return str(int(float(key))) if re.fullmatch(r"\d{1,4}e\d", key) else key
