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


# How an attribute's value is read: as one address of some kind, by a scanner, or not at all.
Syntax = Kind | Scanner | None
# A row of the table gives the kind, or a function that chooses the syntax by the rest of the element.
Rule = Kind | Callable[[Tag], Syntax]

_RELS = {
    "stylesheet": Kind.STYLE,
    "modulepreload": Kind.MODULE,
    "manifest": Kind.MANIFEST,
    "icon": Kind.ASSET,
    "apple-touch-icon": Kind.ASSET,
    "apple-touch-icon-precomposed": Kind.ASSET,
    "apple-touch-startup-image": Kind.ASSET,
    "mask-icon": Kind.ASSET,
    "fluid-icon": Kind.ASSET,
    "image_src": Kind.ASSET,
    "pingback": Kind.LIVE,
    "webmention": Kind.LIVE,
    "edituri": Kind.LIVE,
    "profile": Kind.LIVE,
    "preconnect": None,
    "dns-prefetch": None,
}
_PRELOADS = {"style": Kind.STYLE, "script": Kind.SCRIPT}
_META_IMAGES = {"og:image", "og:image:url", "og:image:secure_url", "twitter:image", "msapplication-tileimage"}
# Its first word has a slash or an extension.
_LOOKS_LIKE_A_FILE = re.compile(r"\s*+[^\s\[\]]*?(/|\.[A-Za-z]\w{1,4}\b)")
_NO_ADDRESS = re.compile(
    r"[{}<>]"  # JSON, markup or a template
    r"|^\s*(?:true|false|yes|no|lazy|[01]|n/a|\d+/\d+/\d+)\s*$",  # a switch or a date
    re.IGNORECASE,
)
# A template's placeholder, which a script fills in.
_PLACEHOLDER = re.compile(r"[{$]\{[^{}]*\}|<%")
_MEDIA = {"img", "source", "video", "audio", "iframe", "script"}


def _lower(element: Tag, name: str) -> str:
    return (element.attr(name) or "").strip().lower()


def _link(element: Tag) -> Syntax:
    rels = _lower(element, "rel").split()
    for rel, kind in _RELS.items():
        if rel in rels:
            return kind

    destination = _lower(element, "as")
    if "preload" in rels or ("prefetch" in rels and destination not in ("", "document")):
        return _PRELOADS.get(destination, Kind.ASSET)
    return Kind.LINK


def _script(element: Tag) -> Syntax:
    return Kind.MODULE if _lower(element, "type") == "module" else Kind.SCRIPT


def _form(element: Tag) -> Syntax:
    posts = "post" in (_lower(element, "method"), _lower(element, "formmethod"))
    return Kind.LIVE if posts else Kind.ADDRESS


def _meta(element: Tag) -> Syntax:
    if _lower(element, "http-equiv") == "refresh":
        return url_lists.refresh
    name = _lower(element, "property") or _lower(element, "name")
    return Kind.ASSET if name in _META_IMAGES else None


def _param(element: Tag) -> Syntax:
    return Kind.ASSET if _lower(element, "name") in ("movie", "src", "filename", "url") else None


def _lazy(element: Tag) -> Syntax:
    """Read a lazy-loading attribute. No standard covers these, so only a media element is taken on trust."""
    kind = Kind.FRAME if element.tag == "iframe" else Kind.ASSET

    def scan(value: str) -> Sequence[Part]:
        if "url(" in value:
            return css.scan(value)
        is_likely = value.strip() if element.tag in _MEDIA else _LOOKS_LIKE_A_FILE.match(value)
        if is_likely and not _NO_ADDRESS.search(value):
            return [Reference(value, kind, 0, len(value))]
        return []

    return scan


def _srcset(value: str) -> Sequence[Part]:
    return () if _PLACEHOLDER.search(value) else url_lists.srcset(value)


def _always(scanner: Scanner) -> Rule:
    return lambda element: scanner


