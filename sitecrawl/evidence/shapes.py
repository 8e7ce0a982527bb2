"""The shape of an address: what is left of it when the parts that tell one page from another are taken out.

A shape only says which addresses are sampled together. It never says what one of them holds.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from sitecrawl.model import urls
from sitecrawl.model.urls import Url

# The value of one of these chooses the sort of page, so it is part of the shape.
_MODE = re.compile(
    r"(?:a|act|action|c|cmd|controller|do|feed|format|func|m|mod|mode|module|op|option|r|route|sa|tab|task|type"
    r"|view)=[A-Za-z_./-]{1,30}|[A-Za-z]+"
)
_PAGING = re.compile(
    r"(?:p|pg|page|paged|page_?(?:no|num|number)|start|offset|from|skip|limitstart)=\d*", re.I
)
_ACTION = re.compile(
    r"[_+]?(?:edit|history|revisions?|diff|blame|raw|print(?:able)?|reply|quote|log-?in|sign-?in|sign-?up|register"
    r"|share|email|feed|rss|atom|embed|trackback|backlinks|add-?to-?(?:cart|wishlist)|compare|(?:sort|order)(?:_?by)?)",
    re.IGNORECASE,
)
_SCRIPT = re.compile(r".*?\.(?:php\d?|aspx?|jsp|cgi|pl|cfm|do)(?=/|$)")
_DATED = re.compile(
    r"(?<!\d)(?:\d{4}[-/._](?:0?[1-9]|1[0-2])|[12]\d{9})(?!\d)|[?&](?:y|year|month|week|day|date)=|calendar",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d+")
_DIGIT = re.compile(r"\d").search
_EXTENSION = re.compile(r"\.[a-z]{2,5}$")
_FOLDERS_TOLD_APART, _REPEATS = 3, 2
_FAILURES, _MOST_SHAPES = 3, 10_000


def without(url: str, unwanted: Collection[str]) -> Url:
    """Return an address less some parameters, each given as it stands in it."""
    return urls.without_parameters(Url(url), lambda pair: pair in unwanted)


def is_paging(pair: str) -> bool:
    return bool(_PAGING.fullmatch(pair))


def is_offset(pair: str) -> bool:
    """Return whether a parameter says at which row a list begins, so that any number gives a page."""
    return pair.lower().startswith(("start=", "offset=", "from=", "skip=", "limitstart="))


def masked(pair: str) -> str:
    """Return a parameter as "name=*", or whole if it chooses the sort of page."""
    name, equals, _ = pair.partition("=")
    return pair if _MODE.fullmatch(pair) else f"{name}=*" if equals else "*"


def with_parameters(path: str, parameters: Iterable[str]) -> str:
    query = "&".join(sorted(set(parameters)))
    return f"{path}?{query}" if query else path


def area(url: str) -> str:
    """Return the coarse shape of a path: /wiki/Tea/Green/history is /wiki/*/history."""
    return _path_shape(url, 1)


def is_export_of(url: str, page: str) -> bool:
    """Return whether an address is a page's own in another format: /list.csv?sort=a for /list?sort=a."""
    same_path = _EXTENSION.sub("", url.partition("?")[0]) == _EXTENSION.sub("", page.partition("?")[0])
    return same_path and "?" in page and set(urls.parameters(page)) <= set(urls.parameters(url))


def of(url: str) -> str:
    """Return the fine shape of an address: /ada/issues/7?tab=files&n=2 is /ada/issues/*?n=*&tab=files."""
    return with_parameters(_path_shape(url, _FOLDERS_TOLD_APART), map(masked, urls.parameters(url)))


def _path_shape(url: str, folders: int) -> str:
    path = urls.target(url).partition("?")[0]
    script = found[0] if (found := _SCRIPT.match(path)) else ""
    parts = [part for part in path[len(script) :].split("/") if part]
    action = [parts.pop()] if len(parts) > 1 and _ACTION.fullmatch(parts[-1]) else []
    kept = [] if script else ["*" if _DIGIT(part) else part for part in parts[:-1][:folders]]
    return re.sub(r"(/\*)+", "/*", "/".join([script, *kept, *(["*"] if parts else []), *action])) or "/"


def names_an_action(url: str) -> bool:
    """Return whether a parameter, or the end of the path below some page, is a word such as "edit"."""
    if "?" not in url and not _ACTION.fullmatch(url.rstrip("/").rpartition("/")[2]):
        return False
    words = [word for pair in urls.parameters(url) for word in pair.split("=", 1)]
    return any(map(_ACTION.fullmatch, words)) or bool(re.search(r"\*/[^*]+$", area(url)))


