"""URLs as a browser would request them.

A `Url` follows the WHATWG rules, has no fragment and no credentials, and spells each percent-escape
one way. Parameter order, letter case and a trailing slash all make a different one.
"""

import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple, NewType
from urllib.parse import quote, unquote

import upa_url

Url = NewType("Url", str)

# What a browser trims from an address: the control characters and the space.
_SPACE = "".join(map(chr, range(0x21)))
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_PARAMETER = re.compile(r"([^&;]+)[&;]?")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
# Saved sites have "^" in their paths as it was written. The parser would escape it, so it gets this instead.
_CARET = "$sitecrawl-caret$"
_CREDENTIALS = re.compile(
    r"(?<=//)(?:[^/?#\s]*"
    r"|[^/?#\s:\[]+:(?!\d*[?#])[^/\s]*"  # with an unescaped "?" or "#" in the password, which is no port
    r")@"
)
# What only looks like a scheme: "host:8080" or "user:password@".
_PORT_OR_PASSWORD = re.compile(r"[^:/]*:(\d+([/?#]|$)|[^/]*@)")
# A path on disk, or a scheme that lacks its colon.
_NO_HOST = re.compile(r"\.|/(?!/)|https?//")
_INDEX_NAMES = ("index.html", "index.htm", "index.php")
# What comes along when an address is copied: invisible characters, brackets and quotes.
PASTED_WITH_IT = '\ufeff\u200b<>"“”'


class Start(NamedTuple):
    """Where a crawl begins, and the user and password that were typed with it."""

    url: Url
    login: tuple[str, str] | None


class Base:
    """The address that a document's references are resolved against."""

    def __init__(self, url: str, codec: str = "utf-8") -> None:
        self.url = url
        self.codec = codec
        self._origin = origin(url)
        self._folder = folder(url)

    def spell(self, written: str) -> str | None:
        """Return the address that a browser would send for a link, with its escapes as they are written."""
        try:
            parsed = _parse(written.strip(_SPACE), self.url)
        except ValueError:
            return None
        return without_credentials(_href(parsed))

    def url_of(self, written: str) -> Url | None:
        """Return the URL that `written` leads to, or None if it has no host or is malformed."""
        try:
            return self.resolve(written)[0]
        except ValueError:
            return None

    def resolve(self, written: str) -> tuple[Url | None, str]:
        """Return the URL and "#fragment" that `written` leads to. No URL if it has no host, as with mailto:.

        Raises ValueError where a browser would find no URL in it.
        """
        address, mark, fragment = written.strip(_SPACE).partition("#")
        if not address.isascii() and self.codec != "utf-8":
            address = _encode_query(address, self.codec)

        # The least of the base that matters, so that pages share entries in the cache.
        if address[:1] == "/":
            base = self._origin
        elif address[:1].isalnum() or address[:1] == ".":
            # With the base's own scheme, an address such as "http:?a=1" is relative to the whole URL.
            base = self.url if address.startswith(("http:", "https:")) else self._folder
        else:
            base = self.url

        if address[-1:] == " ":  # it stood before a fragment, so the parser must not trim it
            address += "#"
        return _join(base, address), mark + fragment


@lru_cache(maxsize=8192)
def _join(base: str, address: str) -> Url | None:
    return _canonical(_parse(address, base))


def _parse(address: str, base: str | None = None) -> upa_url.URL:
    """Parse by the WHATWG rules. Raise ValueError if there is no URL."""
    try:
        parsed = upa_url.URL.parse(address.replace("^", _CARET), base and base.replace("^", _CARET))
    except TypeError:  # half of a surrogate pair
        parsed = None
    if parsed is None or _CARET in parsed.hostname:
        raise ValueError("it is not a valid URL")
    return parsed


def _href(parsed: upa_url.URL) -> str:
    return str(parsed.href).partition("#")[0].replace(_CARET, "^")


def _canonical(parsed: upa_url.URL) -> Url | None:
    if not parsed.hostname:
        return None
    if parsed.username or parsed.password:
        parsed.username = ""
        parsed.password = ""
    url = _href(parsed)

    # Beside a stray %, decoding could make a new escape out of what was none.
    if "%" in url and not _STRAY_PERCENT.search(url):
        url = _ESCAPE.sub(_respell, url)
    return Url(url)


