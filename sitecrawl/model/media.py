"""Media types: what a response is, and which file extensions say so to a browser."""

import re
from email.message import Message
from functools import lru_cache
from mimetypes import MimeTypes
from posixpath import splitext
from urllib.parse import unquote

from w3lib.encoding import html_to_unicode

from sitecrawl.model import urls
from sitecrawl.model.kinds import CONTROLS, Kind

HTML = "text/html"
XHTML = "application/xhtml+xml"
SVG = "image/svg+xml"
CSS = "text/css"
SCRIPT = "text/javascript"
MANIFEST = "application/manifest+json"
TEXT = "text/plain"
BINARY = "application/octet-stream"
JSON = "application/json"
PLAYLIST = "application/vnd.apple.mpegurl"
DASH = "application/dash+xml"

PAGES = frozenset({HTML, XHTML})
DOCUMENTS = PAGES | {SVG, CSS, SCRIPT, MANIFEST, PLAYLIST}  # those that are scanned for references

# Python's built-in table, never the system's: a name must not depend on the machine. Ours goes first,
# for the types that some versions lack or give another first extension.
_PYTHONS = MimeTypes()
_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument."
_EXTENSIONS = {
    HTML: (".html", ".htm"),
    XHTML: (".xhtml", ".xht"),
    SCRIPT: (".js", ".mjs"),
    MANIFEST: (".webmanifest", ".json"),
    TEXT: (".txt",),
    PLAYLIST: (".m3u8", ".m3u"),
    DASH: (".mpd",),
    "video/mp2t": (".ts", ".m2ts"),
    "application/wasm": (".wasm",),
    "application/epub+zip": (".epub",),
    "application/x-7z-compressed": (".7z",),
    f"{_OFFICE}wordprocessingml.document": (".docx",),
    f"{_OFFICE}spreadsheetml.sheet": (".xlsx",),
    f"{_OFFICE}presentationml.presentation": (".pptx",),
    f"{_OPEN_DOCUMENT}text": (".odt",),
    f"{_OPEN_DOCUMENT}spreadsheet": (".ods",),
    f"{_OPEN_DOCUMENT}presentation": (".odp",),
    "application/gzip": (".gz", ".tgz"),
    "application/xml": (".xml", ".xsl", ".rss", ".atom"),
    "text/xml": (".xml", ".xsl", ".rss", ".atom"),
    "application/rss+xml": (".xml", ".rss"),
    "application/atom+xml": (".xml", ".atom"),
    "image/avif": (".avif",),
    "image/webp": (".webp",),
    "image/x-icon": (".ico",),
    "audio/ogg": (".ogg", ".oga", ".opus"),
    "video/ogg": (".ogv", ".ogg"),
    "font/woff2": (".woff2",),
    "font/woff": (".woff",),
    "font/ttf": (".ttf",),
    "font/otf": (".otf",),
}
# Of the types that have the same first extension, the earliest in our table wins.
_BY_FIRST_EXTENSION = {extensions[0]: name for name, extensions in reversed(_EXTENSIONS.items())}
_BY_EXTENSION = _PYTHONS.types_map[True] | _BY_FIRST_EXTENSION | {".mjs": SCRIPT}
del _BY_EXTENSION[".ts"]  # as often TypeScript

_SCRIPT_TYPE = re.compile(r"(text|application)/(x-)?(java|ecma|j|live)script(1\.\d)?")
_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"GIF8": "image/gif",
    b"\xff\xd8\xff": "image/jpeg",
    b"%PDF-": "application/pdf",
}
# After a byte order mark and white space, if any: a doctype, a comment or a tag.
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!|[a-z][a-z0-9]*[\s>])", re.IGNORECASE)
_EXPECTED = {Kind.STYLE: CSS, Kind.SCRIPT: SCRIPT, Kind.MODULE: SCRIPT, Kind.MANIFEST: MANIFEST}


# What Chromium sends.
ACCEPT_PAGE = (
    "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8"
)
_ACCEPT_IMAGE = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"

_DOWNLOAD = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|csv|txt|epub"  # documents
    r"|zip|gz|tgz|bz2|xz|7z|rar"  # archives
    r"|png|jpe?g|gif|webp|avif|svg|tiff?|bmp"  # pictures
    r"|mp[34]|m4[av]|ogg|opus|flac|wav|webm|mov)$"  # sound and films
)
# One of these words, and after it the number or the name of a file. /downloads/ itself is a page.
_HANDS_OUT_FILES = re.compile(
    r"(?<![a-z])(?:download|attachment|get_?-?file|file|document|doc|bitstream|media)s?(?![a-z]).*[/=]\d"
    r"|(?<![a-z])(?:download|attachment|get_?-?file)(?![a-z]).*="
    r"|\d/download/?$"
)
_FOR_PROGRAMS = re.compile(r".*(css|javascript|json|wasm|mpegurl|dash\+xml|font.*|mp2t)")
# A type that says little, or none at all.
_VAGUE = re.compile(r"|text/plain|.*(octet-stream|download|binary|unknown)")


def accept(url: str, kind: Kind) -> str | None:
    """Return the Accept header of a browser's request for anything but a page."""
    if kind in (Kind.LINK, Kind.FRAME, Kind.OUTSIDE, Kind.PROBE) or kind in CONTROLS:
        return None

    likely = guess(url, kind)
    is_image = likely.startswith("image/") or (kind is Kind.ASSET and likely in (BINARY, HTML))
    if is_image:
        return _ACCEPT_IMAGE
    return "text/css,*/*;q=0.1" if likely == CSS else "*/*"


