"""Which parts of a source file can hold links. Comments and examples of code cannot.

Each function returns a text of the same length, with those parts blanked.
"""

import re
from collections.abc import Iterator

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


def _blanked(pattern: str, text: str) -> str:
    return re.sub(pattern, lambda found: " " * len(found[0]), text, flags=re.MULTILINE | re.DOTALL)


def of_markup(text: str) -> str:
    return _blanked(f"{_IN_HTML}|{_IN_TEMPLATES}", text)


def of_config(text: str) -> str:
    return _blanked(r"(?:^|[ \t])(?:#|//)(?![^\s]*[\"'])[^\n]*", text)


def of_markdown(text: str, indents_code: bool) -> str:
    lines = "\n".join(_markdown_lines(text.split("\n"), indents_code))
    return _blanked(f"{_CODE_SPAN}|{_IN_HTML}", lines)


def _markdown_lines(lines: list[str], indents_code: bool) -> Iterator[str]:
    code_fence, prose_fences, margins, may_be_code = "", [""], [0], True
    for line in lines:
        inner = re.sub(r"^(?: *> ?)+", "", line.expandtabs(4))
        content, indent = inner.strip(), len(inner) - len(inner.lstrip())
        while content and indent < margins[-1]:
            margins.pop()
        is_hidden, fence = True, _FENCE.fullmatch(content)
        if code_fence:
            code_fence = "" if fence and not fence[2] and fence[1].startswith(code_fence) else code_fence
        elif fence and content == prose_fences[-1]:
            prose_fences.pop()
        elif fence and _PROSE_FENCE.match(fence[2]):
            prose_fences.append(fence[1])
            line, is_hidden = line.replace(fence[1], " " * len(fence[1]), 1), False
        elif fence:
            code_fence = fence[1]
        elif not (indents_code and may_be_code and indent >= margins[-1] + 4):
            is_hidden = content.startswith("% ")
            if _MARKDOWN_BLOCK.match(content):
                margins.append(indent + 2 if indent >= margins[-1] + 4 else margins[-1] + 4)
        may_be_code = is_hidden or not content
        yield " " * len(line) if is_hidden else line


def of_rst(text: str) -> str:
    return _blanked(r"``(?:(?!\n\s*\n).){1,500}?``", "\n".join(_rst_lines(text.split("\n"))))


def _rst_lines(lines: list[str]) -> Iterator[str]:
    margin: int | None = None  # whatever is indented further is hidden
    in_doctest = False
    for line in lines:
        content, indent = line.strip(), len(line.expandtabs()) - len(line.expandtabs().lstrip())
        in_doctest = content.startswith(">>> ") or (in_doctest and bool(content))
        is_hidden = in_doctest or (margin is not None and (indent > margin or not content))
        if not is_hidden:
            text = _RST_BULLET.sub("", content, 1)
            is_hidden = bool(_RST_COMMENT.match(text))
            hides = is_hidden or _RST_CODE.match(text) or (text.endswith("::") and not text.startswith(".. "))
            margin = indent + len(content) - len(text) if hides else None
        yield " " * len(line) if is_hidden else line


def aligned_lines(rst: str) -> set[int]:
    """Return the numbers of the lines whose length is part of their syntax: headings and table rows."""
    lines, aligned, in_table = [line.strip() for line in rst.split("\n")], set(), False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if _RST_TABLE_RULE.fullmatch(line):
            in_table = bool(following)
        elif in_table or _RST_RULE.fullmatch(following):
            aligned.add(number)
    return aligned
