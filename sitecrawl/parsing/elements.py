"""Which elements and attributes hold references, from the HTML and SVG standards.

The HTML and XML scanners both ask here, so a new attribute is one row.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol

from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import css, file_names, menus, scripts, url_lists
from sitecrawl.parsing.references import Edit, Fix, Fixes, Part, Reference, Region, fixed, references
from sitecrawl.parsing.tags import Scanner, Tag, label

ANY = "*"


class TagEditor(Protocol):
    """Edits a page beyond its addresses, once each reference has its target."""

    def edit(self, element: Tag, own: Sequence[Reference]) -> Iterable[Edit | None]:
        """Return the edits to one of the elements in `EDITED`. Those of a form come in the page's order."""

    def finish(self, markup: str) -> Iterable[Edit | None]:
        """Return the edits to the page as a whole."""


class Context:
    """What one document's elements share."""

    def __init__(
        self,
        scan_html: Callable[[str, "Context"], Sequence[Part]],
        lost_charset: str | None,
        own_anchors: bool,
        controls: bool,
    ) -> None:
        self.scan_html = scan_html
        self.lost_charset = lost_charset  # the one that scripts inherited, if the page is stored in another
        self.own_anchors = own_anchors  # whether every link to "#part" must be among the references
        self.controls = controls  # whether a `TagEditor` must get every control of a form
        self.nesting = 0
        # What the scan finds.
        self.base: str | None = None
        self.title: str | None = None
        self.meta: dict[str, str] = {}
        self.prefixes: dict[str, Reference] = {}
        self.code: list[str] = []  # inline scripts, JSON and data attributes, which may name files
        self.tags: list[str] = []  # the start tags that were read in full
        self.first_script: int | None = None
        self.forwards: list[Reference] = []  # these count only if the page has nothing else to offer
        self.refresh: Reference | None = None  # where a <meta> sends a browser within a few seconds
        self.has_form = False
        self.has_list = False  # that drops down
        self.variables: dict[str, str] = {}  # of a playlist
        # For the rewriting.
        self.new_base: str | None = None  # None takes <base href> out
        self.editor: TagEditor | None = None

    def edit(self, element: Tag, parts: Sequence[Part]) -> Iterable[Edit | None]:
        return self.editor.edit(element, list(references(parts))) if self.editor else ()


Syntax = Kind | Scanner | None
Rule = Kind | Callable[[Tag], Syntax]

_RELS = {
    "stylesheet": Kind.STYLE,
    "modulepreload": Kind.MODULE,
    "manifest": Kind.MANIFEST,
    **dict.fromkeys(("icon", "apple-touch-icon", "apple-touch-icon-precomposed"), Kind.ASSET),
    **dict.fromkeys(("apple-touch-startup-image", "mask-icon", "fluid-icon", "image_src"), Kind.ASSET),
    **dict.fromkeys(("pingback", "webmention", "edituri", "profile"), Kind.LIVE),
    **dict.fromkeys(("preconnect", "dns-prefetch"), None),
}
_PRELOADS = {"style": Kind.STYLE, "script": Kind.SCRIPT}
_META_IMAGES = {"og:image", "og:image:url", "og:image:secure_url", "twitter:image", "msapplication-tileimage"}
_LOOKS_LIKE_A_FILE = re.compile(r"\s*+[^\s\[\]]*?(/|\.[A-Za-z]\w{1,4}\b)")
_NO_ADDRESS = re.compile(r"[{}<>]|^\s*(?:true|false|yes|no|lazy|[01]|n/a|\d+/\d+/\d+)\s*$", re.IGNORECASE)
_MEDIA = {"img", "source", "video", "audio", "iframe", "script"}


def _lower(element: Tag, name: str) -> str:
    return (element.attr(name) or "").strip().lower()


def _link(element: Tag) -> Syntax:
    rels = _lower(element, "rel").split()
    for rel, kind in _RELS.items():
        if rel in rels:
            return kind
    if "preload" in rels or ("prefetch" in rels and _lower(element, "as") not in ("", "document")):
        return _PRELOADS.get(_lower(element, "as"), Kind.ASSET)
    return Kind.LINK


def _script(element: Tag) -> Syntax:
    return Kind.MODULE if _lower(element, "type") == "module" else Kind.SCRIPT


def _form(element: Tag) -> Syntax:
    posts = "post" in (_lower(element, "method"), _lower(element, "formmethod"))
    return Kind.LIVE if posts else Kind.ADDRESS