@lru_cache(maxsize=4096)
def is_download(url: str) -> bool:
    """Return whether a URL is named like a document, an archive, a picture or a film."""
    return bool(_DOWNLOAD.match(_extension_of(url)))


def is_data(media_type: str) -> bool:
    """Return whether a type is one in which programs export a list."""
    return media_type.endswith(("json", "xml", "csv", "tab-separated-values")) and media_type not in DOCUMENTS


def is_dash_manifest(media_type: str, url: str) -> bool:
    """Many servers don't know the type, and call such a file XML, text or bytes."""
    return media_type == DASH or (_extension_of(url) == ".mpd" and media_type not in PAGES)


def disposition_name(header: str) -> str:
    """Return the file name in a Content-Disposition header, given as Latin-1, without its folders."""
    message = Message()
    extended = re.search(r"filename\*\s*=[^;]+", header, re.IGNORECASE)  # RFC 6266, 4.3: it wins
    message["Content-Disposition"] = f"attachment; {extended[0] if extended else header}"
    name = message.get_filename() or ""
    if not extended:
        # Its charset is guessed. The space is for w3lib, which fails on bytes that end in "<meta".
        raw_name = name.encode("latin-1", "replace") + b" "
        name = unquote(html_to_unicode(None, raw_name)[1])
    return re.split(r"[/\\]", name)[-1].strip(" .")


def of_download(media_type: str, name: str) -> str:
    """Return the type of a download: that of its stated name, where the server's own says little."""
    named = _BY_EXTENSION.get(splitext(name)[1].lower())
    if named and named not in DOCUMENTS and is_vague(media_type):
        return named
    return media_type


def stated(content_type: str) -> str:
    """Return the type in a Content-Type header, or "" if it names none."""
    name = re.split(r"[;,]", content_type)[0].strip().lower()
    if name in ("unknown/unknown", "application/unknown") or not re.fullmatch(r"[\w.+-]+/[\w.+-]+", name):
        return ""
    if name.endswith("mpegurl"):
        return PLAYLIST
    return SCRIPT if _SCRIPT_TYPE.fullmatch(name) else name


def identify(content_type: str, url: str, kind: Kind, opening: bytes) -> str:
    """Return the type that a browser would take a body for, from its reference and its first bytes."""
    name = stated(content_type)
    if name not in ("", HTML, TEXT, BINARY) and kind is not Kind.MANIFEST:
        return name

    signed = sniffed(opening)
    if signed and name != BINARY:
        return signed

    markup = _MARKUP.match(opening)
    if kind in _EXPECTED and not markup:
        return _EXPECTED[kind]

    by_name = _BY_EXTENSION.get(_extension_of(url))
    # Servers that don't know a stylesheet or script call it text or bytes.
    if name != HTML and by_name in (CSS, SCRIPT, PLAYLIST):
        return by_name

    if name:
        return name
    if markup and by_name != SVG:
        return HTML
    return by_name or BINARY


def sniffed(opening: bytes) -> str | None:
    """Return the type that a body's first bytes show, if they show one."""
    return next((signed for signature, signed in _SIGNATURES.items() if opening.startswith(signature)), None)


def guess(url: str, kind: Kind) -> str:
    """Return the likeliest type of a URL that has not been fetched."""
    unknown = HTML if kind in (Kind.LINK, Kind.FRAME) else BINARY
    return _EXPECTED.get(kind) or _BY_EXTENSION.get(_extension_of(url), unknown)


def extension(name: str, media_type: str) -> str:
    """Return what to append to a file's name so that a browser reads it as `media_type`; often nothing."""
    own = splitext(name)[1].lower()
    right = _EXTENSIONS.get(media_type) or _PYTHONS.guess_all_extensions(media_type)
    if right and media_type not in (TEXT, BINARY):
        return "" if own in right else right[0]

    # A vague type: source.py and data.bin are good names, but what is no page must not open as one.
    is_misleading = _BY_EXTENSION.get(own) in (HTML, XHTML, SVG) or own in (".xht", ".shtml")
    if media_type == TEXT:
        return ".txt" if is_misleading or not own else ""
    return ".bin" if is_misleading else ""


def extensions(media_type: str) -> list[str]:
    """Return the extensions of a type without their dots, the usual one first."""
    known = _EXTENSIONS.get(media_type) or _PYTHONS.guess_all_extensions(media_type)
    return [extension.removeprefix(".") for extension in known]


def of_extension(extension: str) -> str:
    """Return the type of an extension that is given without its dot, or ""."""
    return _BY_EXTENSION.get(f".{extension}", "")


def is_for_programs(media_type: str) -> bool:
    """Return whether a type is one that no person reads or looks at by itself, such as a script or a font."""
    return bool(_FOR_PROGRAMS.fullmatch(media_type))


def is_vague(media_type: str) -> bool:
    return bool(_VAGUE.fullmatch(media_type))


def may_be_a_download(url: str) -> bool:
    """Return whether a URL is named like a download, or like a program that hands one out."""
    target = unquote(urls.target(url)).lower()
    names_one_in_its_query = any(_DOWNLOAD.search(parameter) for parameter in urls.parameters(target))
    return is_download(url) or names_one_in_its_query or bool(_HANDS_OUT_FILES.search(target))


def file_name(url: str) -> str:
    """Return the last part of a URL's path."""
    return unquote(urls.target(url).partition("?")[0].rpartition("/")[2])


def _extension_of(url: str) -> str:
    return splitext(urls.target(url).partition("?")[0])[1].lower()
