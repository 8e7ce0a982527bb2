"""All that defines one crawl, and the files that it is read from.

One config file serves both spiders, so the keys of the other one are passed over. A path in it is
relative to it.
"""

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

# The settings by which a crawl knows how it was started.
FRONT = "_SITECRAWL_FRONT"  # scrapy, sitecrawl or python
COMMAND = "_SITECRAWL_COMMAND"  # under `sitecrawl`: save, links or check
# Those by which `refresh` has the parts of a site share one run.
JOINS_RUN = "_SITECRAWL_JOINS_RUN"
LEAVES_RUN_OPEN = "_SITECRAWL_LEAVES_RUN_OPEN"
KEEP = "_SITECRAWL_KEEP"  # it stands in for the argument, and unlike that is not remembered

UNPUBLISHED = Url("http://folder.invalid/")  # the address of a folder that has no base_url
USUAL_CONFIG = Path("sitecrawl.toml")  # the `sitecrawl` command reads it unasked

# How a path begins: with a dot, a tilde, one slash, or a drive.
_PATH = re.compile(r"[.~]|/(?!/)|[A-Za-z]:[\\/](?!/)")
# A link that tells where a site's top is. Of one that climbs, group 1 has only the run of "../".
_TELLING_LINK = re.compile(r"""(?:href|src)=["']?((?:\.\./)+|(?:https?:)?/[^\s"'<>?#]*)""")

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)  # RFC 9110, 5.6.2
# ${NAME}, or "$${", which stands for "${" itself.
_VARIABLE = re.compile(r"\$\$\{|\$\{(?P<name>[^}]*)\}")
_OF_THE_TRANSFER = {"connection", "content-length", "transfer-encoding", "proxy-authorization"}


class HostHeaders:
    """The `[headers."HOST"]` tables of a config file. A fault in them raises ValueError."""

    def __init__(self, tables: object = None) -> None:
        if not isinstance(tables, dict | None):
            raise ValueError('write headers as tables, such as [headers."example.com"]')

        self._by_origin: dict[str, dict[str, str]] = {}
        for host, table in (tables or {}).items():
            if not isinstance(table, dict) or any(isinstance(value, dict) for value in table.values()):
                raise ValueError('write headers below their host, in quotes: [headers."example.com"]')
            headers = {name: _header_value(name, value) for name, value in table.items()}
            for origin in _origins(host):
                self._by_origin.setdefault(origin, {}).update(headers)

        self.secrets = {
            (name.lower(), value) for table in self._by_origin.values() for name, value in table.items()
        }
        self.names = frozenset(name for name, _ in self.secrets)

    def for_url(self, url: str) -> Mapping[str, str]:
        scheme = url.partition(":")[0]
        return self._by_origin.get(f"{scheme}://{urls.host(url)}", {})


def _origins(typed: str) -> list[str]:
    """Return a host over both schemes, or over https alone if it was written with that."""
    try:
        url = urls.parse_start(typed).url
    except ValueError:
        url = None
    if not url or "*" in typed or "@" in typed or urls.target(url) != "/":
        without_login = typed.rpartition("@")[2]
        raise ValueError(f"{without_login!r} in headers must be one host, with no path or wildcard")

    schemes = ["https"] if typed.lower().startswith("https:") else ["http", "https"]
    return [f"{scheme}://{urls.host(url)}" for scheme in schemes]


def _header_value(name: str, written: object) -> str:
    def look_up(found: re.Match[str]) -> str:
        variable = found["name"]
        if variable is None:
            return "${"
        if not os.environ.get(variable):
            raise ValueError(
                f"the header {name} needs the environment variable {variable}, which is unset or empty"
            )
        return os.environ[variable]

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


def is_path(typed: str) -> bool:
    return bool(_PATH.match(typed))


