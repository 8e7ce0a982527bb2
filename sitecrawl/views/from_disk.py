"""What a folder needs besides relinking to work from file://, where each file is an origin of its own.

Browsers refuse SVG sprites and CSS masks from another origin, so those are put inside the document. A
router would ask for addresses that exist only on a server, so a page that has one gets a guard.
"""

import base64
import hashlib
import json
import re
from contextlib import suppress
from functools import cache, lru_cache
from html import escape, unescape
from importlib import resources
from typing import Any
from urllib.parse import unquote

from sitecrawl.parsing.document import Document
from sitecrawl.parsing.page_text import LINK_EDGE
from sitecrawl.views import names

LARGEST_MASK = 256 * 1024
# Samples of a page's text. This many tell the share that is lost to about a tenth.
_SAMPLES = 12
# Characters. So long a piece is hardly found elsewhere on the page by chance.
_SAMPLE_LENGTH = 24
_OWN_REFERENCE = re.compile(r"""(url\(["']?#|href="#|\bid=")([^"')]+)""")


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
    lines = ["".join(line.split()) for line in outside_links.splitlines()]
    windows = [line[at : at + _SAMPLE_LENGTH] for line in lines for at in range(0, len(line), _SAMPLE_LENGTH)]
    long_enough = [window for window in windows if len(window) > _SAMPLE_LENGTH // 2] or windows
    return long_enough[:: max(1, len(long_enough) // _SAMPLES)]


def style_without_scripts(page: Document) -> str:
    """Return the style element that shows the menus which only a page's scripts could have opened."""
    return "".join(f"<style>{tool.without_scripts}</style>" for tool in page.tools if tool.without_scripts)


@cache
def _guard() -> str:
    lines = (resources.files(__package__) / "router_guard.js").read_text("utf-8").splitlines()
    return " ".join(line.strip() for line in lines if line.strip() and not line.strip().startswith("//"))


class SpriteSheet:
    """Collects the icons that one page uses, to be added to its end."""

    def __init__(self) -> None:
        self._icons: dict[str, str] = {}

    def add(self, sprite: bytes, fragment: str) -> str | None:
        """Take an icon from a sprite file, with all that it refers to. Return the "#id" that it has here."""
        prefix, wanted = f"sprite{hashlib.sha256(sprite).hexdigest()[:6]}-", [unquote(fragment[1:])]
        elements = _elements(sprite)
        if wanted[0] not in elements:
            return None
        for name in wanted:
            if name in elements and prefix + name not in self._icons:
                self._icons[prefix + name] = _OWN_REFERENCE.sub(rf"\1{prefix}\2", elements[name])
                wanted += [
                    found[2] for found in _OWN_REFERENCE.finditer(elements[name]) if found[1] != 'id="'
                ]
        return f"#{prefix}{fragment[1:]}"

    def markup(self) -> str:
        # With display:none, gradients and clip paths would not be drawn.
        hidden = 'aria-hidden="true" style="position:absolute;width:0;height:0;overflow:hidden"'
        return f"<svg {hidden}><defs>{''.join(self._icons.values())}</defs></svg>" if self._icons else ""


@lru_cache(maxsize=4)
def _elements(sprite: bytes) -> dict[str, str]:
    """Return the markup of each element that has an id, as ASCII and with nothing in it that could run."""
    from lxml import etree  # most sites have no sprite

    root: Any = etree.fromstring(
        sprite or b" ", etree.XMLParser(recover=True, resolve_entities=False, remove_comments=True)
    )
    if root is None:
        return {}
    etree.strip_elements(root, "{*}script", "{*}foreignObject", "{*}style", with_tail=False)
    for element in root.iter("{*}*"):
        element.tag = etree.QName(element).localname
        for name in [name for name in element.attrib if name.startswith("on") or name.endswith("}href")]:
            value = element.attrib.pop(name)
            if name.endswith("}href"):
                element.set("href", value)
    return {
        e.get("id"): etree.tostring(e, with_tail=False).decode() for e in root.iter("{*}*") if e.get("id")
    }


FRONT_PAGE = "index.html"
_MARK = b"<!doctype html><!-- Made by sitecrawl, which may replace it. -->"


def front_page(path: str, fragment: str) -> bytes:
    href = escape(names.relative("", path) + fragment)
    markup = (
        f'<meta charset="utf-8"><meta http-equiv="refresh" content="0;url={href}"><title>Saved site</title>'
    )
    return _MARK + f'\n{markup}\n<a href="{href}">Open the saved site</a>\n'.encode()


def is_our_front_page(path: str) -> bool:
    """Return whether a file is one that `front_page` made, and that nobody has edited."""
    with suppress(OSError), open(path, "rb") as file:
        content = file.read(20_000)
        if found := re.search(rb'<a href="([^"#]*)([^"]*)"', content):
            target, fragment = (unescape(part.decode(errors="replace")) for part in found.groups())
            return content == front_page(unquote(target), fragment)
    return False
