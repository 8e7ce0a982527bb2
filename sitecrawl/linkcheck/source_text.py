"""Which parts of a source file can hold links. Comments and examples of code cannot.

Each function returns a text of the same length, with those parts blanked.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

_IN_HTML = (
    r"<!--.*?-->|<textarea\b.*?</textarea|&lt;[A-Za-z](?:(?!&gt;)[^<>\n])*+"
    r"|\{%-?\s*highlight\b.*?endhighlight|\{\{<\s*highlight\b.*?/highlight"
)
_IN_TEMPLATES = (
    r"\{#(?:(?!\{#).)*?#\}|\{%-?\s*comment\b.*?endcomment|\{\{-?\s*/\*.*?\*/|\{\{!.*?\}\}|<%#.*?%>"
    r"|(?<![^\s{;])/\*.*?\*/"
)
_CODE_SPAN = r"(?<!`)(`++)(?:(?!\n\s*\n)(?:[^`]|(?!\1(?!`))`++))++\1(?!`)"
_FENCE = re.compile(r"(?:(?:[-*+]|\d+[.)]) +)?(`{3,}|~{3,})\s*([^`]*)")
# MyST writes these directives as fences.
_PROSE_FENCE = re.compile(
    r"\{(?:admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning|image|figure|"
    r"card|grid[\w-]*|tab-\w+|dropdown|sidebar|margin|topic|epigraph|(?:list-)?table|version\w+|deprecated)\}"
)
_MARKDOWN_BLOCK = re.compile(r"(?:[-*+:]|\d+[.)]|!!!|\?\?\?\+?|===|\[\^[^\]]+\]:)\s")
_RST_BULLET = re.compile(r"(?:(?:[-*+]|\(?(?:\d+|#)[.)]) +)*")
_RST_CODE = re.compile(r"\.\. +(?:code|code-block|sourcecode|doctest|testcode|math)::")
_RST_COMMENT = re.compile(r"\.\.(?:$| +(?![_\[|]|[\w:+.-]+? ?::))")
_RST_RULE = re.compile(r"""([=\-`:'"~^_*+#<>.])\1{3,}""")
_RST_TABLE_RULE = re.compile(r"=+(?: +=+)+|\+(?:[-=]+\+)+")
_RST_LITERAL = r"``(?:(?!\n\s*\n).){1,500}?``"
_CONFIG_COMMENT = r"(?:^|[ \t])(?:#|//)(?![^\s]*[\"'])[^\n]*"
_QUOTE_MARKS = re.compile(r"^(?: *> ?)+")

# Columns in one level of Markdown's indentation. A line that is a level past its margin is code.
_INDENT = 4


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """Return a text with spaces in place of each match."""
    return pattern.sub(lambda match: " " * len(match[0]), text)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE | re.DOTALL)


def of_markup(text: str) -> str:
    return blanked(_any_of(_IN_HTML, _IN_TEMPLATES), text)


def of_config(text: str) -> str:
    return blanked(_any_of(_CONFIG_COMMENT), text)


def of_markdown(text: str, indents_code: bool) -> str:
    blocks = _MarkdownBlocks(indents_code)
    lines = [blocks.shown(line) for line in text.split("\n")]
    return blanked(_any_of(_CODE_SPAN, _IN_HTML), "\n".join(lines))


class _MarkdownBlocks:
    """Follows the blocks of one Markdown file, a line at a time, to tell code from prose."""

    def __init__(self, indents_code: bool) -> None:
        self._indents_code = indents_code
        self._code_fence = ""  # that opened the present block of code
        self._prose_fences: list[str] = []  # of the directives that are open
        self._margins = [0]  # of the list items and other indented blocks that are open
        self._in_paragraph = False  # where an indented line only goes on with the text

    def shown(self, line: str) -> str:
        """Return the next line, blanked if it is code or a comment."""
        unquoted = _QUOTE_MARKS.sub("", line.expandtabs(_INDENT))
        content = unquoted.strip()
        indent = _indent_of(unquoted)
        while content and indent < self._margins[-1]:
            self._margins.pop()

        if fence := _FENCE.fullmatch(content):
            is_prose = self._pass_fence(fence)
            line = line.replace(fence[1], " " * len(fence[1]), 1)  # or it would open a span of code
        else:
            is_prose = not self._code_fence and self._pass_text(content, indent)

        self._in_paragraph = is_prose and bool(content)
        return line if is_prose else " " * len(line)

    def _pass_fence(self, fence: re.Match[str]) -> bool:
        """Open or close a fenced block. Return whether the line opens a directive that holds prose."""
        marks, label = fence.groups()
        if self._code_fence:
            if not label and marks.startswith(self._code_fence):
                self._code_fence = ""
        elif self._prose_fences and fence[0] == self._prose_fences[-1]:
            self._prose_fences.pop()
        elif _PROSE_FENCE.match(label):
            self._prose_fences.append(marks)
            return True
        else:
            self._code_fence = marks
        return False

    def _pass_text(self, content: str, indent: int) -> bool:
        """Note the margin of a block that a line opens. Return whether the line is prose."""
        next_margin = self._margins[-1] + _INDENT
        is_indented = indent >= next_margin
        if is_indented and self._indents_code and not self._in_paragraph:
            return False

        if _MARKDOWN_BLOCK.match(content):
            self._margins.append(indent + len("- ") if is_indented else next_margin)
        return not content.startswith("% ")  # a comment in MyST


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
