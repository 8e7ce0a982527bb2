"""What a library shows of a ZIM file: its title, description, language, date and icon."""

import re
from datetime import UTC, datetime
from io import BytesIO

from PIL import Image, ImageDraw, ImageOps

from sitecrawl import __version__
from sitecrawl.model import limits, urls
from sitecrawl.model.captures import Capture
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.tags import Tag
from sitecrawl.storage.about import About
from sitecrawl.storage.view import SiteView
from sitecrawl.views import names

# Pixels a side, as readers want an icon.
ICON_SIZE = 48
# Pixels a side. A larger image is not decoded to make the icon.
_LARGEST_ICON = 2048
# Characters of the title that openZIM's conventions allow.
_LONGEST_TITLE = 30
# Characters of the description that they allow.
_LONGEST_DESCRIPTION = 80
# Characters of the long description that they allow.
_LONGEST_LONG_DESCRIPTION = 4000

_ICON_FORMATS = ("PNG", "ICO", "GIF", "JPEG", "WEBP")
_SEPARATOR = re.compile(r" [-|–—·:]+ ")


def stated_language(front: Capture, page: Document | None) -> str | None:
    """Return the ISO 639-3 code of the language that the front page states."""
    stated = page.language if page else ""
    return three_letter_code(stated or front.header("content-language") or "")


def metadata(
    view: SiteView, front: Capture, code: str, page: Document | None, about: About
) -> dict[str, str]:
    host = urls.host(front.url)
    title = page.title if page else None
    name = _meta(page, "og:site_name") or " ".join((title or "").split())
    if len(name) > _LONGEST_TITLE:  # of "Page - Site", the site's name is kept
        name = _SEPARATOR.split(name)[-1]

    description = about.description or _meta(page, "description") or f"A copy of {host}"
    fields = {
        "Name": f"{names.site_folder(front.url)}_{code}",
        "Title": _cut(about.title or name or host, _LONGEST_TITLE),
        "Description": _cut(description, _LONGEST_DESCRIPTION),
        "Language": code,
        "Creator": about.creator or host,
        "Publisher": "sitecrawl",
        "Date": datetime.fromtimestamp(view.last_run.started, UTC).date().isoformat(),
        "Source": front.url,
        "Scraper": f"sitecrawl {__version__}",
        "Tags": "_ftindex:yes",
    }
    if about.rights:
        fields["License"] = about.rights
    if len(about.description) > _LONGEST_DESCRIPTION or len(about.title) > _LONGEST_TITLE:
        whole = f"{about.title}: {description}" if len(about.title) > _LONGEST_TITLE else description
        fields["LongDescription"] = _cut(whole, _LONGEST_LONG_DESCRIPTION)
    return fields


def _tags(page: Document | None, name: str) -> list[Tag]:
    written = re.findall(rf"<{name}\s[^<>]*+>", page.source.text, re.IGNORECASE) if page else []
    return [Tag(tag, 0) for tag in written]


def _meta(page: Document | None, name: str) -> str:
    for tag in _tags(page, "meta"):
        if name in (tag.attr("name"), tag.attr("property")):
            return " ".join((tag.attr("content") or "").split())
    return ""


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def icon(view: SiteView, page: Document | None) -> bytes:
    """Return the site's largest icon as a PNG of the size that readers want, or else a plain one."""
    stated = [tag.attr("href") for tag in _tags(page, "link") if "icon" in (tag.attr("rel") or "").lower()]
    base = page.base if page else urls.Base(view.start)
    images = [_image(view, base, href) for href in [*stated, "/favicon.ico"] if href]
    largest = max(filter(None, images), key=lambda image: min(image.size), default=None)

    png = BytesIO()
    scaled = ImageOps.pad(largest or _plain_icon(), (ICON_SIZE, ICON_SIZE), Image.Resampling.LANCZOS)
    scaled.save(png, "PNG")
    return png.getvalue()


def _image(view: SiteView, base: urls.Base, href: str) -> Image.Image | None:
    """Return the image that a link leads to, if the copy has it and it can serve as an icon."""
    try:
        url = base.url_of(href)
        found = view.find(url) if url else None
        if not found or found.capture.size > limits.MIB:
            return None

        image = Image.open(BytesIO(view.site.read(found.capture) or b""), formats=_ICON_FORMATS)
        return image.convert("RGBA") if max(image.size) <= _LARGEST_ICON else None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):  # Pillow raises each
        return None


def _plain_icon() -> Image.Image:
    """Draw a sheet of paper with three lines on it."""
    image = Image.new("RGBA", (ICON_SIZE, ICON_SIZE), "steelblue")
    draw = ImageDraw.Draw(image)
    draw.rectangle((12, 8, 35, 39), "white")
    for top in (15, 22, 29):
        draw.rectangle((16, top, 31, top + 2), "steelblue")
    return image


# Each two-letter code of a language, with its code in ISO 639-3.
_PAIRS = """
aa:aar ab:abk ae:ave af:afr ak:aka am:amh an:arg ar:ara as:asm av:ava ay:aym az:aze ba:bak be:bel bg:bul
bi:bis bm:bam bn:ben bo:bod br:bre bs:bos ca:cat ce:che ch:cha co:cos cr:cre cs:ces cu:chu cv:chv cy:cym
da:dan de:deu dv:div dz:dzo ee:ewe el:ell en:eng eo:epo es:spa et:est eu:eus fa:fas ff:ful fi:fin fj:fij
fo:fao fr:fra fy:fry ga:gle gd:gla gl:glg gn:grn gu:guj gv:glv ha:hau he:heb hi:hin ho:hmo hr:hrv ht:hat
hu:hun hy:hye hz:her ia:ina id:ind ie:ile ig:ibo ii:iii ik:ipk in:ind io:ido is:isl it:ita iu:iku iw:heb
ja:jpn jv:jav ka:kat kg:kon ki:kik kj:kua kk:kaz kl:kal km:khm kn:kan ko:kor kr:kau ks:kas ku:kur kv:kom
kw:cor ky:kir la:lat lb:ltz lg:lug li:lim ln:lin lo:lao lt:lit lu:lub lv:lav mg:mlg mh:mah mi:mri mk:mkd
ml:mal mn:mon mr:mar ms:msa mt:mlt my:mya na:nau nb:nob nd:nde ne:nep ng:ndo nl:nld nn:nno no:nor nr:nbl
nv:nav ny:nya oc:oci oj:oji om:orm or:ori os:oss pa:pan pi:pli pl:pol ps:pus pt:por qu:que rm:roh rn:run
ro:ron ru:rus rw:kin sa:san sc:srd sd:snd se:sme sg:sag sh:hbs si:sin sk:slk sl:slv sm:smo sn:sna so:som
sq:sqi sr:srp ss:ssw st:sot su:sun sv:swe sw:swa ta:tam te:tel tg:tgk th:tha ti:tir tk:tuk tl:tgl tn:tsn
to:ton tr:tur ts:tso tt:tat tw:twi ty:tah ug:uig uk:ukr ur:urd uz:uzb ve:ven vi:vie vo:vol wa:wln wo:wol
xh:xho yi:yid yo:yor za:zha zh:zho zu:zul
"""
_THREE_LETTERS = dict(pair.split(":") for pair in _PAIRS.split())


def three_letter_code(tag: str) -> str | None:
    """Return the code for a tag such as "pt-BR", unless the tag names no language."""
    first = re.split(r"[-_, ]", tag.strip().lower())[0]
    return first if re.fullmatch("[a-z]{3}", first) else _THREE_LETTERS.get(first)