def _rows(attributes: str, rules: dict[str, Rule]) -> dict[str, dict[str, Rule]]:
    """Make a row of the table for each attribute. Attributes, and the tags of a rule, are split at spaces."""
    row = {tag: rule for tags, rule in rules.items() for tag in tags.split()}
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
# The rule for each attribute, by tag. `ANY` stands for every other tag.
# html.py builds its pattern from these names, so a tag that has one of them is not passed over unread.
# A `Kind` takes the whole value for an address, where `_lazy` first checks that it can be one.
# A data-* attribute without a rule is only searched for what looks like the name of a file.
ATTRIBUTES = {
    **_rows(
        "href xlink:href",
        {
            "a area": Kind.LINK,
            "link": _link,
            "script": _script,
            "use": Kind.SPRITE,
            "image feimage pattern lineargradient radialgradient": Kind.ASSET,
            "filter textpath mpath tref cursor": Kind.ASSET,
        },
    ),
    **_rows(
        "src",
        {
            "img image input video audio source track embed bgsound": Kind.ASSET,
            "iframe frame": Kind.FRAME,
            "script": _script,
        },
    ),
    **_rows("srcset imagesrcset data-srcset data-lazy-srcset data-bgset", {ANY: _always(_srcset)}),
    **_rows(" ".join(STYLE_ATTRIBUTES), {ANY: _always(css.scan)}),
    # Of a field, data-original is the first value.
    **_rows("data-original", {ANY: _lazy, "input select textarea": lambda field: None}),
    **_rows("data-src data-lazy data-lazy-src data-poster", {ANY: _lazy}),
    **_rows("data-bg data-background data-background-image", {ANY: _lazy}),
    **_rows("poster background lowsrc dynsrc", {ANY: Kind.ASSET}),
    **_rows("data", {"object": Kind.ASSET}),
    **_rows("manifest", {"html": Kind.ASSET}),
    **_rows("archive", {"object applet": _always(partial(url_lists.words, kind=Kind.ASSET))}),
    **_rows("value", {"param": _param}),
    **_rows("content", {"meta": _meta}),
    **_rows("cite", {"blockquote q del ins": Kind.LINK}),
    **_rows("longdesc", {"img iframe frame": Kind.LINK}),
    **_rows("action formaction", {"form button input": _form}),
    **_rows("ping", {"a area": _always(partial(url_lists.words, kind=Kind.LIVE))}),
}
# Attributes that name a script's files, as data-* attributes may. These are Astro's.
CODE_ATTRIBUTES = ("component-url", "renderer-url", "before-hydration-url")

# Elements whose content has a syntax of its own.
_CONTAINERS = {"style", "script", "noframes", "noembed", "iframe"}
# Elements that may need more than new addresses to work from disk.
_MAY_NEED_FIXES = _CONTAINERS | {"base", "meta", "link", "img", "video", "audio", "image"}
CONTROLS = {"form", "input", "button", "select", "textarea"}
EDITED = CONTROLS | {"a", "area", "link", "meta"}

# Levels of markup inside markup, such as a srcdoc, that are scanned. It bounds the recursion.
_DEEPEST_NESTING = 8
# Characters before a <meta> that are searched for an open <noscript> or <template>.
_LOOKED_BACK = 10_000
# The content of a <meta> that refreshes within five seconds.
_SHORT_DELAY = re.compile(r"[0-5](?!\d)")


def scan(element: Tag, context: Context) -> list[Part]:
    """Return the parts of an element, and note in the context what it says of the document."""
    context.tags.append(element.source[element.start : element.end])
    parts = _attribute_parts(element, context)

    if element.tag == "form":
        context.has_form = True
    elif element.tag == "meta":
        _note_meta(element, parts, context)

    if element.tag in _MAY_NEED_FIXES:
        parts += _fixes(element, list(references(parts)), context)
        parts += _inside(element, context)
    if element.tag in EDITED:
        parts.append(Fixes(partial(context.edit, element, parts.copy())))
    if element.tag == "select":
        context.has_list = True
        parts += menus.jump_menu(element)
    return parts


