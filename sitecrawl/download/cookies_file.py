"""A browser's cookies.txt. No message quotes a cookie."""

import re
import time
from collections.abc import Collection
from pathlib import Path

from sitecrawl.download.cookies import Cookie
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing import charsets


def read_cookies(path: Path, hosts: Collection[str]) -> list[Cookie]:
    """Return the unexpired cookies in a file of Netscape's format.

    A browser exports those of every site, so an odd line is passed over unless it is for one of `hosts`.
    """
    try:
        text = charsets.to_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"invalid cookies={path}: {error.strerror}") from None
    if text.lstrip().startswith(("[", "{", "SQLite")):
        raise UsageError(f"invalid cookies={path}: export the cookies in Netscape format (cookies.txt)")
    cookies, odd = [], {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip().removeprefix("#HttpOnly_")
        try:
            cookies += [_cookie(line)] if line and not line.startswith("#") else []
        except (ValueError, OverflowError):
            odd[number] = "." + line.split()[0].lower().lstrip(".")
    for number, domain in odd.items():
        if not cookies or any(f".{host}".endswith(domain) for host in hosts):
            seven = "domain, subdomains, path, secure, expiry, name and value"
            raise UsageError(f"invalid cookies={path}: line {number} does not give {seven}")
    return [cookie for cookie in cookies if cookie.expires > time.time()]


def _cookie(line: str) -> Cookie:
    # An editor may have turned the tabs into spaces, and an empty value has lost its tab by now.
    fields = [field.strip() for field in line.split("\t" if "\t" in line else None, 6)]
    domain, subdomains, path, secure, expires, name, value = fields if len(fields) == 7 else [*fields, ""]
    if not {subdomains.upper(), secure.upper()} <= {"TRUE", "FALSE"} or not (name + value).isprintable():
        raise ValueError
    bare = urls.hostname("//" + domain.lower().lstrip("."))
    wide = (subdomains.upper() == "TRUE" or domain.startswith(".")) and not bare[-1:].isdigit()
    until = max(0, int(float(expires or 0))) or float("inf")
    return Cookie(name, value, bare, wide, path or "/", secure.upper() == "TRUE", until)