def with_fewer_parameters(url: str) -> Iterator[Url]:
    """Yield the addresses that this one may only vary: less one parameter, then less all from one on."""
    choices = [pair for pair in urls.parameters(url) if not is_paging(pair)]
    for pair in reversed(choices):
        yield without(url, [pair])
    for first in reversed(range(len(choices) - 1)):
        yield without(url, choices[first:])


def has_only_an_id(url: str) -> bool:
    """Return whether a lone number names a program's page, as in /product.php?id=7."""
    return len(urls.parameters(url)) == 1 and bool(re.search(r"=\d+$", url)) and not area(url).endswith("*")


def is_mix(url: str) -> bool:
    """Return whether an address makes several choices, as filters do. A year with its month is but one."""
    choices = [pair for pair in urls.parameters(url) if not is_paging(pair)]
    worded = [pair for pair in choices if not pair.partition("=")[2].isdigit()]
    only_names_its_sort = len(worded) == 1 and _MODE.fullmatch(worded[0])
    return len(choices) > 1 and bool(worded) and not only_names_its_sort


def is_dated(url: str) -> bool:
    return bool(_DATED.search(url))


def is_numbered(url: str) -> bool:
    """Return whether an address is one of a plain series, such as /list?page=7 or /item/7."""
    parameters = urls.parameters(url)
    if parameters:
        return len(parameters) == 1 and is_paging(parameters[0])
    return len(_NUMBER.findall(urls.target(url))) == 1 and not is_dated(url)


def in_one_series(url: str, other: str) -> bool:
    """Return whether two addresses differ only in numbers, or both belong to a calendar."""
    return _NUMBER.sub("0", url) == _NUMBER.sub("0", other) or (is_dated(url) and is_dated(other))


def repeats_itself(url: str) -> bool:
    """Return whether an address has the same parts again and again, as a wrong relative link makes it."""
    parts = re.findall(r"[^/?&]+", re.sub(r"%(25)*(2F|3F|26)", "/", urls.target(url)))
    named = [part for part in parts if not part.isdigit()]
    return len(named) - len(set(named)) >= _REPEATS


class FailingShapes:
    """The shapes of address that have only ever failed, on a host that answers others."""

    def __init__(self) -> None:
        self._first_tries, self._last_tries = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        self._working: set[tuple[str, str]] = set()
        self._answering: set[str] = set()

    def worked(self, url: str) -> None:
        self._answering.add(host := urls.host(url))
        if len(self._working) < _MOST_SHAPES or (host, of(url)) in self._first_tries:
            self._working.add((host, of(url)))

    def failed(self, url: str, is_first_try: bool, is_last_try: bool) -> None:
        if (host := urls.host(url)) in self._answering:
            self._first_tries[host, of(url)] += is_first_try
            self._last_tries[host, of(url)] += is_last_try

    def is_suspect(self, url: str) -> bool:
        """Return whether a failure is likely to be the address's own, rather than its host's."""
        return self._has(url, self._first_tries)

    def is_hopeless(self, url: str) -> bool:
        return self._has(url, self._last_tries)

    def _has(self, url: str, failures: Counter[tuple[str, str]]) -> bool:
        key = urls.host(url), of(url)
        return failures[key] >= _FAILURES and key not in self._working
