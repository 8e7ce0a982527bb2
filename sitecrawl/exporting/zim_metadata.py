"""What a library shows of a ZIM file: its title, description, language, date and icon."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO

from PIL import Image, ImageDraw, ImageOps

from sitecrawl import __version__
from sitecrawl.exporting import languages
from sitecrawl.mirror import names
from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.tags import Tag
from sitecrawl.storage.view import SiteView

ICON_SIZE = 48
_TITLE, _DESCRIPTION = 30, 80  # the most characters that openZIM's conventions allow
_LARGEST_ICON = 2048  # pixels a side
_ICON_FORMATS = ("PNG", "ICO", "GIF", "JPEG", "WEBP")
_SEPARATOR = re.compile(r" [-|–—·:]+ ")


def language(front: Capture, page: Document | None) -> str | None:
    """Return the ISO 639-3 code of the language that the front page states."""
    stated = page.language if page else ""
    return languages.three_letter_code(stated or front.header("content-language") or "")


def fields(view: SiteView, front: Capture, code: str, page: Document | None) -> dict[str, str]:
    host, title = urls.host(front.url), " ".join(((page.title if page else None) or "").split())
    name = _meta(page, "og:site_name") or title
    if len(name) > _TITLE:
        name = _SEPARATOR.split(name)[-1]
    return {
        "Name": f"{names.site_folder(front.url)}_{code}",
        "Title": _cut(name or host, _TITLE),
        "Description": _cut(_meta(page, "description") or f"A copy of {host}", _DESCRIPTION),
        "Language": code,
        "Creator": host,
        "Publisher": "sitecrawl",
        "Date": datetime.fromtimestamp(view.last_run.started, UTC).date().isoformat(),
        "Source": front.url,
        "Scraper": f"sitecrawl {__version__}",
        "Tags": "_ftindex:yes",
    }


def _tags(page: Document | None, name: str) -> list[Tag]:
    written = re.findall(rf"<{name}\s[^<>]*+>", page.source.text, re.IGNORECASE) if page else []
    return [Tag(tag, 0) for tag in written]


def _meta(page: Document | None, name: str) -> str:
    named = (tag for tag in _tags(page, "meta") if name in (tag.attr("name"), tag.attr("property")))
    return next((" ".join((tag.attr("content") or "").split()) for tag in named), "")


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def icon(view: SiteView, page: Document | None) -> bytes:
    """Return the site's largest icon as a PNG of the size that readers want, or else a plain one."""
    stated = [tag.attr("href") for tag in _tags(page, "link") if "icon" in (tag.attr("rel") or "").lower()]
    base = page.base if page else urls.Base(view.start)
    usable = [image for href in [*stated, "/favicon.ico"] if href and (image := _image(view, base, href))]
    best = max(usable, key=lambda image: min(image.size), default=None) or _plain_icon()
    ImageOps.pad(best, (ICON_SIZE, ICON_SIZE), Image.Resampling.LANCZOS).save(png := BytesIO(), "PNG")
    return png.getvalue()


def _image(view: SiteView, base: urls.Base, href: str) -> Image.Image | None:
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):  # Pillow raises each
        url = base.url_of(href)
        if url and (found := view.find(url)) and found.capture.size <= limits.MIB:
            image = Image.open(BytesIO(view.site.body(found.capture.sha256) or b""), formats=_ICON_FORMATS)
            return image.convert("RGBA") if max(image.size) <= _LARGEST_ICON else None
    return None


def _plain_icon() -> Image.Image:
    """Draw a sheet of paper with three lines on it."""
    image = Image.new("RGBA", (ICON_SIZE, ICON_SIZE), "steelblue")
    draw = ImageDraw.Draw(image)
    draw.rectangle((12, 8, 35, 39), "white")
    for top in (15, 22, 29):
        draw.rectangle((16, top, 31, top + 2), "steelblue")
    return image
