"""The files that a hosted folder gains: forwarding, "not found" and search pages, and redirect rules.

A site's text reaches a rule only percent-encoded, so it can never be configuration.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from urllib.parse import parse_qsl, quote

from sitecrawl.quirks import hosts
from sitecrawl.views.switches import SEARCH_NAMES

_STYLE = "body{font:1rem/1.5 system-ui,sans-serif;max-width:44rem;margin:3rem auto;padding:0 1rem}"

# A static server ignores a query, so the page that it sends must look at it.
_DISPATCH = """((pages, searchNames, search, lost, standsAlone, repeats) => {
  const here = document.currentScript.src, ignored = new RegExp(`^(?:utm_.*|\\\\w*clid=.*|${repeats})$`);
  const go = (to) => location.replace(new URL(to.includes("#") ? to : to + location.hash, here));
  const kept = (pairs) => pairs.filter((pair) => !ignored.test(pair.join("=")));
  const query = new URLSearchParams(kept([...new URLSearchParams(location.search)]));
  const key = (pairs) => JSON.stringify(kept(pairs).sort()), asked = key([...query]);
  const page = asked !== "[]" && pages.find(([pairs]) => key(pairs) === asked);
  const chooses = repeats ? asked !== "[]" : pages.some(([pairs]) => pairs.some(([name]) => query.has(name)));
  if (page) go(page[1]);
  else if (search && searchNames.some((name) => query.get(name))) go(search + location.search);
  else if (!standsAlone || chooses) go(lost);
})(%s);
"""
_SEARCH = """addEventListener("DOMContentLoaded", () => {
  const query = new URLSearchParams(location.search), top = new URL("../../", location).pathname;
  const box = new PagefindUI({element: "#search", baseUrl: top, showImages: false, autofocus: true});
  box.triggerSearch(%s.map((name) => query.get(name)).find(Boolean) || "");
  const remember = () => history.replaceState(null, "", "?q=" + encodeURIComponent(input.value));
  const input = document.querySelector("#search input");
  for (const event of ["input", "click"]) document.querySelector("#search").addEventListener(event, remember);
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


def forwarding_page(address: str, head: str = "") -> bytes:
    """Return a page that leads on at once. With scripts, it keeps the fragment that it was given."""
    to, quoted = escape(address), json.dumps(address).replace("<", "\\u003c")
    keeps_fragment = (
        "" if "#" in address or head else f"<script>location.replace({quoted} + location.hash)</script>"
    )
    head += (
        f'{keeps_fragment}<meta http-equiv="refresh" content="0;url={to}"><link rel="canonical" href="{to}">'
    )
    return _page("This page has moved", head, f'<p><a href="{to}">Go on to it</a>')


def not_found_page(home: str, search: str | None, head: str = "") -> bytes:
    searching = f', or <a href="{escape(search)}">search it</a>' if search else ""
    body = (
        "<p>This site is an archive, and has nothing at this address. "
        f'Go to <a href="{escape(home)}">its front page</a>{searching}.'
    )
    return _page("Page not found", head + '<meta name="robots" content="noindex">', body)


def search_page(home: str) -> bytes:
    head = '<link rel="stylesheet" href="../pagefind/pagefind-ui.css">' + script_tag(
        "../pagefind/pagefind-ui.js"
    )
    script = f"<script>{_SEARCH % json.dumps(SEARCH_NAMES)}</script>"
    body = (
        f'<p><a href="{escape(home)}">Front page</a><div id="search"></div>'
        "<noscript>Search needs JavaScript.</noscript>"
    )
    return _page("Search", head + script, body)


def dispatcher(
    by_query: Mapping[str, str], search: str | None, lost: str, stands_alone: bool, repeats: str | None
) -> bytes:
    """Return the script that leads from a query to its page. All addresses are relative to the script.

    Known software has `repeats`, the parameters that change nothing. Any other may have chosen another page.
    """
    pages = [(parse_qsl(query, keep_blank_values=True), to) for query, to in by_query.items()]
    return (_DISPATCH % json.dumps([pages, SEARCH_NAMES, search, lost, stands_alone, repeats])[1:-1]).encode()


_LONGEST_WORD = 4000  # nginx refuses its whole configuration for one of over 4,096 bytes
Move = tuple[str, str]  # the path and query that is asked for, and the path that has it now


def _plain(text: str) -> str:
    return quote(text, safe="%/?=&+,@:#")


def _pattern(target: str) -> str:
    """Match a request's target, whichever way a browser escapes its punctuation."""

    def either(found: re.Match[str]) -> str:
        code = int(found[0][1:], 16) if len(found[0]) == 3 else ord(found[0])
        if code >= 0x80:  # a browser always escapes these
            return f"%(?i:{code:02x})" if re.search("[a-f]", f"{code:02x}") else f"%{code:02x}"
        return rf"(?:\x{code:02x}|%(?i:{code:02x}))"

    return re.sub(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9/_=&-]", either, target)


def nginx_rules(moves: Sequence[Move], root: str) -> Iterator[str]:
    yield "# Include this in the server block."
    yield f"error_page 404 {_plain(root)}404.html;"
    for old, new in moves:
        if max(len(_pattern(old)), len(_plain(new))) < _LONGEST_WORD:
            yield f'if ($request_uri ~ "^{_pattern(old)}$") {{ return 301 "{_plain(new)}"; }}'


def apache_rules(moves: Sequence[Move], root: str) -> Iterator[str]:
    yield "# Include this in the virtual host, or copy it to .htaccess at the top of the folder."
    yield f"ErrorDocument 404 {_plain(root)}404.html"
    yield "RewriteEngine On"
    for old, new in moves:
        escaped = _plain(new).replace("%", "\\%")
        yield f'RewriteCond %{{THE_REQUEST}} "^\\S+\\s{_pattern(old)}\\s"'
        yield f'RewriteRule ^ "{escaped}" [R=301,L,NE,QSD]'


def redirects_file(moves: Sequence[Move]) -> Iterator[str]:
    """Yield the lines of `_redirects`. Rules with a query come first, as the first match wins."""
    for old, new in sorted(moves, key=lambda move: -move[0].count("=")):
        path, _, query = _plain(old).partition("?")
        pairs = query.split("&") if query else []
        # Cloudflare Pages sends /about.html to /about, so the reverse would loop. Such hosts need no rule.
        if not query and _plain(new) == f"{path}.html":
            continue
        if all(re.fullmatch(r"[^=]+=[^:].*", pair) for pair in pairs) and "/:" not in path:
            yield " ".join([path, *pairs, _plain(new), "301!" if pairs else "301"])


def who_reads(rules: Sequence[str]) -> str:
    """Say which hosts can use these lines of `_redirects`."""
    has_query, size = any(rule.endswith("!") for rule in rules), sum(len(rule) + 1 for rule in rules)
    whole, limited = [], []
    for host in hosts.HOSTS:
        faults = [host.on_a_query] if has_query and host.on_a_query else []
        if host.most_rules and len(rules) > host.most_rules:
            faults.append(f"has a limit of {host.most_rules:,} rules, and it has {len(rules):,}")
        if host.most_bytes and size > host.most_bytes:
            faults.append(f"has a limit of {host.most_bytes // 1024} KiB")
        if faults:
            limited.append(f" {host.name} {', and '.join(faults)}.")
        else:
            whole.append(host.name)
    return f"_redirects works on {', '.join(whole)}.{''.join(limited)} Forwarding pages need no rules."
