"""What is known of each bundler, site generator and search library: the files that it asks for by a rule.

A file whose name stands whole in a script needs no row here, as parsing/file_names.py finds it.
"""

import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from sitecrawl.model import limits, media, urls
from sitecrawl.quirks import webpack

Finder = Callable[[str, str], Iterable[str]]  # from a text and its URL to addresses, relative to that URL

_PAGE = media.PAGES
_SCRIPT = frozenset({media.SCRIPT})
_JSON = frozenset({media.JSON})
# Characters at the start of a lunr index that are searched for its settings.
_LUNR_SETTINGS = 2000


class Tool(NamedTuple):
    """One rule of one tool. It applies to a text of these media types that holds the marker."""

    name: str
    media_types: frozenset[str]
    marker: str
    files: Finder = lambda text, url: ()
    rebuilds_page: bool = False  # its scripts draw the page anew for the address, which on disk is another
    without_scripts: str = ""  # CSS that a page needs if they cannot run


def _each(pattern: str, *templates: str) -> Finder:
    """Fill the templates with the groups of each match."""

    def files(text: str, url: str) -> list[str]:
        return [found.expand(template) for found in re.finditer(pattern, text) for template in templates]

    return files


def _beside(*names: str) -> Finder:
    return lambda text, url: names


def _first(pattern: str, text: str, default: str = "") -> str:
    """Return group 1 of the first match."""
    found = re.search(pattern, text)
    return found[1] if found else default


def _path(url: str) -> str:
    return urls.target(url).partition("?")[0]


def _route(url: str) -> str:
    """Return the path of a page as a router sees it, with no closing slash."""
    return re.sub(r"(/index)?\.html$|/$", "", _path(url))


def _vitepress(text: str, url: str) -> Iterator[str]:
    base = _first(r'base\\?":\\?"(/[^"\\]*)', text, "/")
    for page, digest in re.findall(r'"([^"\\]+\.md)\\?":\\?"([\w-]+)', text):
        yield f"{base}assets/{page}.{digest}.js"
        yield f"{base}assets/{page}.{digest}.lean.js"


def _next_app(text: str, url: str) -> Iterator[str]:
    is_folder = _path(url).endswith(("/", "/index.html"))
    yield f"{_route(url)}/index.txt" if is_folder else f"{_route(url)}.txt"


def _next_pages(text: str, url: str) -> Iterator[str]:
    base = _first(r'"([^"]*)/_next/static/', text)
    build = _first(r'"buildId":"([^"]+)', text)
    if re.search(r'"gss?p":true', text):  # the page has getStaticProps or getServerSideProps
        yield f"{base}/_next/data/{build}{_route(url).removeprefix(base) or '/index'}.json"


def _gatsby(text: str, url: str) -> Iterator[str]:
    base = _first(r'src="([^"]*)/webpack-runtime-', text)
    yield f"{base}/page-data{_route(url).removeprefix(base) or '/index'}/page-data.json"
    yield f"{base}/page-data/app-data.json"


def _gatsby_queries(text: str, url: str) -> Iterator[str]:
    for digest in re.findall(r"\w+", _first(r'"staticQueryHashes": ?\[(.*?)\]', text)):
        yield f"{url.partition('/page-data/')[0]}/page-data/sq/d/{digest}.json"


def _nuxt(text: str, url: str) -> Iterator[str]:
    folder = _first(r'baseURL:"([^"]*)/"', text) + _first(r'buildAssetsDir:"([^"]*)', text, "/_nuxt/")
    if build := _first(r'buildId:"([^"]+)', text):
        yield f"{folder}builds/meta/{build}.json"
        yield f"{folder}builds/latest.json"


def _sveltekit(text: str, url: str) -> Iterator[str]:
    if re.search(r"\buses\"?:", text):  # the page has data from the server
        yield f"{_route(url)}/__data.json"


def _lunr_languages(text: str, url: str) -> Iterator[str]:
    settings = text[:_LUNR_SETTINGS]
    languages = re.findall(r"\w+", _first(r'"lang": ?\[(.*?)\]', settings))
    foreign = [language for language in languages if language != "en"]
    if not foreign:
        return

    names = ["stemmer.support", *foreign]
    if len(languages) > 1:
        names.append("multi")

    # MkDocs' own themes keep these beside the index, and Material among its assets.
    is_material = '"pipeline"' in settings
    for name in names:
        yield f"../assets/javascripts/lunr/min/lunr.{name}.min.js" if is_material else f"lunr.{name}.js"
    if "ja" in foreign:
        yield "../assets/javascripts/lunr/tinyseg.js" if is_material else "tinyseg.js"