def start_path(start: object) -> Path | None:
    """Return the folder or the HTML file that a start names, or None if it is to be read as a web address."""
    typed = str(start).strip()
    if typed.lower().startswith("file:"):
        path = _of_file_url(typed)
    elif isinstance(start, os.PathLike) or is_path(typed) or _is_html_file(typed):
        path = Path(os.path.expanduser(typed))
    elif _is_bare_name_of_a_folder(typed):
        raise UsageError(f"{typed} would be taken for a host's name. For the folder, write ./{typed}")
    else:
        return None

    if os.path.isdir(path) or _is_html_file(str(path)):
        return path
    if os.path.exists(path):
        fault = "it is no HTML file; name a built page or its folder"
    else:
        fault = "there is no such folder"
    raise UsageError(f"invalid start={urls.without_credentials(typed)!r}: {fault}")


def _is_bare_name_of_a_folder(typed: str) -> bool:
    first = typed.partition("/")[0]
    looks_like_a_host = "." in first or ":" in first or urls.is_loopback(first)
    return bool(first) and not looks_like_a_host and os.path.isdir(typed)


def _is_html_file(typed: str) -> bool:
    return typed.lower().endswith((".html", ".htm", ".xhtml")) and os.path.isfile(typed)


def top_of(page: Path, base_url: Url | None) -> tuple[Path, str]:
    """Return the top of a page's site, and the page's path there.

    The top is at least as far up as the page's links climb with "../". A folder above that is taken if it has
    an index.html, and holds more of the files that the page links to from the root or from the base URL.
    """
    try:
        markup = page.read_text("utf-8", "replace")
    except OSError as error:
        raise UsageError(f"invalid start={page}: {error.strerror}") from None
    links = _TELLING_LINK.findall(markup)
    climb = max((link.count("../") for link in links if link.startswith(".")), default=0)
    paths = _paths_from_the_top([link for link in links if not link.startswith(".")], base_url)

    def files_found(folder: Path) -> int:
        endings = ("", ".html", "/index.html")
        return sum(os.path.isfile(f"{folder}{path}{ending}") for path in paths for ending in endings)

    resolved = page.resolve()
    folders = resolved.parents[:-1] or resolved.parents[:]  # not the disk's root, unless the page lies there
    levels_up = min(climb, len(folders) - 1)
    lowest, *above = folders[levels_up:]
    with_an_index = [folder for folder in above if os.path.isfile(folder / "index.html")]
    top = max([lowest, *with_an_index], key=files_found)  # in a tie, the lower folder wins

    if top == resolved.parent:
        return page.parent, page.name
    return top, resolved.relative_to(top).as_posix()


def _paths_from_the_top(links: list[str], base_url: Url | None) -> set[str]:
    """Return the paths below the top of the site that links lead to, each with its first slash."""
    top = (base_url or UNPUBLISHED).removesuffix("/")
    base = urls.Base(f"{top}/")
    paths = set()
    for link in links:
        url = base.url_of(link)
        if url and url.startswith(f"{top}/"):
            paths.add(unquote(url.removeprefix(top)))
    return paths


def _of_file_url(typed: str) -> Path:
    names_a_share = re.match(r"(?i)file://(?!localhost/)[\w.-]+/", typed)
    if os.name == "nt" and names_a_share:
        return Path(unquote(typed[len("file:") :]))

    is_local = re.match(r"(?i)file:(//(localhost)?/|/?(?!/))", typed)
    if not is_local:
        raise UsageError(
            "invalid start: a file: URL must name a folder on this machine, as in file:///srv/site"
        )
    return Path(url2pathname(urlsplit(typed).path))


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

        # Check the values here, so that an error names the file. The start may be a path, and is read later.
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
    home = path.parent.resolve()
    advice = f"If you trust the file, name it: `config={path}`"

    for name, value in given.items():
        is_file_url = name == "start" and str(value).strip().lower().startswith("file:")
        lies_outside = isinstance(value, Path) and not value.resolve().is_relative_to(home)
        if is_file_url or lies_outside:
            raise ValueError(
                f"{name} lies outside its folder, which a file that is read unasked may not name. {advice}"
            )

    for variable in _VARIABLE.findall(str(headers)):
        # SITECRAWL_START may hold a password.
        is_allowed = variable.startswith("SITECRAWL_") and variable != "SITECRAWL_START"
        if variable and not is_allowed:
            raise ValueError(
                "a file that is read unasked may use only variables that begin with SITECRAWL_, "
                f"and not {variable}. {advice}"
            )