def _meta(element: Tag) -> Syntax:
    if _lower(element, "http-equiv") == "refresh":
        return url_lists.refresh
    return Kind.ASSET if (_lower(element, "property") or _lower(element, "name")) in _META_IMAGES else None


def _param(element: Tag) -> Syntax:
    return Kind.ASSET if _lower(element, "name") in ("movie", "src", "filename", "url") else None


def _lazy(element: Tag) -> Syntax:
    """Read a lazy-loading attribute. No standard covers these, so only a media element is taken on trust."""
    kind = Kind.FRAME if element.tag == "iframe" else Kind.ASSET

    def scan(value: str) -> Sequence[Part]:
        if "url(" in value:
            return css.scan(value)
        likely = value.strip() if element.tag in _MEDIA else _LOOKS_LIKE_A_FILE.match(value)
        return [Reference(value, kind, 0, len(value))] if likely and not _NO_ADDRESS.search(value) else []

    return scan


def _srcset(value: str) -> Sequence[Part]:
    return () if _PLACEHOLDER.search(value) else url_lists.srcset(value)


def _always(scanner: Scanner) -> Rule:
    return lambda element: scanner


def _rules(attributes: str, **by_tags: Rule) -> dict[str, dict[str, Rule]]:
    """Make rows of the table. Each keyword is tags joined by "_", and `any` stands for every other tag."""
    row = {ANY if t == "any" else t: rule for tags, rule in by_tags.items() for t in tags.split("_")}
    return dict.fromkeys(attributes.split(), row)


STYLE_ATTRIBUTES = (
    "style",
    "fill",
    "stroke",
    "filter",
    "mask",
    "clip-path",
    "cursor",
    "marker-start",
    "marker-mid",
    "marker-end",
)
ATTRIBUTES = {
    **_rules(
        "href xlink:href",
        a_area=Kind.LINK,
        link=_link,
        script=_script,
        use=Kind.SPRITE,
        image_feimage_pattern_lineargradient_radialgradient_filter_textpath_mpath_tref_cursor=Kind.ASSET,
    ),
    **_rules(
        "src",
        img_image_input_video_audio_source_track_embed_bgsound=Kind.ASSET,
        iframe_frame=Kind.FRAME,
        script=_script,
    ),
    **_rules("srcset imagesrcset data-srcset data-lazy-srcset data-bgset", any=_always(_srcset)),
    **_rules(" ".join(STYLE_ATTRIBUTES), any=_always(css.scan)),
    **_rules("data-original", any=_lazy, input_select_textarea=lambda field: None),  # its first value
    **_rules("data-src data-lazy data-lazy-src data-poster", any=_lazy),
    **_rules("data-bg data-background data-background-image", any=_lazy),
    **_rules("poster background lowsrc dynsrc", any=Kind.ASSET),
    **_rules("data", object=Kind.ASSET),
    **_rules("manifest", html=Kind.ASSET),
    **_rules("archive", object_applet=_always(partial(url_lists.words, kind=Kind.ASSET))),
    **_rules("value", param=_param),
    **_rules("content", meta=_meta),
    **_rules("cite", blockquote_q_del_ins=Kind.LINK),
    **_rules("longdesc", img_iframe_frame=Kind.LINK),
    **_rules("action formaction", form_button_input=_form),
    **_rules("ping", a_area=_always(partial(url_lists.words, kind=Kind.LIVE))),
}
# Attributes that name a script's files, as data-* attributes may. These are Astro's.
CODE_ATTRIBUTES = ("component-url", "renderer-url", "before-hydration-url")
_CONTAINERS = {"style", "script", "noframes", "noembed", "iframe"}
_SPECIAL = _CONTAINERS | {"base", "meta", "link", "img", "video", "audio", "image"}
CONTROLS = {"form", "input", "button", "select", "textarea"}
EDITED = CONTROLS | {"a", "area", "link", "meta"}
_NESTING = 8
_LOOKED_BACK = 10_000  # characters
# A template's placeholder, which a script fills in.
_PLACEHOLDER = re.compile(r"[{$]\{[^{}]*\}|<%")


