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
    r"(?:a|act|action|c|cmd|controller|do|feed|format|func|m|mod|mode|module|op|option|r|route|sa|tab|task"
    r"|type|view)=[A-Za-z_./-]{1,30}"
    r"|[A-Za-z]+"  # a word without a value
)
_PAGING = re.compile(
    r"(?:p|pg|page|paged|page_?(?:no|num|number)|start|offset|from|skip|limitstart)=\d*", re.I
)
_ACTION = re.compile(
    r"[_+]?(?:edit|history|revisions?|diff|blame|raw|print(?:able)?|reply|quote"
    r"|log-?in|sign-?in|sign-?up|register"
    r"|share|email|feed|rss|atom|embed|trackback|backlinks"
    r"|add-?to-?(?:cart|wishlist)|compare|(?:sort|order)(?:_?by)?)",
    re.IGNORECASE,
)
# A path up to the name of a program.
_SCRIPT = re.compile(r".*?\.(?:php\d?|aspx?|jsp|cgi|pl|cfm|do)(?=/|$)")
_DATED = re.compile(
    r"(?<!\d)(?:\d{4}[-/._](?:0?[1-9]|1[0-2])|[12]\d{9})(?!\d)"  # a year with a month, or a Unix time
    r"|[?&](?:y|year|month|week|day|date)="
    r"|calendar",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d+")
_DIGIT = re.compile(r"\d")
_EXTENSION = re.compile(r"\.[a-z]{2,5}$")
# A "/", "?" or "&" that has been escaped, once or many times.
_ESCAPED_SEPARATOR = re.compile(r"%(25)*(2F|3F|26)")

# Folders, from the top, whose names are part of a fine shape.
_FOLDERS_TOLD_APART = 3
# Repeated segments that show an address to come from a wrong relative link.
_REPEATS = 2
# Failures, with no success, after which a shape counts as failing.
_FAILURES = 3
# Working shapes that are remembered. It bounds memory.
_MOST_SHAPES = 10_000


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
    if _MODE.fullmatch(pair):
        return pair
    name, equals, _ = pair.partition("=")
    return f"{name}=*" if equals else "*"


def with_parameters(path: str, parameters: Iterable[str]) -> str:
    query = "&".join(sorted(set(parameters)))
    return f"{path}?{query}" if query else path


def area(url: str) -> str:
    """Return the coarse shape of a path: /wiki/Tea/Green/history is /wiki/*/history."""
    return _path_shape(url, folders=1)


def is_export_of(url: str, page: str) -> bool:
    """Return whether an address is a page's own in another format: /list.csv?sort=a for /list?sort=a."""
    same_path = _EXTENSION.sub("", url.partition("?")[0]) == _EXTENSION.sub("", page.partition("?")[0])
    return same_path and "?" in page and set(urls.parameters(page)) <= set(urls.parameters(url))


def of(url: str) -> str:
    """Return the fine shape of an address: /ada/issues/7?tab=files&n=2 is /ada/issues/*?n=*&tab=files."""
    return with_parameters(_path_shape(url, _FOLDERS_TOLD_APART), map(masked, urls.parameters(url)))


def _path_shape(url: str, folders: int) -> str:
    path = urls.target(url).partition("?")[0]
    found = _SCRIPT.match(path)
    script = found[0] if found else ""
    segments = [segment for segment in path[len(script) :].split("/") if segment]
    ends_in_an_action = len(segments) > 1 and _ACTION.fullmatch(segments[-1])
    action = segments.pop() if ends_in_an_action else None

    shape = [script]
    if not script:
        shape += ["*" if _DIGIT.search(folder) else folder for folder in segments[:-1][:folders]]
    if segments:
        shape.append("*")
    if action:
        shape.append(action)
    return re.sub(r"(/\*)+", "/*", "/".join(shape)) or "/"


def names_an_action(url: str) -> bool:
    """Return whether a parameter, or the end of the path below some page, is a word such as "edit".

    It marks likely junk, such as a history or a feed. `actions.acts` knows the links that change a site.
    """
    last_segment = url.rstrip("/").rpartition("/")[2]
    if "?" not in url and not _ACTION.fullmatch(last_segment):
        return False

    words = [word for pair in urls.parameters(url) for word in pair.split("=", 1)]
    if any(map(_ACTION.fullmatch, words)):
        return True
    return bool(re.search(r"\*/[^*]+$", area(url)))  # only an action follows the last "*" of a shape


def _choices(url: str) -> list[str]:
    return [pair for pair in urls.parameters(url) if not is_paging(pair)]


def with_fewer_parameters(url: str) -> Iterator[Url]:
    """Yield the addresses that this one may only vary: less one parameter, then less all from one on."""
    choices = _choices(url)
    for pair in reversed(choices):
        yield without(url, [pair])
    for first in reversed(range(len(choices) - 1)):
        yield without(url, choices[first:])


def has_only_an_id(url: str) -> bool:
    """Return whether a lone number names a program's page, as in /product.php?id=7."""
    return len(urls.parameters(url)) == 1 and bool(re.search(r"=\d+$", url)) and not area(url).endswith("*")


def is_mix(url: str) -> bool:
    """Return whether an address makes several choices, as filters do. A year with its month is but one."""
    choices = _choices(url)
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
    segments = re.findall(r"[^/?&]+", _ESCAPED_SEPARATOR.sub("/", urls.target(url)))
    named = [segment for segment in segments if not segment.isdigit()]
    return len(named) - len(set(named)) >= _REPEATS


_HostAndShape = tuple[str, str]


class FailingShapes:
    """The shapes of address that have only ever failed, on a host that answers others."""

    def __init__(self) -> None:
        self._failed_first_tries = Counter[_HostAndShape]()
        self._failed_last_tries = Counter[_HostAndShape]()
        self._working: set[_HostAndShape] = set()
        self._answering_hosts: set[str] = set()

    def worked(self, url: str) -> None:
        host = urls.host(url)
        self._answering_hosts.add(host)

        key = (host, of(url))
        if len(self._working) < _MOST_SHAPES or key in self._failed_first_tries:
            self._working.add(key)

    def failed(self, url: str, is_first_try: bool, is_last_try: bool) -> None:
        host = urls.host(url)
        if host not in self._answering_hosts:
            return

        key = (host, of(url))
        self._failed_first_tries[key] += int(is_first_try)
        self._failed_last_tries[key] += int(is_last_try)

    def is_suspect(self, url: str) -> bool:
        """Return whether a failure is likely to be the address's own, rather than its host's."""
        return self._only_fails(url, self._failed_first_tries)

    def is_hopeless(self, url: str) -> bool:
        return self._only_fails(url, self._failed_last_tries)

    def _only_fails(self, url: str, failures: Counter[_HostAndShape]) -> bool:
        key = (urls.host(url), of(url))
        return failures[key] >= _FAILURES and key not in self._working