def _arguments(table: dict[str, object], home: Path, spider: str) -> dict[str, object]:
    """Return the arguments that a table gives to one spider, with paths taken from the folder `home`."""
    known = arguments.declared()
    del known["config"]

    given: dict[str, object] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in known:
            nearest = arguments.nearest(name, [*known, "headers"])
            raise ValueError(f"unknown key {key!r}" + (f"; did you mean {nearest}?" if nearest else ""))
        _check_type(key, value, takes_list=name in (*arguments.LISTS, "accept"))

        text = str(value).strip()
        starts_in_a_folder = name == "start" and is_path(text)
        if spider not in known[name].spiders or (starts_in_a_folder and spider != arguments.LINKS):
            continue

        names_a_path = starts_in_a_folder or (known[name].parse is arguments.path and text)
        given[name] = home / arguments.path(text) if names_a_path else value
    return given


def _check_type(key: str, value: object, takes_list: bool) -> None:
    items = value if isinstance(value, list) and takes_list else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        expected = "a value or a list of values" if takes_list else "one value"
        raise ValueError(f"{key} takes {expected}")


def read_url_list(path: Path, start: Url) -> tuple[Url, ...]:
    """Return the address on each line. It may lack its scheme, or be relative to the start."""
    try:
        lines = charsets.to_text(path.read_bytes()).splitlines()
    except OSError as error:
        raise UsageError(f"invalid urls={path}: {error.strerror}") from None

    base = urls.Base(start)
    found = []
    for number, line in enumerate(lines, 1):
        typed = line.strip().strip('",;<>').strip()
        if not typed or typed.startswith("#"):
            continue

        begins_with_the_host = typed.lower().partition("/")[0] in urls.twins(start)
        url = base.url_of(f"//{typed}" if begins_with_the_host else typed)
        if not url or not urls.is_web(url):
            raise UsageError(f"invalid urls={path}: line {number} is not a web address")
        found.append(url)
    return tuple(found)


@dataclass(frozen=True)
class Invocation:
    """How a save was asked for, as far as `refresh` may repeat it. It holds no secret."""

    # The values of `needs`.
    PASSWORD = "password"  # the start had a login, which is not stored
    CONFIG = "config"  # the start had a login, and came from the config file
    CODE = "code"  # the run used the user's own code

    arguments: dict[str, Any] = field(default_factory=dict)  # as text, with absolute paths
    settings: dict[str, str] = field(default_factory=dict)
    usual_config: str = ""  # the path of the file that was read unasked
    needs: str = ""  # what a refresh needs besides these fields, if anything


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
    joins_run: bool = False  # it goes on with the run that the save of another part has left open
    leaves_run_open: bool = False  # the save of another part will judge and end its run

    @cached_property
    def _preview(self) -> str:
        """The folder on the start's server that stands for `base_url`, if the start is a preview."""
        published = self.arguments.base_url
        if self.folder or not published:
            return ""

        same_path = urls.origin(self.start) + urls.target(published)
        return same_path if f"{self.start}/".startswith(same_path) else urls.folder(self.start)

    def as_previewed(self, url: Url) -> Url:
        """Return where the start's server has an address of the published site."""
        if not self._preview:
            return url

        # A link to the published site counts with either scheme.
        published = str(self.arguments.base_url).partition(":")[2]
        address = url.partition(":")[2]
        if f"{address}/".startswith(published):
            return Url(self._preview + address[len(published) :])
        return url

    def as_published(self, url: str) -> str:
        """Return the published address of something on the start's server."""
        if self._preview and url.startswith(self._preview):
            return f"{self.arguments.base_url}{url.removeprefix(self._preview)}"
        return url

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
