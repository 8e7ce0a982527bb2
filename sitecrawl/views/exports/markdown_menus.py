"""Telling a site's menus and footers from its pages' own text, by how many pages have each line.

Markup only lowers the number that it takes. A line that no other page has is kept wherever it stands, unless
its own page repeats its words, as a table of contents does.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from sitecrawl.views.exports.markdown_pages import Line, without_destinations

# Pages that must share a line in a menu, if it has words outside its links. Two may quote one notice.
_PAGES_FOR_A_MENU = 3
# Characters. A longer line may be a paragraph that a small site shows on its front page too.
_LONGEST_USUAL = 250
# Pages that must share such a line.
_PAGES_FOR_A_PARAGRAPH = 5
# Words of a label such as "Parameters", which belongs to what follows it though all pages have it.
_LONGEST_LABEL = 3

_WORD = re.compile(r"[^\W_]+")
_LINK = re.compile(r"!?\[(?:[^\[\]\\]|\\.|\[[^\[\]]*\])*\]")
_TABLE_RULE = re.compile(r"[\s>]*\|[-:| ]+\|")


class SharedLines:
    """Counts the lines of a site's pages, and then takes the shared ones out of each."""

    def __init__(self) -> None:
        self._pages = 0
        self._anywhere = Counter[bytes]()  # pages that have each line
        self._outside_menus = Counter[bytes]()

    def count(self, lines: Iterable[tuple[str, bytes, bool]]) -> None:
        places = {(key, is_in_a_menu) for _, key, is_in_a_menu in lines}
        self._pages += 1
        self._anywhere.update({key for key, _ in places})
        self._outside_menus.update(key for key, is_in_a_menu in places if not is_in_a_menu)

    @cached_property
    def _on_most_pages(self) -> set[bytes]:
        fewest = max(2, self._pages // 2 + 1)
        return {key for key, pages in self._outside_menus.items() if key and pages >= fewest}

    def divide(self, fields: list[tuple[str, bytes, bool]]) -> tuple[str, str]:
        """Return a page's own text, and what was taken out of it."""
        on_most_pages = self._on_most_pages
        in_doubt = [
            index for index, (_, key, in_menu) in enumerate(fields) if in_menu or key in on_most_pages
        ]
        kept = [text for text, _, _ in fields]
        for index in in_doubt:
            kept[index] = ""
        own_text = "\n".join(kept).casefold()

        dropped = []
        for index in in_doubt:
            line = Line(*fields[index])
            if line.key and self._is_own(line, fields, index, own_text):
                kept[index] = line.text.lstrip() if line.is_in_a_menu else line.text
            else:
                dropped.append(line.text)
        return _joined(kept), "\n".join(dropped)

    def _is_own(self, line: Line, fields: list[tuple[str, bytes, bool]], index: int, own_text: str) -> bool:
        reading = without_destinations(line.text)
        words_outside_links = _WORD.findall(_LINK.sub("", reading))
        if line.is_in_a_menu:
            return self._is_own_in_a_menu(line, reading, bool(words_outside_links), own_text)

        if len(reading) > _LONGEST_USUAL and self._outside_menus[line.key] < _PAGES_FOR_A_PARAGRAPH:
            return True
        if reading.lstrip(" >").startswith("|"):
            return self._is_in_an_own_table(fields, index)

        is_a_label = reading.startswith("#") or len(words_outside_links) <= _LONGEST_LABEL
        has_no_link = words_outside_links and "]" not in reading
        return bool(is_a_label and has_no_link) and self._is_among_own_lines(fields, index)

    def _is_own_in_a_menu(self, line: Line, reading: str, has_plain_words: bool, own_text: str) -> bool:
        pages = self._anywhere[line.key]
        fewest = min(_PAGES_FOR_A_MENU, self._pages // 2 + 1) if has_plain_words else 2
        if pages >= max(fewest, 2):
            return False
        is_a_picture = "![" in reading
        return is_a_picture or not all(word in own_text for word in _WORD.findall(reading.casefold()))

    def _is_shared(self, field: tuple[str, bytes, bool]) -> bool:
        _, key, is_in_a_menu = field
        return is_in_a_menu or key in self._on_most_pages

    def _is_among_own_lines(self, fields: list[tuple[str, bytes, bool]], index: int) -> bool:
        """Return whether a label has some of the page's own text before it, and heads more."""
        following = (fields[later] for later in range(index + 1, len(fields)) if fields[later][1])
        earlier = (fields[before] for before in range(index - 1, -1, -1) if fields[before][1])
        headed = next((field for field in following if not field[0].startswith(("|", "#"))), None)
        is_a_table = any(field[0].startswith("|") for field in fields[index + 1 : index + 3])
        heads_own_text = is_a_table or (headed is not None and not self._is_shared(headed))
        return heads_own_text and not all(map(self._is_shared, earlier))

    def _is_in_an_own_table(self, fields: list[tuple[str, bytes, bool]], index: int) -> bool:
        """A table keeps its heading, and each of its rows, if any row is the page's own."""
        for step in (1, -1):
            other = index + step
            while 0 <= other < len(fields) and fields[other][0].lstrip(" >").startswith("|"):
                if not self._is_shared(fields[other]) and not _TABLE_RULE.fullmatch(fields[other][0]):
                    return True
                other += step
        return False


def _joined(lines: list[str]) -> str:
    """Join lines with at most one blank line between two. A block of code keeps its own."""
    joined = []
    is_after_a_blank = True
    for line in lines:
        if line or not is_after_a_blank:
            joined.append(line)
        is_after_a_blank = not line
    return "\n".join(joined).rstrip()
