"""Which parts of a source file can hold links. Comments and examples of code cannot.

Each function returns a text of the same length, with those parts blanked.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_IN_HTML = (
    r"<!--.*?-->|<textarea\b.*?</textarea|&lt;[A-Za-z](?:(?!&gt;)[^<>\n])*"
    r"|\{%-?\s*highlight\b.*?endhighlight|\{\{<\s*highlight\b.*?/highlight"
)
_IN_TEMPLATES = (
    r"\{#(?:(?!\{#).)*?#\}|\{%-?\s*comment\b.*?endcomment|\{\{-?\s*/\*.*?\*/|\{\{!.*?\}\}|<%#.*?%>"
    r"|(?<![^\s{;])/\*.*?\*/"
)
_IN_MARKDOWN = r"\{%-?\s*comment\b.*?endcomment|\{\{-?\s*/\*.*?\*/|^ *% [^\n]*"  # the last is MyST's
_ESCAPED_LINK = r"\\\[[^\[\]\n]*\]\([^()\s]*\)"
_IN_MDX = r"\{\s*/\*.*?\*/\s*\}"
_FRONT_MATTER = re.compile(
    r" {0,3}(---|\+\+\+)[ \t\r]*\n.*?^(?:\1|\.\.\.)[ \t\r]*$", re.DOTALL | re.MULTILINE
)
# The parser says on which lines a paragraph is, but not where in those its spans of code are.
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).*?(?<!`)\1(?!`)", re.DOTALL)
# MyST writes these directives as fences.
_PROSE_FENCE = re.compile(
    r"\{(?:admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning|image|figure|"
    r"card|grid[\w-]*|tab-\w+|dropdown|sidebar|margin|topic|epigraph|(?:list-)?table|version\w+|deprecated)\}"
)
# Admonitions, tabs, footnotes and definitions indent their content. The parser is shown a list item instead.
_INDENTING = re.compile(r"^( *)(?:(?:!!!|\?\?\?\+?|===\+?!?) +[\w\"]|\[\^[^\]\n]+\]: |: ).*", re.MULTILINE)
_RST_BULLET = re.compile(r"(?:(?:[-*+]|\(?(?:\d+|#)[.)]) +)*")
_RST_CODE = re.compile(r"\.\. +(?:code|code-block|sourcecode|doctest|testcode|math)::")
_RST_COMMENT = re.compile(r"\.\.(?:$| +(?![_\[|]|[\w:+.-]+? ?::))")
_RST_RULE = re.compile(r"""([=\-`:'"~^_*+#<>.])\1{3,}""")
_RST_TABLE_RULE = re.compile(r"=+(?: +=+)+|\+(?:[-=]+\+)+")
_RST_LITERAL = r"``(?:(?!\n\s*\n).){1,500}?``"
_CONFIG_COMMENT = r"(?:^|[ \t])(?:#|//)(?![^\s]*[\"'])[^\n]*"

# Levels of lists and quotations that are parsed.
_DEEPEST = 100


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """Return a text with spaces in place of each match, but for its line breaks."""
    return pattern.sub(lambda match: "\n".join(" " * len(line) for line in match[0].split("\n")), text)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE | re.DOTALL)


def of_markup(text: str) -> str:
    return blanked(_any_of(_IN_HTML, _IN_TEMPLATES), text)


def of_config(text: str) -> str:
    return blanked(_any_of(_CONFIG_COMMENT), text)


def of_markdown(text: str, is_mdx: bool) -> str:
    front_matter = _FRONT_MATTER.match(text)
    head = front_matter[0] if front_matter else ""
    lines = text[len(head) :].split("\n")

    _blank_code(lines, _parser(is_mdx))
    comments = _any_of(_IN_HTML, _IN_MARKDOWN, _ESCAPED_LINK, *([_IN_MDX] if is_mdx else []))
    return of_config(head) + blanked(comments, "\n".join(lines))


@cache
def _parser(is_mdx: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt  # slow to import

    # MDX has no indented code, and has Markdown inside its tags.
    unused = ["inline", "code", "html_block"] if is_mdx else ["inline"]
    return MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).enable("table").disable(unused)


def _blank_code(lines: list[str], parser: "MarkdownIt") -> None:
    """Blank the blocks and the spans of code in some lines."""
    source = _INDENTING.sub(r"\1-   x", "\n".join(lines).replace("\r", ""))
    for token in parser.parse(source):
        if not token.map:
            continue
        start, stop = token.map
        if token.type == "fence" and _PROSE_FENCE.match(token.info.strip()):
            lines[start] = lines[start].replace(token.markup, " " * len(token.markup), 1)
            _blank_directive(lines, parser, start + 1, start + 1 + token.content.count("\n"))
        elif token.type in ("fence", "code_block"):
            lines[start:stop] = [" " * len(line) for line in lines[start:stop]]
        elif token.type in ("inline", "html_block"):
            lines[start:stop] = blanked(_CODE_SPAN, "\n".join(lines[start:stop])).split("\n")


def _blank_directive(lines: list[str], parser: "MarkdownIt", first: int, end: int) -> None:
    """The content of a directive is Markdown of its own, whatever the margin of its fence."""
    content = lines[first:end]
    margin = min((_indent_of(line) for line in content if line.strip()), default=0)
    own = [line[margin:] for line in content]
    _blank_code(own, parser)
    lines[first:end] = (line[:margin] + blanked_line for line, blanked_line in zip(content, own, strict=True))


def of_rst(text: str) -> str:
    lines = _rst_lines(text.split("\n"))
    return blanked(_any_of(_RST_LITERAL), "\n".join(lines))


def _rst_lines(lines: list[str]) -> Iterator[str]:
    margin: int | None = None  # whatever is indented further is hidden
    in_doctest = False
    for line in lines:
        content = line.strip()
        indent = _indent_of(line.expandtabs())

        in_doctest = content.startswith(">>> ") or (in_doctest and bool(content))
        in_hidden_block = margin is not None and (indent > margin or not content)
        if in_doctest or in_hidden_block:
            yield " " * len(line)
            continue

        text = _RST_BULLET.sub("", content, count=1)
        is_comment = _RST_COMMENT.match(text)
        opens_code = _RST_CODE.match(text) or (text.endswith("::") and not text.startswith(".. "))
        bullet_width = len(content) - len(text)
        margin = indent + bullet_width if is_comment or opens_code else None
        yield " " * len(line) if is_comment else line


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def aligned_lines(rst: str) -> set[int]:
    """Return the numbers of the lines whose length is part of their syntax: headings and table rows."""
    lines = [line.strip() for line in rst.split("\n")]
    aligned = set()
    in_table = False
    for number, (line, following) in enumerate(pairwise([*lines, ""]), 1):
        if _RST_TABLE_RULE.fullmatch(line):
            in_table = bool(following)
        elif in_table or _RST_RULE.fullmatch(following):
            aligned.add(number)
    return aligned
