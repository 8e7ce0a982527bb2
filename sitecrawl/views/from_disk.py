"""What a folder needs besides relinking to work from file://, where each file is an origin of its own.

Browsers refuse SVG sprites and CSS masks from another origin, so those are put inside the document. A
router would ask for addresses that exist only on a server, so a page that has one gets a guard.
"""

import base64
import hashlib
import json
import re
from collections import deque
from functools import cache, lru_cache
from html import escape, unescape
from importlib import resources
from typing import Any
from urllib.parse import unquote

from sitecrawl.model import limits
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.page_text import LINK_EDGE
from sitecrawl.views import names

FRONT_PAGE = "index.html"
# Bytes of a CSS mask that is put inside its document.
LARGEST_MASK = 256 * 1024
# Samples of a page's text. This many tell the share that is lost to about a tenth.
_SAMPLES = 12
# Characters. So long a piece is hardly found elsewhere on the page by chance.
_SAMPLE_LENGTH = 24

# In a sprite: an id, or a reference to one.
_OWN_REFERENCE = re.compile(r"""(?P<opening>url\(["']?#|href="#|\bid=")(?P<id>[^"')]+)""")
_FRONT_PAGE_MARK = b"<!doctype html><!-- Made by sitecrawl, which may replace it. -->"
_HASH_OPENING = b"\n<!-- Made by sitecrawl, which may replace it while it has this hash: "
_HASH_CLOSING = b" -->\n"
_FRONT_PAGE_LINK = re.compile(rb'<a href="([^"#]*)([^"]*)"')


def data_url(body: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(body).decode()}"


def router_guard(page: Document, scripts_off: bool) -> str:
    """Return the guard's script element. It gets samples of the page's text, to tell how much is wiped."""
    samples = json.dumps([] if scripts_off else _samples(page)).replace("<", "\\u003c")
    return f"<script>{_guard()}({json.dumps(scripts_off)},{samples})</script>"


def _samples(page: Document) -> list[str]:
    """Return pieces from all over a page's text, with no white space. Each stands for an equal share."""
    pieces = page.linked_text.split(LINK_EDGE)
    outside_links = "\n".join(pieces[::2]).strip() or "\n".join(pieces)  # menus survive where articles don't

    windows = []
    for line in outside_links.splitlines():
        unspaced = "".join(line.split())
        for start in range(0, len(unspaced), _SAMPLE_LENGTH):
            windows.append(unspaced[start : start + _SAMPLE_LENGTH])

    long_enough = [window for window in windows if len(window) > _SAMPLE_LENGTH // 2] or windows
    step = max(1, len(long_enough) // _SAMPLES)
    return long_enough[::step]


def style_without_scripts(page: Document) -> str:
    """Return the style element that shows the menus which only a page's scripts could have opened."""
    return "".join(f"<style>{tool.without_scripts}</style>" for tool in page.tools if tool.without_scripts)


@cache
def _guard() -> str:
    """Return the guard's code on one line, without its comments."""
    code = (resources.files(__package__) / "router_guard.js").read_text("utf-8")
    lines = (line.strip() for line in code.splitlines())
    return " ".join(line for line in lines if line and not line.startswith("//"))


class SpriteSheet:
    """Collects the icons that one page uses, to be added to its end."""

    def __init__(self) -> None:
        self._icons: dict[str, str] = {}

    def add(self, sprite: bytes, fragment: str) -> str | None:
        """Take an icon from a sprite file, with all that it refers to. Return the "#id" that it has here."""
        elements = _elements(sprite)
        icon_id = unquote(fragment[1:])
        if icon_id not in elements:
            return None

        # Two sprites may use the same ids, so each gets a prefix of its own.
        prefix = f"sprite{hashlib.sha256(sprite).hexdigest()[:6]}-"
        wanted = deque([icon_id])
        while wanted:
            name = wanted.popleft()
            if name not in elements or prefix + name in self._icons:
                continue

            self._icons[prefix + name] = _OWN_REFERENCE.sub(rf"\g<opening>{prefix}\g<id>", elements[name])
            for reference in _OWN_REFERENCE.finditer(elements[name]):
                if reference["opening"] != 'id="':
                    wanted.append(reference["id"])

        return f"#{prefix}{fragment[1:]}"

    def markup(self) -> str:
        if not self._icons:
            return ""

        # With display:none, gradients and clip paths would not be drawn.
        hidden = 'aria-hidden="true" style="position:absolute;width:0;height:0;overflow:hidden"'
        return f"<svg {hidden}><defs>{''.join(self._icons.values())}</defs></svg>"


@lru_cache(maxsize=4)
def _elements(sprite: bytes) -> dict[str, str]:
    """Return the markup of each element that has an id, as ASCII and with nothing in it that could run."""
    from lxml import etree  # most sites have no sprite

    parser = etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
    root: Any = etree.fromstring(sprite or b" ", parser)
    if root is None:
        return {}

    etree.strip_elements(root, "{*}script", "{*}foreignObject", "{*}style", with_tail=False)
    for element in root.iter("{*}*"):
        element.tag = etree.QName(element).localname
        for name in list(element.attrib):
            if name.endswith("}href"):
                element.set("href", element.attrib.pop(name))
            elif name.startswith("on"):
                del element.attrib[name]

    with_ids = (element for element in root.iter("{*}*") if element.get("id"))
    return {element.get("id"): etree.tostring(element, with_tail=False).decode() for element in with_ids}


def front_page(path: str, fragment: str) -> bytes:
    """Return the page that leads to a folder's start page.

    It is no template, since `is_our_front_page` knows the pages of earlier saves by exactly these bytes.
    """
    href = escape(names.relative("", path) + fragment)
    markup = (
        f'<meta charset="utf-8"><meta http-equiv="refresh" content="0;url={href}"><title>Saved site</title>'
    )
    return _FRONT_PAGE_MARK + f'\n{markup}\n<a href="{href}">Open the saved site</a>\n'.encode()


def marked(markup: str) -> bytes:
    """Return a front page with a last line that has its hash, by which `is_our_front_page` knows it."""
    content = markup.encode(errors="replace") + _HASH_OPENING
    return content + hashlib.sha256(content).hexdigest().encode() + _HASH_CLOSING


def is_our_front_page(path: str) -> bool:
    """Return whether a file is one that `front_page` or `marked` made, and that nobody has edited."""
    try:
        with open(path, "rb") as file:
            content = file.read(limits.DOCUMENT_SIZE)
    except OSError:
        return False

    markup, has_hash, _ = content.rpartition(_HASH_OPENING)
    if has_hash:
        return content == marked(markup.decode(errors="replace"))

    link = _FRONT_PAGE_LINK.search(content)
    if not link:
        return False

    target, fragment = (unescape(part.decode(errors="replace")) for part in link.groups())
    return content == front_page(unquote(target), fragment)
