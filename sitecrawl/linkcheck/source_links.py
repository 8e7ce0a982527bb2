"""The links in a file that a site is built from: Markdown, reStructuredText, HTML, a template or a config.

A file is read as Latin-1, so each place in its text is a place in its bytes.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.linkcheck import source_text

MARKDOWN, RST = (".md", ".markdown", ".mdx", ".qmd", ".rmd"), (".rst", ".rest")
PROSE = (*MARKDOWN, *RST, ".adoc")
MARKUP = (
    *(".html", ".htm", ".xhtml", ".css", ".scss", ".php", ".vue", ".astro", ".svelte", ".jsx", ".tsx"),
    *(".jinja", ".jinja2", ".j2", ".njk", ".liquid", ".hbs", ".ejs", ".erb", ".tmpl", ".twig"),
)
# A generator's own settings, and the data of its templates.
CONFIG = re.compile(
    r"(?:^|/)(?:(?:mkdocs|_?config|hugo|book|_quarto|_toc|zensical)[\w.-]*\.(?:ya?ml|toml)|(?:pelican)?conf\.py"
    r"|(?:docusaurus|astro)\.config\.m?[jt]s|(?:_?data|config)/.*\.(?:ya?ml|toml))$"
)

_PARENTHESES = r"(?>[^\s()<>\\]++|\\.|\([^\s()]*+\))++"
_IN_MARKUP = (
    r"""\b(?:href|src|poster|cite|to)\s*=\s*(?:"([^"<>\n]*)"|'([^'<>\n]*)'|([^\s"'<>{}]+))""",
    r"""\burl\(\s*["']?([^\s"'()]+)""",
)
_IN_MARKDOWN = (
    rf"\]\(\s*(?:<([^<>\n]*)>|({_PARENTHESES}))",
    r"^ *\[[^\]\n^]+\]:\s*<?([^\s<>]+)",
    r"<(\w+://[^\s<>]+)>",
    r"^ *\{(?:image|figure)\} +(\S+)",
)
_IN_RST = (
    r"<([^\s<>`]+)>`_|\w <(\w+://[^\s<>]+)>[ \t\r]*$",
    r"^[ \t]*(?:\.\. (?:_[^\n]+?:|(?:\|[^|\n]+\| )?(?:image|figure)::)|:target:|__)\s+(\S+)",
)
_BARE = re.compile(r"""(?<![\w/=\[`])https?://(?>[^\s"'`<>()\[\]]++|\([^\s()]*+\))++""", re.ASCII)
# A template's own code may stand among the attributes.
_IN_A_TAG = r"""<[?%].*?[?%]>|\{[{%].*?[%}]\}|=>|[^<>"';]|"[^"]*+"|'[^']*+'"""
_OPEN_TAG = re.compile(rf"""<[A-Za-z](?>{_IN_A_TAG})*+\Z""")
_LONGEST_TAG = 4000
_PREFORMATTED = re.compile(r"<(pre|code)\b.*?</\1", re.DOTALL)


class SourceLink(NamedTuple):
    """One whole link in a file."""

    file: str
    start: int
    end: int
    line: int
    written: str  # as in the file
    is_markup: bool  # an "&" in it is written as an entity
    is_bare: bool = False  # it stands in prose, where only some generators make it a link
    is_aligned: bool = False  # another length would break its table or heading

    @property
    def address(self) -> str:
        plain = re.sub(r"&(?:amp|#\w+);", lambda entity: html.unescape(entity[0]), self.written)
        return plain if self.is_markup else re.sub(r"\\([^\w\s])", r"\1", plain)


def _is_in_a_tag(text: str, at: int) -> bool:
    """Return whether an attribute may begin at a place, which is not so in a script or in prose."""
    if text.endswith(".", 0, at):  # as in `if (a<b) location.href = c`
        return False
    earliest = max(0, at - _LONGEST_TAG)
    nearest = max(earliest, text.rfind("<", earliest, at))
    return bool(_OPEN_TAG.match(text, nearest, at) or _OPEN_TAG.search(text, earliest, at))


def scan(file: str, data: bytes) -> Iterator[SourceLink]:
    """Yield a file's links in order. An address in a comment or an example of code is none."""
    name, text = file.lower(), re.sub("^\xef\xbb\xbf", "   ", data.decode("latin-1"))
    text = re.sub(r"\r(?!\n)", "\n", text)
    own: tuple[str, ...] = ()
    if name.endswith(MARKDOWN):
        own, shown = _IN_MARKDOWN, source_text.of_markdown(text, indents_code=not name.endswith(".mdx"))
    elif name.endswith(RST):
        own, shown = _IN_RST, source_text.of_rst(text)
    else:
        shown = source_text.of_config(text) if CONFIG.search(name) else source_text.of_markup(text)
    aligned = source_text.aligned_lines(text) if name.endswith(RST) else set()
    prose = _PREFORMATTED.sub(lambda found: " " * len(found[0]), shown)
    spans: dict[tuple[int, int], bool] = {}
    for pattern in (*_IN_MARKUP, *own):
        for found in re.finditer(pattern, shown, re.ASCII | re.IGNORECASE | re.MULTILINE):
            at = found.start()
            is_attribute = pattern == _IN_MARKUP[0] and _is_in_a_tag(shown, at)
            is_an_example = pattern in _IN_MARKUP and prose[at] == " " and not is_attribute
            if not is_an_example:
                spans.setdefault(found.span(found.lastindex or 0), is_attribute)
    starts = {start for start, _ in spans}
    for bare in () if name.endswith(MARKUP) else _BARE.finditer(prose):
        if bare.start() not in starts:
            spans[bare.start(), bare.start() + len(bare[0].rstrip(".,:;!?*"))] = False
    line, counted = 1, 0
    for (start, end), is_markup in sorted(spans.items()):
        line, counted = line + text.count("\n", counted, start), start
        written, is_bare = data[start:end].decode(errors="replace"), bool(own) and start not in starts
        yield SourceLink(file, start, end, line, written, is_markup, is_bare, line in aligned)