def _attribute_parts(element: Tag, context: Context) -> list[Part]:
    parts: list[Part] = []
    for name in element.names():
        row = ATTRIBUTES.get(name)
        rule = (row.get(element.tag) or row.get(ANY)) if row else None
        if rule:
            value = element.attr(name) or ""
            syntax = rule if isinstance(rule, Kind) else rule(element)
            inner = _value_parts(value, syntax, element)
        elif name.startswith("data-") or name in CODE_ATTRIBUTES:
            value = element.attr(name) or ""
            context.code.append(f'"{value}"')  # `file_names.find` knows a name by the quotes around it
            inner = file_names.pictures(value)
        elif name == "onload" and element.tag == "body":
            value = element.attr(name) or ""
            inner = _forwards(value, context)
        else:
            continue

        if inner:
            parts.append(Region(value, inner, partial(element.set, name)))
    return parts


def _note_meta(meta: Tag, parts: list[Part], context: Context) -> None:
    if name := _lower(meta, "name") or _lower(meta, "property"):
        content = meta.attr("content") or ""
        context.meta.setdefault(name, content)
        if content.startswith("{"):  # settings for the page's scripts
            context.code.append(content)

    if not context.refresh and not context.nesting and _refreshes_soon(meta):
        context.refresh = next(references(parts), None)


def _refreshes_soon(meta: Tag) -> bool:
    if _lower(meta, "http-equiv") != "refresh" or not _SHORT_DELAY.match(_lower(meta, "content")):
        return False

    before = meta.source[max(0, meta.start - _LOOKED_BACK) : meta.start].lower()
    is_inert = any(before.rfind(f"<{name}") > before.rfind(f"</{name}") for name in ("noscript", "template"))
    return not is_inert


def _value_parts(value: str, syntax: Syntax, element: Tag) -> Sequence[Part]:
    if not isinstance(syntax, Kind):
        return syntax(value) if syntax else ()

    # An empty value, or "#id", names the document itself: a link can go there, but nothing is loaded.
    if syntax is not Kind.LINK and value.strip()[:1] in ("", "#"):
        return ()
    if ("{" in value or "<" in value) and _PLACEHOLDER.search(value):
        return ()

    labeler = partial(label, element.source)
    return [Reference(value, syntax, 0, len(value), labeler=labeler, tag_start=element.start)]


def _inside(element: Tag, context: Context) -> Sequence[Part]:
    """Return the parts of an element's content."""
    if element.tag == "style":
        return element.content(css.scan)

    if element.tag == "script":
        script_type = _lower(element, "type")
        if script_type == "importmap":
            return element.content(partial(url_lists.import_map, prefixes=context.prefixes))
        if context.first_script is None and not context.nesting:
            context.first_script = element.start
        return element.content(partial(_script_text, script_type, context))

    if element.tag not in _CONTAINERS or context.nesting >= _DEEPEST_NESTING:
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


def _fixes(element: Tag, own: list[Reference], context: Context) -> list[Part]:
    """Take out what would keep a local file from loading, and say what a header said of a script."""
    href = element.attr("href") if element.tag == "base" else None
    if href is not None:
        if context.base is None and not context.nesting:
            context.base = href
        return [Fix(partial(_replace_base, element, context))]

    if element.tag == "meta" and _lower(element, "http-equiv") == "content-security-policy":
        return [fixed(element.drop("http-equiv")), fixed(element.drop("content"))]

    fixes: list[Part] = []
    for name in ("integrity", "crossorigin"):
        if element.attr(name) is not None:
            fixes.append(Fix(partial(_drop_if_local, element, name, own)))
    if own and own[0].kind is Kind.SCRIPT:
        fixes.append(Fix(partial(_declare_charset, element, own[0], context)))
    return fixes


def _replace_base(base: Tag, context: Context) -> Edit | None:
    return base.set("href", context.new_base) if context.new_base else base.drop("href")


def _drop_if_local(element: Tag, attribute: str, own: list[Reference]) -> Edit | None:
    # The files of a <video> or an <audio> may be named by the elements inside it.
    if element.tag in ("video", "audio") or any(reference.local for reference in own):
        return element.drop(attribute)
    return None


def _declare_charset(script: Tag, source: Reference, context: Context) -> Edit | None:
    if script.attr("charset") is not None:
        return script.set("charset", source.charset) if source.charset else None

    charset = source.charset or context.lost_charset
    return script.add("charset", charset) if charset else None
