"""Changing a page's tree into one of which Markdown can say all."""

import re
from collections.abc import Iterator
from itertools import islice

from turbohtml import Element, Node, Text

# What a reader does not read. Line numbers and the marks for a link to a heading come from generators.
_UNREAD = (
    "script, style, template, svg, annotation, "
    "pre :is(.linenos, .lineno, .ln, .lnt), td:is(.linenos, .gutter, .rouge-gutter), a.headerlink"
)
_PERMALINK = re.compile(r"[\s#¶§🔗\u200b]*")
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:(?:mw-)?highlight-(?:lang-|source-)?|lang(?:uage)?-|brush:\s*|sourceCode )([\w+#-]+)"
)
_NO_LANGUAGE = ("default", "none", "text", "plaintext", "ltr", "rtl", "container")
# What the cells of a table of data hardly ever hold.
_OF_A_LAYOUT = "ul, ol, dl, hr, blockquote, form, p ~ p, br ~ br ~ br"
# How a formula's two parts are joined in plain text.
_OPERATORS = {"mfrac": "/", "msup": "^", "msub": "_"}
# Elements around a <pre> that may name its language.
_AROUND_CODE = 4
# Columns or rows that one cell may span. It bounds the cells that are added.
_LONGEST_SPAN = 50


def tidy(body: Element) -> None:
    for formula in body.select("math"):
        _spell_formula(formula)
    body.remove(_UNREAD)
    body.strip_tags("sup:has(a)")  # the mark of a footnote, and no power
    for control in body.select("label, button"):  # only the page's style keeps a row of them apart
        control.append(Text(" "))
    for mark in body.select(f":is({_HEADINGS}, dt) a[href^='#']"):
        if _PERMALINK.fullmatch(mark.text):
            mark.decompose()

    _tidy_pictures(body)
    _link_to_what_is_embedded(body)
    for card in body.select(f"a[href]:has({_HEADINGS})"):
        _move_link_into_heading(card)
    for block in body.select("pre"):
        _name_language(block)
    for table in reversed(body.select("table")):
        _tidy_table(table)

    for choices in body.select("select"):
        choices.tag = "ul"
        for choice in choices.select("option"):
            choice.tag = "li"


def _spell_formula(formula: Element) -> None:
    source = formula.select_one("annotation[encoding*=tex]")
    if tex := (source.text if source else formula.attr("alttext")):
        formula.tag = "code"
        formula.set_text(f"${tex.strip()}$")
        return

    for pair in reversed(formula.select(", ".join(_OPERATORS))):
        texts = [part.text.strip() for part in pair.children if isinstance(part, Element)]
        pair.set_text(_OPERATORS[pair.tag].join(text if text.isalnum() else f"({text})" for text in texts))


def _tidy_pictures(body: Element) -> None:
    """A picture that a script would load has its address in another attribute."""
    body.remove("noscript:not(:has(img)), img + noscript")
    for picture in body.select("img"):
        source = picture.attr("data-src") or picture.attr("data-lazy-src") or picture.attr("src") or ""
        if not source or source.startswith("data:"):
            candidates = (picture.attr("srcset") or picture.attr("data-srcset") or "").split()
            source = candidates[0].rstrip(",") if candidates else ""

        if source:
            picture.attrs["src"] = source
        else:  # it is in the page itself, as many kilobytes of letters
            picture.tag = "span"
            picture.set_text(picture.attr("alt") or "")


def _link_to_what_is_embedded(body: Element) -> None:
    for element in body.select("iframe[src], frame[src], video, audio, embed[src], object[data], area[href]"):
        inner = element.select_one("source[src]") or element
        address = element.attr("src") or element.attr("data") or element.attr("href") or inner.attr("src")
        if address:
            text = element.attr("title") or element.attr("alt") or element.attr("name") or address
            paragraph = Element("p")
            paragraph.append(_link(address, text))
            element.replace_with(paragraph)


def _link(address: str, text: str = "") -> Element:
    link = Element("a", {"href": address})
    link.set_text(text)
    return link


def _move_link_into_heading(card: Element) -> None:
    """A link in Markdown holds one line."""
    heading = card.select_one(_HEADINGS)
    assert heading
    heading.wrap_children(_link(card.attr("href") or ""))
    card.tag = "div"


def _name_language(block: Element) -> None:
    code = block.select_one("code")
    language = next(_languages([*filter(None, [code]), block, *islice(block.ancestors, _AROUND_CODE)]), None)
    block.attrs["class"] = f"language-{language}" if language else ""
    if code:
        code.attrs["class"] = block.attr("class")


def _languages(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Element):
            named = [
                node.attr("data-lang") or node.attr("data-language"),
                *_LANGUAGE.findall(node.attr("class") or ""),
            ]
            yield from (name for name in named if name and name not in _NO_LANGUAGE)


def _tidy_table(table: Element) -> None:
    """A table in Markdown is a grid of single lines. One that lays out a page becomes plain blocks."""
    rows = [row for row in table.select("tr") if row.closest("table") == table]
    for caption in table.select("caption"):
        caption.tag = "p"
        table.insert_before(caption.extract())

    if not table.text.strip() and not table.select_one("img"):
        table.decompose()
    elif _holds_blocks(table, rows):
        _label_cells(rows)
        for part in table.select("thead, tbody, tfoot, tr, th, td"):
            if part.closest("table") == table:
                part.tag = "div"
        table.tag = "div"
        table.add_class("was-a-table")
    elif table.select_one("[colspan], [rowspan]"):
        _fill_spans(rows)


def _holds_blocks(table: Element, rows: list[Element]) -> bool:
    """A table with headings is one of data, and stays a grid unless a cell cannot be one line."""
    if table.attr("role") == "presentation" or table.select_one(f"table, pre, div.was-a-table, {_HEADINGS}"):
        return True
    if table.select_one("th"):
        return False
    return len(rows) < 2 or bool(table.select_one(_OF_A_LAYOUT))


def _label_cells(rows: list[Element]) -> None:
    """Move each column's heading into its cells, as they will no longer stand under it."""
    grid = [[cell for cell in row.select("th, td") if cell.parent == row] for row in rows]
    if len(grid) < 2 or any(cell.tag == "td" for cell in grid[0]) or len(set(map(len, grid))) > 1:
        return

    for cells in grid[1:]:
        for heading, cell in zip(grid[0], cells, strict=True):
            if heading.text.strip():
                label = Element("b")
                label.set_text(f"{heading.text.strip()}:")
                cell.insert(0, Text(" "))
                cell.insert(0, label)
    rows[0].decompose()


def _fill_spans(rows: list[Element]) -> None:
    """Put an empty cell wherever another reaches, so that each cell stays in its column."""
    covered: set[tuple[int, int]] = set()
    for number, row in enumerate(rows):
        column = 0
        for cell in row.select("th, td"):
            while (number, column) in covered:
                cell.insert_before(Element("td"))
                column += 1

            height = _span(cell, "rowspan")
            width = _span(cell, "colspan")
            covered.update(
                (number + down, column + across) for down in range(height) for across in range(width)
            )
            column += 1
        while (number, column) in covered:
            row.append(Element("td"))
            column += 1


def _span(cell: Element, name: str) -> int:
    written = (cell.attr(name) or "").strip()
    cell.attrs.pop(name, None)
    return min(int(written), _LONGEST_SPAN) or 1 if re.fullmatch(r"[0-9]{1,9}", written) else 1
