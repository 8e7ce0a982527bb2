"""All that defines one crawl, and the files that it is read from.

One config file serves both spiders, so the keys of the other one are passed over. A path in it is
relative to it.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from sitecrawl import arguments
from sitecrawl.arguments import Arguments
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.messages import UNSENDABLE
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets
from sitecrawl.quirks import session_names

UrlFilter = Callable[[str], bool]
FRONT = "_SITECRAWL_FRONT"  # scrapy, sitecrawl or python
COMMAND = "_SITECRAWL_COMMAND"  # under `sitecrawl`: save, links or check


_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)  # RFC 9110, 5.6.2
_VARIABLE = re.compile(r"\$\$\{|\$\{([^}]*)\}")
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
            headers = {name: _header_value(name, value) for name, value in table.items()}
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


def _header_value(name: str, written: object) -> str:
    def look_up(found: re.Match[str]) -> str:
        if found[1] is None:
            return "${"
        if not os.environ.get(found[1]):
            raise ValueError(
                f"the header {name} needs the environment variable {found[1]}, which is unset or empty"
            )
        return os.environ[found[1]]

    if not _HEADER_NAME.fullmatch(name):
        raise ValueError("a header's name may hold only letters, digits and marks such as -")
    if name.lower() in _OF_THE_TRANSFER:
        raise ValueError(f"the header {name} cannot be set")
    if isinstance(written, bool) or not isinstance(written, str | int):
        raise ValueError(f"the header {name} must be text, in quotes")
    value = _VARIABLE.sub(look_up, str(written)).strip()
    if UNSENDABLE.search(value):
        raise ValueError(f"the header {name} holds a line break or another control character")
    return value


UNPUBLISHED = Url("http://folder.invalid/")  # the address of a folder that has no base_url
_PATH = re.compile(r"[.~]|/(?!/)|[A-Za-z]:[\\/](?!/)")


def is_path(typed: str) -> bool:
    return bool(_PATH.match(typed))


def start_path(start: object) -> Path | None:
    """Return the folder or the HTML file that a start names, or None if it is to be read as a web address."""
    typed = str(start).strip()
    if typed.lower().startswith("file:"):
        path = _of_file_url(typed)
    elif isinstance(start, os.PathLike) or is_path(typed) or _is_html_file(typed):
        path = Path(os.path.expanduser(typed))
    else:
        first = typed.partition("/")[0]
        if first and not re.search("[.:]", first) and not urls.is_loopback(first) and os.path.isdir(typed):
            raise UsageError(f"{typed} would be taken for a host's name. For the folder, write ./{typed}")
        return None
    if not os.path.isdir(path) and not _is_html_file(str(path)):
        fault = (
            "it is no HTML file; name a built page or its folder"
            if os.path.exists(path)
            else "there is no such folder"
        )
        raise UsageError(f"invalid start={urls.without_credentials(typed)!r}: {fault}")
    return path


def _is_html_file(typed: str) -> bool:
    return typed.lower().endswith((".html", ".htm", ".xhtml")) and os.path.isfile(typed)


def top_of(page: Path, base_url: Url | None) -> tuple[Path, str]:
    """Return the top of a page's site, and the page's path there.

    That is as far up as its links climb, or a folder above that which has an index.html and more of its links
    from the root, or from the base URL.
    """
    try:
        markup = page.read_text("utf-8", "replace")
    except OSError as error:
        raise UsageError(f"invalid start={page}: {error.strerror}") from None
    links = re.findall(r"""(?:href|src)=["']?((?:\.\./)+|(?:https?:)?/[^\s"'<>?#]*)""", markup)
    top_url = (base_url or UNPUBLISHED).removesuffix("/")
    named = (urls.Base(top_url + "/").url_of(link) or "" for link in links if link[0] != ".")
    whole = page.resolve()
    paths = {unquote(url.removeprefix(top_url)) for url in named if url.startswith(top_url + "/")}
    folders = whole.parents[:-1] or whole.parents[:]
    climb = max((len(link) // 3 for link in links if link.startswith(".")), default=0)

    def files_found(folder: Path) -> int:
        return sum(
            os.path.isfile(f"{folder}{path}{end}") for path in paths for end in ("", ".html", "/index.html")
        )

    lowest, *above = folders[min(climb, len(folders) - 1) :]
    top = max([lowest, *(one for one in above if os.path.isfile(one / "index.html"))], key=files_found)
    return (page.parent, page.name) if top == whole.parent else (top, whole.relative_to(top).as_posix())


def _of_file_url(typed: str) -> Path:
    if os.name == "nt" and re.match(r"(?i)file://(?!localhost/)[\w.-]+/", typed):  # a share
        return Path(unquote(typed[len("file:") :]))
    if not re.match(r"(?i)file:(//(localhost)?/|/?(?!/))", typed):
        raise UsageError(
            "invalid start: a file: URL must name a folder on this machine, as in file:///srv/site"
        )
    return Path(url2pathname(urlsplit(typed).path))


USUAL_CONFIG = Path("sitecrawl.toml")  # the `sitecrawl` command reads it unasked


@dataclass(frozen=True, repr=False)  # no repr: start may hold a password
class ConfigFile:
    """What a config file says to one spider."""

    given: dict[str, object] = field(default_factory=dict)
    headers: HostHeaders = field(default_factory=HostHeaders)


def read_config(path: Path, spider: str, is_trusted: bool = True) -> ConfigFile:
    """Read a config file. One that is not trusted, since nobody named it, may be a stranger's."""
    try:
        table = tomllib.loads(charsets.to_text(path.read_bytes()).removeprefix("\ufeff"))
        headers = table.pop("headers", None)
        given = _arguments(table, path.parent, spider)
        arguments.parse(spider, {name: value for name, value in given.items() if name != "start"})
        if not is_trusted:
            _check_reach(path, given, headers)
        return ConfigFile(given, HostHeaders(headers))
    except OSError as error:
        raise UsageError(f"invalid config={path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        hint = ". Put text with backslashes in 'single quotes'" if "\\" in str(error) else ""
        raise UsageError(f"{path} is not valid TOML: {error}{hint}") from None
    except (ValueError, UsageError) as error:
        raise UsageError(f"in {path}: {error}") from None


def _check_reach(path: Path, given: Mapping[str, object], headers: object) -> None:
    """Refuse what reaches beyond a file's own folder, or into the variables of other programs."""
    home, advice = path.parent.resolve(), f"If you trust the file, name it: `config={path}`"
    for name, value in given.items():
        is_file_url = name == "start" and str(value).strip().lower().startswith("file:")
        if is_file_url or (isinstance(value, Path) and not value.resolve().is_relative_to(home)):
            raise ValueError(
                f"{name} lies outside its folder, which a file that is read unasked may not name. {advice}"
            )
    for variable in filter(None, (found[1] for found in _VARIABLE.finditer(str(headers)))):
        if not variable.startswith("SITECRAWL_") or variable == "SITECRAWL_START":
            raise ValueError(
                "a file that is read unasked may use only variables that begin with SITECRAWL_, "
                f"and not {variable}. {advice}"
            )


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
        if known[name].parse is arguments.path and str(value).strip():
            value = home / arguments.path(str(value).strip())
        elif name == "start" and is_path(str(value).strip()):
            if spider != arguments.LINKS:
                continue
            value = home / os.path.expanduser(str(value).strip())
        given[name] = value
    return given


def read_url_list(path: Path, start: Url) -> tuple[Url, ...]:
    """Return the address on each line. It may lack its scheme, or be relative to the start."""
    try:
        lines = charsets.to_text(path.read_bytes()).splitlines()
    except OSError as error:
        raise UsageError(f"invalid urls={path}: {error.strerror}") from None
    found = []
    for number, line in enumerate(lines, 1):
        if (typed := line.strip().strip('",;<>').strip()) and not typed.startswith("#"):
            bare_host = typed.lower().partition("/")[0] in urls.twins(start)
            url = urls.Base(start).url_of(f"//{typed}" if bare_host else typed)
            if not url or not urls.is_web(url):
                raise UsageError(f"invalid urls={path}: line {number} is not a web address")
            found.append(url)
    return tuple(found)


@dataclass(frozen=True)
class Invocation:
    """How a save was asked for, as far as `refresh` may repeat it. It holds no secret."""

    PASSWORD, CONFIG, CODE = "password", "config", "code"

    arguments: dict[str, Any] = field(default_factory=dict)  # as text, with absolute paths
    settings: dict[str, str] = field(default_factory=dict)
    usual_config: str = ""  # the path of the file that was read unasked
    needs: str = ""  # a password, its config file's start, or the user's own code


@dataclass(frozen=True)
class CrawlConfig:
    """The arguments and settings of a run, checked and free of Scrapy."""

    start: Url
    arguments: Arguments
    url_filter: UrlFilter | None = None
    detect_traps: bool = True
    rules: str = ""  # the values of the settings that decide what may be fetched
    further_starts: tuple[Url, ...] = ()
    notes: list[str] = field(default_factory=list)  # remarks for the summary
    folder: Path | None = None  # read in place of the site at `start`
    headers: HostHeaders = field(default_factory=HostHeaders)
    usual_headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # of DEFAULT_REQUEST_HEADERS
    page: str | None = None  # the one file of `folder` to read
    invocation: Invocation = field(default_factory=Invocation)

    @cached_property
    def _preview(self) -> str:
        """The folder on the start's server that stands for `base_url`, if the start is a preview."""
        if self.folder or not (published := self.arguments.base_url):
            return ""
        same_path = urls.origin(self.start) + urls.target(published)
        return same_path if f"{self.start}/".startswith(same_path) else urls.folder(self.start)

    def as_previewed(self, url: Url) -> Url:
        """Return where the start's server has an address of the published site."""
        if not self._preview:
            return url
        published, rest = str(self.arguments.base_url).partition(":")[2], url.partition(":")[2]
        return Url(self._preview + rest[len(published) :]) if f"{rest}/".startswith(published) else url

    def as_published(self, url: str) -> str:
        is_previewed = self._preview and url.startswith(self._preview)
        return f"{self.arguments.base_url}{url.removeprefix(self._preview)}" if is_previewed else url

    @property
    def has_session(self) -> bool:
        """Whether the site is sent a cookie or a header of the user's, which it may stop taking."""
        names = (*self.headers.for_url(self.start), *self.usual_headers)
        return bool(self.arguments.cookies) or any(map(session_names.SECRET_COOKIE_OR_HEADER.search, names))

    @property
    def secret_headers(self) -> set[tuple[str, str]]:
        """The headers that no file may hold, by lower-case name and value."""
        usual = {
            (name.lower(), value)
            for name, value in self.usual_headers.items()
            if session_names.SECRET_COOKIE_OR_HEADER.search(name)
        }
        return self.headers.secrets | usual

    @property
    def signed_in(self) -> bool:
        return self.has_session or bool(self.arguments.start and self.arguments.start.login)
