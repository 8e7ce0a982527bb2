"""The TOML file that `config=FILE` names.

One file serves both spiders, so the keys of the other one are passed over. A path in it is relative to it.
"""

import difflib
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from sitecrawl import arguments
from sitecrawl.model.errors import UsageError
from sitecrawl.options import folder_start, values
from sitecrawl.options.host_headers import HostHeaders
from sitecrawl.parsing import charsets

USUAL = Path("sitecrawl.toml")  # the `sitecrawl` command reads it unasked


@dataclass(frozen=True, repr=False)  # no repr: start may hold a password
class ConfigFile:
    """What a config file says to one spider."""

    given: dict[str, object] = field(default_factory=dict)
    headers: HostHeaders = field(default_factory=HostHeaders)


def read(path: Path, spider: str) -> ConfigFile:
    try:
        table = tomllib.loads(charsets.to_text(path.read_bytes()).removeprefix("\ufeff"))
        headers = table.pop("headers", None)
        given = _arguments(table, path.parent, spider)
        arguments.parse(spider, {name: value for name, value in given.items() if name != "start"})
        return ConfigFile(given, HostHeaders(headers))
    except OSError as error:
        raise UsageError(f"invalid config={path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        hint = ". Put text with backslashes in 'single quotes'" if "\\" in str(error) else ""
        raise UsageError(f"{path} is not valid TOML: {error}{hint}") from None
    except (ValueError, UsageError) as error:
        raise UsageError(f"in {path}: {error}") from None


def _arguments(table: dict[str, object], home: Path, spider: str) -> dict[str, object]:
    known = {name: one for name, one in arguments.declared().items() if name != "config"}
    given: dict[str, object] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in known:
            [nearest] = difflib.get_close_matches(name.lower(), [*known, "headers"], n=1, cutoff=0)
            raise ValueError(f"unknown key {key!r}; did you mean {nearest}?")
        takes_list = name in (*arguments.LISTS, "accept")
        items = value if isinstance(value, list) and takes_list else [value]
        if not all(isinstance(item, str | int | float) for item in items):
            raise ValueError(f"{key} takes {'a value or a list of values' if takes_list else 'one value'}")
        if spider not in known[name].spiders:
            continue
        if known[name].parse is values.path and str(value).strip():
            value = home / values.path(str(value).strip())
        elif name == "start" and folder_start.is_path(str(value)):
            if spider != arguments.LINKS:
                continue
            value = home / os.path.expanduser(str(value))
        given[name] = value
    return given
