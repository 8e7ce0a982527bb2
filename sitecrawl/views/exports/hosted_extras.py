"""The files that a hosted folder gains: forwarding, "not found" and search pages, and redirect rules.

A site's text reaches a rule only percent-encoded, so it can never be configuration.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from urllib.parse import parse_qsl, quote

from sitecrawl.quirks import hosts
from sitecrawl.views import page
from sitecrawl.views.switches import SEARCH_NAMES

# Characters of an address in a rule. nginx refuses its whole configuration for a word of over 4,096 bytes.
_LONGEST_WORD = 4000

_ESCAPE_OR_PUNCTUATION = re.compile(r"%(?P<digits>[0-9A-Fa-f]{2})|[^A-Za-z0-9/_=&-]")

Move = tuple[str, str]  # the path and query that is asked for, and the path that has it now


# Pages. A `query_script` is the address of the page's dispatcher, if it has one.


def script_tag(address: str) -> str:
    return f'<script src="{escape(address)}"></script>'


def forwarding_page(address: str, query_script: str | None) -> bytes:
    return _render("forwarding.html", address=address, query_script=query_script)


def not_found_page(home: str, search: str | None = None, query_script: str | None = None) -> bytes:
    return _render("not_found.html", home=home, search=search, query_script=query_script)


def search_page(home: str) -> bytes:
    return _render("search.html", home=home, search_names=SEARCH_NAMES)


def dispatcher(
    by_query: Mapping[str, str],
    search: str | None,
    not_found: str,
    stands_alone: bool,
    was_a_program: bool,
    repeats: str | None,
) -> bytes:
    """Return the script that leads from a query to its page. All addresses are relative to the script.

    A page `stands_alone` if the site had it with no query too. Known software has `repeats`, the parameters
    that change nothing. Any other may have chosen another page, as any may where the page `was_a_program`.
    """
    return _render(
        "dispatcher.js",
        pages=[(parse_qsl(query, keep_blank_values=True), address) for query, address in by_query.items()],
        search_names=SEARCH_NAMES,
        search_page=search,
        not_found_page=not_found,
        stands_alone=stands_alone,
        was_a_program=was_a_program,
        repeats=repeats,
    )


def _render(template: str, **values: object) -> bytes:
    return f"{page.render(f'export/{template}', **values)}\n".encode()


# Redirect rules.


def _plain(text: str) -> str:
    return quote(text, safe="%/?=&+,@:#")


def _pattern(target: str) -> str:
    """Match a request's target, whichever way a browser escapes its punctuation."""

    def either_form(character: re.Match[str]) -> str:
        code = int(character["digits"], 16) if character["digits"] else ord(character[0])
        digits = f"{code:02x}"
        if code < 0x80:
            return rf"(?:\x{digits}|%(?i:{digits}))"

        # A browser always escapes what is beyond ASCII.
        return f"%{digits}" if digits.isdecimal() else f"%(?i:{digits})"

    return _ESCAPE_OR_PUNCTUATION.sub(either_form, target)


def nginx_rules(moves: Sequence[Move], root: str) -> Iterator[str]:
    yield "# Include this in the server block."
    yield f"error_page 404 {_plain(root)}404.html;"
    for old, new in moves:
        pattern = _pattern(old)
        location = _plain(new)
        if max(len(pattern), len(location)) < _LONGEST_WORD:
            yield f'if ($request_uri ~ "^{pattern}$") {{ return 301 "{location}"; }}'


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

        # A colon at the start of a value or a segment makes it a placeholder. For Cloudflare Pages, so does
        # one before a letter anywhere in the path.
        has_a_placeholder = re.search(r"/:|:[A-Za-z]", path)
        can_be_written = all(re.fullmatch(r"[^=]+=[^:].*", pair) for pair in pairs) and not has_a_placeholder
        if can_be_written:
            yield " ".join([path, *pairs, _plain(new), "301!" if pairs else "301"])


def guide(rules: Sequence[str], base: str | None) -> bytes:
    """Return the text that says how to publish the folder. `rules` are the lines of `_redirects`."""
    return _render("guide.txt", who_reads=_who_reads(rules), base=base)


def _who_reads(rules: Sequence[str]) -> str:
    """Say which hosts can use these lines of `_redirects`."""
    has_query = any(rule.endswith("!") for rule in rules)
    size = sum(len(rule) + 1 for rule in rules)

    suitable = []
    caveats = ""
    for host in hosts.HOSTS:
        faults = []
        if has_query and host.on_a_query:
            faults.append(host.on_a_query)
        if host.most_rules and len(rules) > host.most_rules:
            faults.append(f"has a limit of {host.most_rules:,} rules, and it has {len(rules):,}")
        if host.most_bytes and size > host.most_bytes:
            faults.append(f"has a limit of {host.most_bytes // 1024} KiB")

        if faults:
            caveats += f" {host.name} {', and '.join(faults)}."
        else:
            suitable.append(host.name)

    return f"_redirects works on {', '.join(suitable)}.{caveats}"
