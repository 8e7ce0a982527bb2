"""Old addresses as redirect rules for nginx, Apache and hosts that read `_redirects`.

A site's text reaches a rule only percent-encoded, so it can never be configuration.
"""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

Move = tuple[str, str]  # the path and query that is asked for, and the path that has it now


def _plain(text: str) -> str:
    return quote(text, safe="%/?=&+,@:#")


def _pattern(target: str) -> str:
    """Match a request's target, whichever way a browser escapes its punctuation."""

    def either(found: re.Match[str]) -> str:
        code = int(found[0][1:], 16) if len(found[0]) == 3 else ord(found[0])
        return rf"(?:\x{code:02x}|%(?i:{code:02x}))"

    return re.sub(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9/_=&-]", either, target)


def nginx(moves: Sequence[Move], root: str) -> Iterator[str]:
    yield "# Include this in the server block."
    yield f"error_page 404 {_plain(root)}404.html;"
    for old, new in moves:
        yield f'if ($request_uri ~ "^{_pattern(old)}$") {{ return 301 "{_plain(new)}"; }}'


def apache(moves: Sequence[Move], root: str) -> Iterator[str]:
    yield "# Include this in the virtual host, or copy it to .htaccess at the top of the folder."
    yield f"ErrorDocument 404 {_plain(root)}404.html"
    yield "RewriteEngine On"
    for old, new in moves:
        escaped = _plain(new).replace("%", "\\%")
        yield f'RewriteCond %{{THE_REQUEST}} "^\\S+\\s{_pattern(old)}\\s"'
        yield f'RewriteRule ^ "{escaped}" [R=301,L,NE,QSD]'


def static_host(moves: Sequence[Move]) -> Iterator[str]:
    """Yield the lines of `_redirects`. Rules with a query come first, as the first match wins."""
    for old, new in sorted(moves, key=lambda move: -move[0].count("=")):
        path, _, query = _plain(old).partition("?")
        pairs = query.split("&") if query else []
        if all(re.fullmatch(r"[^=]+=[^:].*", pair) for pair in pairs) and "/:" not in path:
            yield " ".join([path, *pairs, _plain(new), "301!" if pairs else "301"])
