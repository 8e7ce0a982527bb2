"""The links in a file that a site is built from: Markdown, reStructuredText, HTML, a template or a config.

A file is read as Latin-1, so each place in its text is a place in its bytes.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from sitecrawl.linkcheck import source_text

MARKDOWN = (".md", ".markdown", ".mdx", ".qmd", ".rmd")
RST = (".rst", ".rest")
# In these, an example cannot be told from a link.
UNPARSED = (".adoc",)
PROSE = (*MARKDOWN, *RST, *UNPARSED)
MARKUP = (
    *(".html", ".htm", ".xhtml", ".css", ".scss", ".php", ".vue", ".astro", ".svelte", ".jsx", ".tsx"),
    *(".jinja", ".jinja2", ".j2", ".njk", ".liquid", ".hbs", ".ejs", ".erb", ".tmpl", ".twig"),
)
# A generator's own settings, and the data of its templates.
CONFIG = re.compile(
    r"(?:^|/)(?:(?:mkdocs|_?config|hugo|book|_quarto|_toc|zensical)[\w.-]*\.(?:ya?ml|toml)|(?:pelican)?conf\.py"
    r"|(?:docusaurus|astro)\.config\.m?[jt]s|(?:_?data|config)/.*\.(?:ya?ml|toml))$"
)

# In each pattern of a link, the last group that matches is its address.
_ATTRIBUTE = r"""\b(?:href|src|poster|cite|to)\s*=\s*(?:"([^"<>\n]*)"|'([^'<>\n]*)'|([^\s"'<>{}]+))"""
_CSS_URL = r"""\burl\(\s*["']?([^\s"'()]+)"""
_IN_MARKUP = (_ATTRIBUTE, _CSS_URL)

# Parentheses in it are escaped or come in pairs.
_MARKDOWN_ADDRESS = r"(?>[^\s()<>\\]++|\\.|\([^\s()]*+\))++"
_IN_MARKDOWN = (
    rf"\]\(\s*(?:<([^<>\n]*)>|({_MARKDOWN_ADDRESS}))",  # [text](address)
    r"^ *\[[^\]\n^]+\]:\s*<?([^\s<>]+)",  # [name]: address
    r"<(\w+://[^\s<>]+)>",  # <address>
    r"^ *\{(?:image|figure)\} +(\S+)",  # {image} address
)
_IN_RST = (
    r"<([^\s<>`]+)>`_|\w <(\w+://[^\s<>]+)>[ \t\r]*$",  # `text <address>`_
    # .. _name: address, and directives such as .. image:: address
    r"^[ \t]*(?:\.\. (?:_[^\n]+?:|(?:\|[^|\n]+\| )?(?:image|figure)::)|:target:|__)\s+(\S+)",
)
_BARE = re.compile(r"""(?<![\w/=\[`])https?://(?>[^\s"'`<>()\[\]]++|\([^\s()]*+\))++""", re.ASCII)
# A template's own code may stand among the attributes.
_IN_A_TAG = r"""<[?%].*?[?%]>|\{[{%].*?[%}]\}|=>|[^<>"';]|"[^"]*+"|'[^']*+'"""
_OPEN_TAG = re.compile(rf"""<[A-Za-z](?>{_IN_A_TAG})*+\Z""")
_PREFORMATTED = re.compile(r"<(pre|code|samp|kbd|xmp)\b.*?</\1", re.DOTALL | re.IGNORECASE)
_BYTE_ORDER_MARK = re.compile("^\xef\xbb\xbf")

# Characters before an attribute in which the start of its tag is looked for.
_LONGEST_TAG = 4000

_Span = tuple[int, int]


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
        """The link without its entities, and outside markup without its escaping backslashes."""
        plain = re.sub(r"&(?:amp|#\w+);", lambda entity: html.unescape(entity[0]), self.written)
        if self.is_markup:
            return plain
        return re.sub(r"\\([^\w\s])", r"\1", plain)


def is_prose(file: str) -> bool:
    return file.lower().endswith(PROSE)


def scan(file: str, data: bytes) -> Iterator[SourceLink]:
    """Yield a file's links in order. An address in a comment or an example of code is none."""
    name = file.lower()
    text = _BYTE_ORDER_MARK.sub("   ", data.decode("latin-1"))
    text = re.sub(r"\r(?!\n)", "\n", text)

    shown, own_patterns = _by_language(name, text)
    prose = source_text.blanked(_PREFORMATTED, shown)
    aligned_lines = source_text.aligned_lines(text) if name.endswith(RST) else set()

    spans = _marked_links(shown, prose, own_patterns)
    marked_starts = {start for start, _ in spans}
    if not name.endswith(MARKUP):
        for match in _BARE.finditer(prose):
            if match.start() not in marked_starts:
                address = match[0].rstrip(".,:;!?*")
                spans[match.start(), match.start() + len(address)] = False  # it is no attribute

    line = 1
    counted_to = 0
    for (start, end), is_markup in sorted(spans.items()):
        line += text.count("\n", counted_to, start)
        counted_to = start
        written = data[start:end].decode(errors="replace")
        is_bare = bool(own_patterns) and start not in marked_starts
        yield SourceLink(file, start, end, line, written, is_markup, is_bare, line in aligned_lines)


def _by_language(name: str, text: str) -> tuple[str, tuple[str, ...]]:
    """Return the part of a file that can hold links, and the patterns of its own language's links."""
    if name.endswith(MARKDOWN):
        return source_text.of_markdown(text, is_mdx=name.endswith(".mdx")), _IN_MARKDOWN
    if name.endswith(RST):
        return source_text.of_rst(text), _IN_RST
    if CONFIG.search(name):
        return source_text.of_config(text), ()
    return source_text.of_markup(text), ()


def _marked_links(shown: str, prose: str, own_patterns: tuple[str, ...]) -> dict[_Span, bool]:
    """Return the span of each address that syntax marks as a link, and whether it is a tag's attribute.

    `prose` is `shown` with its <pre> and <code> elements blanked.
    """
    spans: dict[_Span, bool] = {}
    for pattern in (*_IN_MARKUP, *own_patterns):
        for match in re.finditer(pattern, shown, re.ASCII | re.IGNORECASE | re.MULTILINE):
            is_attribute = pattern == _ATTRIBUTE and _is_in_a_tag(shown, match.start())
            start = match.start(match.lastindex or 0)
            is_preformatted = prose[start : start + 1] != shown[start : start + 1]
            is_an_example = is_preformatted and not is_attribute
            if not is_an_example:
                spans.setdefault(match.span(match.lastindex or 0), is_attribute)
    return spans


def _is_in_a_tag(text: str, position: int) -> bool:
    """Return whether an attribute may begin at a place, which is not so in a script or in prose."""
    if text.endswith(".", 0, position):  # as in `if (a<b) location.href = c`
        return False

    earliest = max(0, position - _LONGEST_TAG)
    nearest = max(earliest, text.rfind("<", earliest, position))
    return bool(_OPEN_TAG.match(text, nearest, position) or _OPEN_TAG.search(text, earliest, position))
