"""Credentials: a password from the start URL, and a browser's cookies.txt. No message quotes either."""

import base64
import time
from functools import cache
from http.cookiejar import Cookie
from pathlib import Path
from typing import TYPE_CHECKING

from sitecrawl.errors import UsageError
from sitecrawl.parsing import charsets, urls

if TYPE_CHECKING:
    from tldextract import TLDExtract

SECRET_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie", "set-cookie2"})


def authorization(start: urls.Start | None, url: str) -> str | None:
    """Return the header for a request to the site. A password given for https never goes over http."""
    if not start or not start.login or (start.url.startswith("https") and not url.startswith("https")):
        return None
    return "Basic " + base64.b64encode(":".join(start.login).encode()).decode()


def read_cookies(path: Path) -> list[Cookie]:
    """Return the unexpired cookies in a file of Netscape's format."""
    try:
        text = charsets.to_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"invalid cookies={path}: {error.strerror}") from None
    if text.lstrip().startswith(("[", "{", "SQLite")):
        raise UsageError(f"invalid cookies={path}: export the cookies in Netscape format (cookies.txt)")
    cookies = []
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip().removeprefix("#HttpOnly_")
        if not line or line.startswith("#"):
            continue
        try:
            cookies.append(_cookie(line))
        except (ValueError, OverflowError):
            seven = "domain, subdomains, path, secure, expiry, name and value"
            raise UsageError(f"invalid cookies={path}: line {number} does not give {seven}") from None
    return [cookie for cookie in cookies if not cookie.is_expired(int(time.time()))]


def _cookie(line: str) -> Cookie:
    # An editor may have turned the tabs into spaces, and an empty value has lost its tab by now.
    fields = [field.strip() for field in line.split("\t" if "\t" in line else None, 6)]
    domain, subdomains, path, secure, expires, name, value = fields if len(fields) == 7 else [*fields, ""]
    if not {subdomains.upper(), secure.upper()} <= {"TRUE", "FALSE"} or not (name + value).isprintable():
        raise ValueError
    bare = urls.hostname("//" + domain.lower().lstrip("."))
    wide = (subdomains.upper() == "TRUE" or domain.startswith(".")) and not bare[-1:].isdigit()
    if "." not in bare:
        bare, wide = bare + ".local", False  # as http.cookiejar files a name such as localhost
    return Cookie(
        version=0,
        name=name,
        value=value,
        port=None,
        port_specified=False,
        domain="." + bare if wide else bare,
        domain_specified=wide,
        domain_initial_dot=wide,
        path=path or "/",
        path_specified=True,
        secure=secure.upper() == "TRUE",
        expires=max(0, int(float(expires or 0))) or None,
        discard=False,
        comment=None,
        comment_url=None,
        rest={},
    )


def covers(cookie: Cookie, url: str) -> bool:
    name = urls.hostname(url)
    names = (name, name + ".local", urls.twin(name))
    return cookie.domain in names or (cookie.domain_specified and f".{name}".endswith(cookie.domain))


def spans_sites(cookie: Cookie, url: str) -> bool:
    """Return whether a server tries to set a cookie for a public suffix, such as co.uk."""
    domain = cookie.domain.lstrip(".")
    return cookie.domain_specified and domain != urls.hostname(url) and not _suffixes()(domain).domain


@cache
def _suffixes() -> "TLDExtract":
    from tldextract import TLDExtract  # slow to import, and most crawls never need it

    # The bundled list: by default it would be downloaded.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)