def scan(element: Tag, context: Context) -> list[Part]:
    parts: list[Part] = []
    context.tags.append(element.source[element.start : element.end])
    for name in element.names():
        if (row := ATTRIBUTES.get(name)) and (rule := row.get(element.tag) or row.get(ANY)):
            syntax = rule if isinstance(rule, Kind) else rule(element)
            value = element.attr(name) or ""
            if inner := _value(value, syntax, element):
                parts.append(Region(value, inner, partial(element.set, name)))
        elif name.startswith("data-") or name in CODE_ATTRIBUTES:
            value = element.attr(name) or ""
            context.code.append(f'"{value}"')
            if inner := file_names.pictures(value):
                parts.append(Region(value, inner, partial(element.set, name)))
        elif name == "onload" and element.tag == "body":
            value = element.attr(name) or ""
            parts.append(Region(value, _forwards(value, context), partial(element.set, name)))
    context.has_form |= element.tag == "form"
    if element.tag == "meta" and (name := _lower(element, "name") or _lower(element, "property")):
        context.meta.setdefault(name, content := element.attr("content") or "")
        if content.startswith("{"):  # settings for the page's scripts
            context.code.append(content)
    if element.tag == "meta" and not context.refresh and not context.nesting and _refreshes_soon(element):
        context.refresh = next(iter(references(parts)), None)
    if element.tag in _SPECIAL:
        parts += [*_blockers(element, list(references(parts)), context), *_inside(element, context)]
    if element.tag in EDITED:
        parts = [*parts, Fixes(partial(context.edit, element, parts))]
    if element.tag == "select":
        context.has_list = True
        parts += menus.jump_menu(element)
    return parts


def _refreshes_soon(meta: Tag) -> bool:
    if _lower(meta, "http-equiv") != "refresh" or not re.match(r"[0-5](?!\d)", _lower(meta, "content")):
        return False
    before = meta.source[max(0, meta.start - _LOOKED_BACK) : meta.start].lower()
    return all(before.rfind(f"<{name}") <= before.rfind(f"</{name}") for name in ("noscript", "template"))


def _value(value: str, syntax: Syntax, element: Tag) -> Sequence[Part]:
    if not isinstance(syntax, Kind):
        return syntax(value) if syntax else ()
    # An empty value, or "#id", names the document itself: a link can go there, but nothing is loaded.
    if syntax is not Kind.LINK and value.strip()[:1] in ("", "#"):
        return ()
    if ("{" in value or "<" in value) and _PLACEHOLDER.search(value):
        return ()
    return [Reference(value, syntax, 0, len(value), str, partial(label, element.source), element.start)]


def _inside(element: Tag, context: Context) -> Sequence[Part]:
    if element.tag == "style":
        return element.content(css.scan)
    if element.tag == "script":
        kind = _lower(element, "type")
        if kind == "importmap":
            return element.content(partial(url_lists.import_map, prefixes=context.prefixes))
        if context.first_script is None and not context.nesting:
            context.first_script = element.start
        return element.content(partial(_script_text, kind, context))
    if element.tag not in _CONTAINERS or context.nesting >= _NESTING:
        return ()
    context.nesting += 1
    parts = list(element.content(lambda markup: context.scan_html(markup, context) if "<" in markup else ()))
    if markup := element.attr("srcdoc"):
        parts.append(Region(markup, context.scan_html(markup, context), partial(element.set, "srcdoc")))
    context.nesting -= 1
    return parts


def _script_text(script_type: str, context: Context, text: str) -> Sequence[Part]:
    context.code.append(text)
    if script_type in ("", "module") or media.stated(script_type) == media.SCRIPT:
        return [*scripts.scan(text), *_forwards(text, context)]
    return file_names.pictures(text) if script_type == media.JSON else ()


def _forwards(text: str, context: Context) -> list[Reference]:
    found = scripts.forwards(text)
    context.forwards += found
    return found


def _blockers(element: Tag, own: list[Reference], context: Context) -> list[Part]:
    """Take out what would keep a local file from loading, and say what a header said of a script."""
    if element.tag == "base" and (href := element.attr("href")) is not None:
        if context.base is None and not context.nesting:
            context.base = href
        return [
            Fix(lambda: element.set("href", context.new_base) if context.new_base else element.drop("href"))
        ]
    if element.tag == "meta" and _lower(element, "http-equiv") == "content-security-policy":
        return [fixed(element.drop(name)) for name in ("http-equiv", "content")]

    def unblock(name: str) -> Edit | None:
        local = any(reference.local for reference in own)
        return element.drop(name) if local or element.tag in ("video", "audio") else None

    def declare() -> Edit | None:
        stated = own[0].charset
        if element.attr("charset") is not None:
            return element.set("charset", stated) if stated else None
        charset = stated or context.lost_charset
        return element.add("charset", charset) if charset else None

    present = [name for name in ("integrity", "crossorigin") if element.attr(name) is not None]
    fixes: list[Part] = [Fix(partial(unblock, name)) for name in present]
    return [*fixes, Fix(declare)] if own and own[0].kind is Kind.SCRIPT else fixes