def _respell(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


def _encode_query(address: str, codec: str) -> str:
    path, mark, query = address.partition("?")
    encoded = (
        character if character.isascii() else quote(character.encode(codec, "xmlcharrefreplace"), safe="")
        for character in query
    )
    return path + mark + "".join(encoded)


def parse_start(typed: str) -> Start:
    """Read a web address as people paste it. Raise ValueError, whose message never holds a password."""
    text = typed.strip().strip(PASTED_WITH_IT).strip()
    if text.startswith("'") and text.endswith("'"):
        text = text[1:-1]

    parsed = _parse_typed(text)
    user = unquote(parsed.username.replace(_CARET, "^"))
    password = unquote(parsed.password.replace(_CARET, "^"))
    login = (user, password) if user or password else None

    url = _canonical(parsed)
    if not url or not is_web(url):
        raise ValueError("only http and https addresses can be crawled")
    return Start(url, login)


def _parse_typed(text: str) -> upa_url.URL:
    """Parse an address that may lack its scheme. That is https, or http on this machine."""
    has_scheme = _SCHEME.match(text) and not _PORT_OR_PASSWORD.match(text)
    if text.lower().startswith("mailto:") or (not has_scheme and _NO_HOST.match(text)):
        raise ValueError("it is not a web address, such as https://example.com/")

    try:
        if has_scheme:
            return _parse(text)
        parsed = _parse("https://" + text.lstrip("/"))
        if is_loopback(parsed.hostname):
            return _parse("http://" + text.lstrip("/"))
        return parsed
    except ValueError:
        advice = " (in a password, write / ? # as %2F %3F %23)" if "@" in text else ""
        raise ValueError(f"it is not a valid URL{advice}") from None


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


def origin(url: str) -> str:
    """Return the scheme, host and port, with no closing slash."""
    end = url.find("/", url.find("//") + 2)
    return url if end < 0 else url[:end]


def folder(url: str) -> str:
    """Return a URL up to the last slash of its path."""
    address = url.partition("?")[0]
    return address[: address.rfind("/") + 1]


def host(url: str) -> str:
    """Return the host name, with its port unless that is 80 or 443. It tells one site from another."""
    return url.partition("//")[2].partition("/")[0].removesuffix(":80").removesuffix(":443")


def hostname(url: str) -> str:
    return re.sub(r":\d+$", "", host(url))


def twin(name: str) -> str:
    """Return the same host with or without "www."."""
    return name.removeprefix("www.") if name.startswith("www.") else "www." + name


def twins(url: str) -> set[str]:
    """Return a URL's host, with and without "www."."""
    return {host(url), twin(host(url))}


def index_twins(url: str) -> list[Url]:
    """Return the other addresses of a folder's own page, such as / for /index.html."""
    own_folder = folder(url)
    name = url.removeprefix(own_folder)
    if not name:
        return [Url(own_folder + index_name) for index_name in _INDEX_NAMES]
    return [Url(own_folder)] if name in _INDEX_NAMES else []


def target(url: str) -> str:
    """Return the path and query."""
    return url[len(origin(url)) :]


def matches(pattern: re.Pattern[str], url: str) -> bool:
    """Search a URL as it stands and with its escapes decoded, which is how an address bar shows it."""
    return bool(pattern.search(url) or ("%" in url and pattern.search(unquote(url))))


def parameters(url: str) -> list[str]:
    """Return the parameters of an address, each as it stands in it. Some servers separate them with ";"."""
    return _PARAMETER.findall(url.partition("?")[2])


def parameters_with_places(url: str) -> Iterator[re.Match[str]]:
    """Yield the same as matches. Group 1 is the parameter, and the whole has the separator after it too."""
    if "?" in url:
        yield from _PARAMETER.finditer(url, url.index("?") + 1)


def without_parameters(url: Url, is_unwanted: Callable[[str], object]) -> Url:
    """Remove some parameters. The others keep their order and spelling."""
    spans = (found.span() for found in parameters_with_places(url) if is_unwanted(found[1]))
    return without_spans(url, spans)


def without_spans(url: Url, spans: Iterable[tuple[int, int]]) -> Url:
    """Take pieces out of an address, given from left to right."""
    kept = []
    position = 0
    for start, end in spans:
        kept.append(url[position:start])
        position = end

    if position == len(url):  # the last separator has nothing left to separate
        return Url("".join(kept).rstrip("?&;"))
    return Url("".join(kept) + url[position:])


def named_like(patterns: Iterable[str]) -> Callable[[str], object]:
    """Return a test of whether a parameter's name fits one of some patterns, in which * is a wildcard."""
    names = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")
    return lambda parameter: names.match(unquote(parameter.partition("=")[0]))


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text) if "@" in text else text


def overlay(url: str, name: str) -> str | None:
    """Place a relative name where its first folder stands in `url`, if it does.

    So "static/b.js" on /app/static/js/a.js is /app/static/b.js.
    """
    first, slash, _ = name.partition("/")
    if not slash:
        return None
    place = folder(url).rfind(f"/{first}/", len(origin(url)))
    return f"{url[:place]}/{name}" if place >= 0 else None