def _pagefind_bundle(text: str, url: str) -> Iterator[str]:
    if "pagefind/" in url:
        yield "pagefind.js"
    else:
        base = _first(r"""["'`](/[\w/.-]*)pagefind/""", text, "/")
        yield f"{base}pagefind/pagefind.js"


def _doxygen_table(name: str, text: str) -> dict[str, str]:
    rows = _first(rf"(?s){name} =\s*\{{(.*?)\n\}}", text)
    return dict(re.findall(r'(\d+): "(.*)"', rows))


def _doxygen_search(text: str, url: str) -> Iterator[str]:
    """Each section of the index has a file for each first letter."""
    letters = _doxygen_table("indexSectionsWithContent", text)
    names = _doxygen_table("indexSectionNames", text)
    for section, name in names.items():
        for place in range(len(letters.get(section, ""))):
            yield f"{name}_{place:x}.js"
            yield f"{name}_{place:x}.html"  # until version 1.9.4


def _doxygen_tree(text: str, url: str) -> Iterator[str]:
    # An entry is [ "title", "page", "name of the script with its children" ].
    for name in re.findall(r'\[ ".*", (?:"[^"]*"|null), "([\w/-]+)" \]', text):
        yield f"{name}.js"

    index = _first(r"(?s)var NAVTREEINDEX =\s*\[(.*?)\];", text)
    for number in range(index.count('"') // 2):  # a file for each of its strings
        yield f"navtreeindex{number}.js"


def _rustdoc(text: str, url: str) -> Iterator[str]:
    stated = dict(re.findall(r'data-([a-z-]+)="([^"]*)"', _first(r'"rustdoc-vars"([^>]*)', text)))
    root = stated.get("root-path", "")
    crate = stated.get("current-crate", "")
    yield f"{root}search-index{stated.get('resource-suffix', '')}.js"
    yield f"{root}search.desc/{crate}/{crate}-desc-0-.js"

    static_root = stated.get("static-root-path", root)
    for key, name in stated.items():
        if key.endswith(("-js", "-css")):
            yield static_root + name


def _javadoc(text: str, url: str) -> Iterator[str]:
    top = "../" if "/script-files/" in url else ""
    for name in re.findall(r"[a-z]+-search-index\.(?:js|zip)", text):
        yield top + name


# On a narrow screen its menus are hidden behind a button.
_DOCUSAURUS_MENUS = (
    "@media (max-width:996px){:has(>aside[class*=docSidebarContainer]){flex-direction:column!important}"
    "aside[class*=docSidebarContainer]{display:block!important;width:100%!important;margin:0!important}"
    ".navbar{height:auto!important;position:static!important}.navbar__items{flex-wrap:wrap}"
    ".navbar__item{display:inline-block!important}.navbar__toggle{display:none!important}}"
)

# fmt: off
TOOLS = (
    Tool("webpack", _SCRIPT | _PAGE, "webpack", webpack.chunks),
    Tool("webpack, with its own name taken out", _SCRIPT, "Loading chunk", webpack.chunks),
    Tool("VitePress", _SCRIPT | _PAGE, "__VP_HASH_MAP__=", _vitepress),
    Tool("Next.js, app router", _PAGE, "self.__next_f", _next_app, rebuilds_page=True),
    Tool("Next.js, pages router", _PAGE, 'id="__NEXT_DATA__"', _next_pages, rebuilds_page=True),
    Tool("Gatsby", _PAGE, 'id="___gatsby"', _gatsby, rebuilds_page=True),
    Tool("Gatsby", _JSON, '"staticQueryHashes"', _gatsby_queries),
    Tool("Nuxt", _PAGE, "window.__NUXT__", _nuxt, rebuilds_page=True),
    Tool("SvelteKit", _PAGE, "__sveltekit_", _sveltekit, rebuilds_page=True),
    Tool("Docusaurus", _PAGE, 'id="__docusaurus"', rebuilds_page=True, without_scripts=_DOCUSAURUS_MENUS),
    Tool("Docusaurus, local search", _SCRIPT, "search-index{dir}", _beside("../../search-index.json")),
    Tool("Vue, rendered on the server", _PAGE, 'data-server-rendered="true"', rebuilds_page=True),
    Tool("Material for MkDocs", _PAGE, 'id="__config"',
         _each(r'"base": ?"([^"]*)"', r"\1/search/search_index.json")),
    Tool("MkDocs, lunr", _JSON, '{"config":', _lunr_languages),
    Tool("Sphinx", _SCRIPT, "DOCUMENTATION_OPTIONS = {", _beside("../searchindex.js")),
    Tool("Doxygen", _SCRIPT, "var indexSectionsWithContent", _doxygen_search),
    Tool("Doxygen", _SCRIPT, '    [ "', _doxygen_tree),
    Tool("rustdoc", _PAGE, 'name="rustdoc-vars"', _rustdoc),
    Tool("rustdoc, until 2023", _PAGE, 'id="rustdoc-vars"', _rustdoc),
    Tool("Javadoc", _SCRIPT, "member-search-index.", _javadoc),
    Tool("docsify", _PAGE, "$docsify", _beside("README.md", "_sidebar.md", "_navbar.md", "_coverpage.md")),
    Tool("Blazor", _SCRIPT, "blazor.boot.json", _beside("blazor.boot.json")),
    Tool("Blazor", _JSON, '"resources"', _each(r'"([^"]+)": ?"sha256-', r"\1")),
    Tool("Pagefind", _SCRIPT | _PAGE, "}pagefind.js", _pagefind_bundle),
    Tool("Pagefind", _SCRIPT, "pagefind-entry.json", _beside("pagefind-entry.json", "wasm.unknown.pagefind")),
    Tool("Pagefind", _JSON, '"page_count"', _each(r'"hash": ?"([\w-]+)"', r"pagefind.\1.pf_meta")),
    Tool("Pagefind", _JSON, '"page_count"', _each(r'"wasm": ?"([\w-]+)"', r"wasm.\1.pagefind")),
)
# fmt: on


# The markers that are attributes. The HTML scanner must read a tag that has one.
MARKING_ATTRIBUTES = [tool.marker for tool in TOOLS if re.fullmatch(r'[a-z-]+="[\w-]+"', tool.marker)]


def recognise(text: str, media_type: str) -> list[Tool]:
    """Return the tools that a script or JSON shows, or the start tags and scripts of a page."""
    return [tool for tool in TOOLS if media_type in tool.media_types and tool.marker in text]


_PAGEFIND_SIGNATURE = b"pagefind_dcd"
# What tells zlib to expect a gzip header.
_GZIP = 16 + zlib.MAX_WBITS

# The major types of CBOR (RFC 8949, 3.1).
_CBOR_BYTES = 2
_CBOR_TEXT = 3
_CBOR_ARRAY = 4
# From this value on, the first byte only says how many bytes hold the size: 1, 2, 4 or 8.
_CBOR_SIZE_FOLLOWS = 24


def pagefind_files(body: bytes) -> list[str]:
    """Return the names of the files that a .pf_meta file lists, relative to it."""
    with suppress(zlib.error, ValueError, TypeError, IndexError, RecursionError):
        if not body.startswith(_PAGEFIND_SIGNATURE):
            body = zlib.decompressobj(_GZIP).decompress(body, limits.DOCUMENT_SIZE)
        _, pages, chunks, filters, *_ = _read_cbor(io.BytesIO(body.removeprefix(_PAGEFIND_SIGNATURE)))
        return [
            *(f"index/{chunk[2]}.pf_index" for chunk in chunks),
            *(f"filter/{entry[1]}.pf_filter" for entry in filters),
            *(f"fragment/{page[0]}.pf_fragment" for page in pages),
        ]
    return []


def _read_cbor(stream: io.BytesIO) -> Any:
    """Read one value. An index holds only numbers, strings and arrays."""
    major, size = divmod(stream.read(1)[0], 32)  # three bits, and five
    if size >= _CBOR_SIZE_FOLLOWS:
        size = int.from_bytes(stream.read(1 << (size - _CBOR_SIZE_FOLLOWS)))

    if major in (_CBOR_BYTES, _CBOR_TEXT):
        return stream.read(min(size, limits.DOCUMENT_SIZE)).decode(errors="replace")
    if major == _CBOR_ARRAY:
        return [_read_cbor(stream) for _ in range(size)]
    return size
