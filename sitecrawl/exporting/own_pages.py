"""The pages and scripts that a hosted folder gains: forwarding, "not found", and search."""

import json
from collections.abc import Mapping
from html import escape
from urllib.parse import parse_qsl

from sitecrawl.exporting.switches import SEARCH_NAMES

_STYLE = "body{font:1rem/1.5 system-ui,sans-serif;max-width:44rem;margin:3rem auto;padding:0 1rem}"

# A static server ignores a query, so the page that it sends must look at it.
_DISPATCH = """((pages, searchNames, search, lost, standsAlone) => {
  const here = document.currentScript.src, query = new URLSearchParams(location.search);
  const go = (to) => location.replace(new URL(to.includes("#") ? to : to + location.hash, here));
  const key = (pairs) => JSON.stringify(pairs.filter(([name]) => !/^utm_|clid$/.test(name)).sort());
  const page = pages.find(([pairs]) => key(pairs) === key([...query]));
  if (page) go(page[1]);
  else if (search && searchNames.some((name) => query.get(name))) go(search + location.search);
  else if (!standsAlone || pages.some(([pairs]) => pairs.some(([name]) => query.has(name)))) go(lost);
})(%s);
"""
_SEARCH = """addEventListener("DOMContentLoaded", () => {
  const query = new URLSearchParams(location.search), top = new URL("../../", location).pathname;
  const box = new PagefindUI({element: "#search", baseUrl: top, showImages: false, autofocus: true});
  box.triggerSearch(%s.map((name) => query.get(name)).find(Boolean) || "");
});"""


def _page(title: str, head: str, body: str) -> bytes:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title>{head}<style>{_STYLE}</style></head>\n"
        f"<body><h1>{title}</h1>\n{body}</body></html>\n"
    ).encode()


def script_tag(address: str) -> str:
    return f'<script src="{escape(address)}"></script>'


def forwarding(address: str, head: str = "") -> bytes:
    """Return a page that leads on at once. With scripts, it keeps the fragment that it was given."""
    to, quoted = escape(address), json.dumps(address).replace("<", "\\u003c")
    keeps_fragment = (
        "" if "#" in address or head else f"<script>location.replace({quoted} + location.hash)</script>"
    )
    head += (
        f'{keeps_fragment}<meta http-equiv="refresh" content="0;url={to}"><link rel="canonical" href="{to}">'
    )
    return _page("This page has moved", head, f'<p><a href="{to}">Go on to it</a>')


def not_found(home: str, search: str | None, head: str = "") -> bytes:
    searching = f', or <a href="{escape(search)}">search it</a>' if search else ""
    body = (
        "<p>This site is an archive, and has nothing at this address. "
        f'Go to <a href="{escape(home)}">its front page</a>{searching}.'
    )
    return _page("Page not found", head + '<meta name="robots" content="noindex">', body)


def search(home: str) -> bytes:
    head = '<link rel="stylesheet" href="../pagefind/pagefind-ui.css">' + script_tag(
        "../pagefind/pagefind-ui.js"
    )
    script = f"<script>{_SEARCH % json.dumps(SEARCH_NAMES)}</script>"
    body = (
        f'<p><a href="{escape(home)}">Front page</a><div id="search"></div>'
        "<noscript>Search needs JavaScript.</noscript>"
    )
    return _page("Search", head + script, body)


def dispatcher(by_query: Mapping[str, str], search: str | None, lost: str, stands_alone: bool) -> bytes:
    """Return the script that leads from a query to its page. All addresses are relative to the script."""
    pages = [(parse_qsl(query, keep_blank_values=True), to) for query, to in by_query.items()]
    return (_DISPATCH % json.dumps([pages, SEARCH_NAMES, search, lost, stands_alone])[1:-1]).encode()
