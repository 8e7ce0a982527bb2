"""The places in a page that links lead to.

Which those are is known only once all pages are read. So each named place gets a mark in the page's text,
and at the end a mark becomes an anchor or goes.
"""

import re
from collections.abc import Iterable
from itertools import chain

from turbohtml import Element, Text

# Stands on both sides of a place's number. No page has this character.
MARK = "\U0010fffc"
_NUMBERED = re.compile(f"{MARK}([0-9]+){MARK}")
_ONLY_MARKS = re.compile(f"(?<=\n\n)(?:{MARK}[0-9]+{MARK})+\n\n")
_UNFIT = re.compile(r"[^\w.:-]")


def spelt(name: str) -> str:
    """Return a place's name so that it needs no escape in a link or an attribute."""
    return _UNFIT.sub("_", name)


def mark(body: Element) -> list[str]:
    """Put a mark after the first text of each named place, and return their names."""
    names: list[str] = []
    for place in body.select(":is([id], a[name]):not(pre *)"):
        nodes = chain(place.descendants, place.following)
        text = next((node for node in nodes if isinstance(node, Text) and node.data.strip()), None)
        if text is None:
            continue

        number = f"{MARK}{len(names)}{MARK}"
        names.append(place.attr("id") or place.attr("name") or "")
        assert text.parent
        code = text.parent.closest("pre") or text.parent.closest("code, tt, kbd, samp")
        if code:  # in which an anchor would be text
            code.insert_before(Text(number))
        else:
            words = text.data.rstrip()
            text.data = words + number + text.data[len(words) :]
    return names


def unmarked(markdown: str) -> str:
    return _NUMBERED.sub("", markdown)


def with_anchors(markdown: str, names: list[str], linked: Iterable[str], prefix: str) -> tuple[str, str]:
    """Return a page's text with an anchor at each linked place, and the anchors that found no place in it."""
    waiting = set(linked)

    def anchor(name: str) -> str:
        return f'<a id="{prefix}{spelt(name)}"></a>'

    def replace(found: re.Match[str]) -> str:
        name = names[int(found[1])]
        if name not in waiting:
            return ""
        waiting.remove(name)
        return anchor(name)

    def replace_paragraph(found: re.Match[str]) -> str:
        anchors = _NUMBERED.sub(replace, found[0])
        return anchors if anchors.strip() else ""

    text = _NUMBERED.sub(replace, _ONLY_MARKS.sub(replace_paragraph, markdown))
    return text, "".join(map(anchor, sorted(waiting)))
