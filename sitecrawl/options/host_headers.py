"""Headers that go to one host only. Their values are secrets, so no message here shows one."""

import os
import re
from collections.abc import Mapping

from sitecrawl.model import urls

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)  # RFC 9110, 5.6.2
_VARIABLE = re.compile(r"\$\$\{|\$\{([^}]*)\}")
_CONTROL = re.compile("[\\x00-\\x08\\x0a-\\x1f\\x7f\\ud800-\\udfff]")
_OF_THE_TRANSFER = {"connection", "content-length", "transfer-encoding", "proxy-authorization"}


class HostHeaders:
    """The `[headers."HOST"]` tables of a config file. A fault in them raises ValueError."""

    def __init__(self, tables: object = None) -> None:
        self._by_origin: dict[str, dict[str, str]] = {}
        if not isinstance(tables, dict | None):
            raise ValueError('write headers as tables, such as [headers."example.com"]')
        for host, table in (tables or {}).items():
            if not isinstance(table, dict) or any(isinstance(value, dict) for value in table.values()):
                raise ValueError('write headers below their host, in quotes: [headers."example.com"]')
            headers = {name: _value(name, value) for name, value in table.items()}
            for origin in _origins(host):
                self._by_origin.setdefault(origin, {}).update(headers)
        self.names = frozenset(name.lower() for table in self._by_origin.values() for name in table)
        self.secrets = {(name.lower(), table[name]) for table in self._by_origin.values() for name in table}

    def for_url(self, url: str) -> Mapping[str, str]:
        return self._by_origin.get(f"{url.partition(':')[0]}://{urls.host(url)}", {})


def _origins(typed: str) -> list[str]:
    """Return a host over both schemes, or over https alone if it was written with that."""
    try:
        url = urls.parse_start(typed).url
    except ValueError:
        url = None
    if not url or "*" in typed or "@" in typed or urls.target(url) != "/":
        raise ValueError(
            f"{typed.rpartition('@')[2]!r} in headers must be one host, with no path or wildcard"
        )
    schemes = ["https"] if typed.lower().startswith("https:") else ["http", "https"]
    return [f"{scheme}://{urls.host(url)}" for scheme in schemes]


def _value(name: str, written: object) -> str:
    def look_up(found: re.Match[str]) -> str:
        if found[1] is None:
            return "${"
        if not os.environ.get(found[1]):
            raise ValueError(
                f"the header {name} needs the environment variable {found[1]}, which is unset or empty"
            )
        return os.environ[found[1]]

    if not _NAME.fullmatch(name):
        raise ValueError("a header's name may hold only letters, digits and marks such as -")
    if name.lower() in _OF_THE_TRANSFER:
        raise ValueError(f"the header {name} cannot be set")
    if isinstance(written, bool) or not isinstance(written, str | int):
        raise ValueError(f"the header {name} must be text, in quotes")
    value = _VARIABLE.sub(look_up, str(written)).strip()
    if _CONTROL.search(value):
        raise ValueError(f"the header {name} holds a line break or another control character")
    return value
