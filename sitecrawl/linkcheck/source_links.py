"""The links in a file that a site is built from: Markdown, reStructuredText, HTML, a template or a config.

A file is read as Latin-1, so each place in its text is a place in its bytes.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

MARKDOWN, RST = (".md", ".markdown", ".mdx", ".qmd", ".rmd"), (".rst", ".rest")
PROSE = (*MARKDOWN, *RST, ".adoc")
MARKUP = (
    *(".html", ".htm", ".xhtml", ".css", ".scss", ".php", ".vue", ".astro", ".svelte", ".jsx", ".tsx"),
    *(".jinja", ".jinja2", ".j2", ".njk", ".liquid", ".hbs", ".ejs", ".erb", ".tmpl", ".twig"),
)
DATA = (".yml", ".yaml", ".toml")

_PARENTHESES = r"(?>[^\s()<>\\]++|\\.|\([^\s()]*+\))++"
_IN_MARKUP = (
    r"""\b(?:href|src|poster|cite|to)\s*=\s*(?:"([^"<>\n]*)"|'([^'<>\n]*)'|([^\s"'<>{}]+))""",
    r"""\burl\(\s*["']?([^\s"'()]+)""",
)
_IN_MARKDOWN = (
    rf"\]\(\s*(?:<([^<>\n]*)>|({_PARENTHESES}))",
    r"^ *\[[^\]\n^]+\]:\s*<?([^\s<>]+)",
    r"<(\w+://[^\s<>]+)>",
)
_IN_RST = (
    r"<([^\s<>`]+)>`_",
    r"^[ \t]*(?:\.\. (?:_[^\n]+?:|(?:\|[^|\n]+\| )?(?:image|figure)::)|:target:|__)\s+(\S+)",
)
_BARE = re.compile(r"""(?<![\w/=\[`])https?://(?>[^\s"'`<>()\[\]]++|\([^\s()]*+\))++""", re.ASCII)
_NOT_LINKS_IN_MARKUP = r"<!--.*?-->|<textarea\b.*?</textarea"
_NOT_LINKS_IN_MARKDOWN = (
    r"^[ \t>]*(`{3,}|~{3,})[^\n`]*\n.*?(?:^[ \t>]*\1|\Z)|(`+)(?:(?!\n\s*\n)[^`])++\2(?!`)"
)
_NOT_LINKS_IN_RST = (
    r"``(?:(?!\n\s*\n).){1,500}?``|^([ \t]*)(?:\.\. (?:code|code-block|sourcecode)::[^\n]*"
    r"|(?![ \t]|\.\. )[^\n]*::\r?)\n"
    r"(?>[ \t\r]*\n|\1[ \t][^\n]*+\n?)*+"
)


class SourceLink(NamedTuple):
    """One whole link in a file."""

    file: str
    start: int
    end: int
    line: int
    written: str  # as in the file
    is_markup: bool  # an "&" in it is written as an entity

    @property
    def address(self) -> str:
        plain = re.sub(r"&(?:amp|#\w+);", lambda entity: html.unescape(entity[0]), self.written)
        return plain if self.is_markup else re.sub(r"\\([^\w\s])", r"\1", plain)


def scan(file: str, data: bytes) -> Iterator[SourceLink]:
    """Yield a file's links in order. An address in a comment or an example of code is none."""
    name, text = file.lower(), data.decode("latin-1")
    own: tuple[str, ...] = ()
    hidden = _NOT_LINKS_IN_MARKUP
    if name.endswith(MARKDOWN):
        own, hidden = _IN_MARKDOWN, f"{_NOT_LINKS_IN_MARKDOWN}|{hidden}"
    elif name.endswith(RST):
        own, hidden = _IN_RST, _NOT_LINKS_IN_RST
    shown = re.sub(hidden, lambda found: " " * len(found[0]), text, flags=re.MULTILINE | re.DOTALL)
    spans: dict[tuple[int, int], bool] = {}
    for pattern in (*_IN_MARKUP, *own):
        for found in re.finditer(pattern, shown, re.ASCII | re.IGNORECASE | re.MULTILINE):
            spans.setdefault(found.span(found.lastindex or 0), pattern == _IN_MARKUP[0])
    marked, starts = {text[start:end] for start, end in spans}, {start for start, _ in spans}
    for bare in () if name.endswith(MARKUP) else _BARE.finditer(shown):
        address = bare[0].rstrip(".,:;!?*")
        if bare.start() not in starts and (address not in marked or not name.endswith(MARKDOWN)):
            spans[bare.start(), bare.start() + len(address)] = False
    line, counted = 1, 0
    for (start, end), is_markup in sorted(spans.items()):
        line, counted = line + text.count("\n", counted, start), start
        yield SourceLink(file, start, end, line, data[start:end].decode(errors="replace"), is_markup)
