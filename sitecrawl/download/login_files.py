"""Reading the file that `cookies=` names: cookies.txt, Playwright's storage state, or an extension's JSON.

A browser exports the cookies of every site, and some are odd. One that cannot be read is passed over.
"""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sitecrawl.download.cookies import Cookie
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.messages import UNSENDABLE
from sitecrawl.parsing import charsets

# Fields in a line of cookies.txt.
_FIELD_COUNT = 7
_BLANKS = " \t"
# The keys of each field in JSON. The first is Playwright's, and those with "raw" are Cookie Quick Manager's.
_KEYS = {
    "name": ("name", "Name raw"),
    "value": ("value", "Content raw"),
    "domain": ("domain", "Host raw"),
    "path": ("path", "Path raw"),
    "secure": ("secure", "Send for raw"),
    "expires": ("expires", "expirationDate", "expiry", "Expires raw"),
    "host_only": ("hostOnly", "This domain only raw"),
}
_FORMATS = "use the file that `login=` writes, or export the cookies as cookies.txt or JSON"
_READ_ERRORS = (ValueError, OverflowError, TypeError, AttributeError)


@dataclass(repr=False)
class LoginFile:
    """What a file holds of a signed-in browser."""

    cookies: list[Cookie] = field(default_factory=list)  # the unexpired ones
    storage: dict[str, dict[str, str]] = field(default_factory=dict)  # local storage, by origin
    odd: dict[str, str] = field(default_factory=dict)  # the domain of each entry that was passed over


def read(path: Path) -> LoginFile:
    try:
        return parse(path.read_bytes(), str(path))
    except OSError as error:
        raise UsageError(f"invalid cookies={path}: {error.strerror}") from None


def parse(content: bytes, path: str) -> LoginFile:
    """`path` names the file in an error."""
    text = charsets.to_text(content).removeprefix("\ufeff")
    if text.startswith("SQLite"):
        raise UsageError(f"invalid cookies={path}: that is a browser's own database; {_FORMATS}")

    found = LoginFile()
    if text.lstrip().startswith(("[", "{")):
        _read_json(text, path, found)
    else:
        _read_lines(text, found)

    if found.odd and not found.cookies and not found.storage:
        fields = "domain, subdomains, path, secure, expiry, name and value"
        raise UsageError(f"invalid cookies={path}: {next(iter(found.odd))} does not give {fields}")
    found.cookies = [cookie for cookie in found.cookies if cookie.expires > time.time()]
    return found


def _read_lines(text: str, found: LoginFile) -> None:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip(_BLANKS).removeprefix("#HttpOnly_")
        if not line.strip() or line.startswith("#"):
            continue
        try:
            found.cookies.append(_of_line(line))
        except _READ_ERRORS:
            found.odd[f"line {number}"] = line.split()[0].lower().lstrip(".")


def _of_line(line: str) -> Cookie:
    separator = "\t" if "\t" in line else None  # an editor may have turned the tabs into spaces
    fields = [field.strip(_BLANKS) for field in line.split(separator, _FIELD_COUNT - 1)]
    if len(fields) < _FIELD_COUNT:
        fields.append("")  # an empty value has lost its tab by now

    domain, subdomains, path, secure, expires, name, value = fields
    return _cookie(name, value, domain, _flag(subdomains), path, _flag(secure), expires)


def _read_json(text: str, path: str, found: LoginFile) -> None:
    try:
        whole = json.loads(text)
        entries = whole["cookies"] if isinstance(whole, dict) else whole
        origins = whole.get("origins", []) if isinstance(whole, dict) else []
        found.storage = dict(_storage(origins))
        numbered = list(enumerate(entries, 1))
    except json.JSONDecodeError as error:
        raise UsageError(f"invalid cookies={path}: its JSON breaks off in line {error.lineno}") from None
    except (*_READ_ERRORS, KeyError):
        raise UsageError(f"invalid cookies={path}: its JSON is no list of cookies; {_FORMATS}") from None

    for number, entry in numbered:
        try:
            found.cookies.append(_of_entry(entry))
        except _READ_ERRORS:
            domain = _field(entry, "domain") if isinstance(entry, dict) else None
            found.odd[f"cookie {number}"] = str(domain).lower().lstrip(".")


def _storage(origins: list[Any]) -> Iterator[tuple[str, dict[str, str]]]:
    for entry in origins:
        values = {str(pair["name"]): str(pair["value"]) for pair in entry.get("localStorage", ())}
        if values:
            yield urls.origin(entry["origin"]), values


def _field(entry: Mapping[str, Any], name: str) -> Any:
    return next((entry[key] for key in _KEYS[name] if entry.get(key) is not None), None)


def _of_entry(entry: Mapping[str, Any]) -> Cookie:
    domain = _field(entry, "domain")
    if "//" in domain:  # Cookie Quick Manager gives an address
        domain = urls.host(domain)
    host_only = _field(entry, "host_only")
    has_subdomains = host_only is not None and not _flag(str(host_only))
    is_secure = _flag(str(_field(entry, "secure") or False))
    name = _field(entry, "name")
    value = _field(entry, "value")
    return _cookie(
        name, value, domain, has_subdomains, _field(entry, "path"), is_secure, _field(entry, "expires")
    )


def _cookie(
    name: str,
    value: str,
    domain: str,
    subdomains: bool,
    path: str | None,
    secure: bool,
    expires: str | float | None,
) -> Cookie:
    """Raise `ValueError` if it could not be sent."""
    if UNSENDABLE.search(name + value):
        raise ValueError

    hostname = urls.hostname("//" + domain.lower().lstrip("."))
    is_wide = subdomains or domain.startswith(".")
    is_an_address = hostname[-1:].isdigit()
    expiry = int(float(expires or 0))
    return Cookie(
        name,
        value,
        domain=hostname,
        subdomains=is_wide and not is_an_address,
        path=path or "/",
        secure=secure,
        expires=expiry if expiry > 0 else math.inf,
    )


def _flag(text: str) -> bool:
    if text.upper() not in ("TRUE", "FALSE"):
        raise ValueError
    return text.upper() == "TRUE"
