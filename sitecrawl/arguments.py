"""The arguments of the spiders, declared once for the spiders, the command and the manual.

Each function that reads a value raises a ValueError that says what to type.
"""

import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from sitecrawl.model import file_kinds, urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.urls import Start, Url, parse_start

_YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES_IN = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_LEADING_FLAGS = re.compile(r"(?:\(\?[aiLmsux]+\))*")
_NUMBERED_REFERENCE = re.compile(
    r"(?<!\\)(?:\\\\)*\\[1-9]"  # \1, whose backslash is not itself escaped
    r"|\(\?\(\d"  # (?(1)yes|no)
)
# Signs by which a regular expression is told from an address with wildcards.
_ONLY_IN_A_REGEX = re.compile(r"[\\^$|\[{]|\.[*+]|\(\?")
# A * that can only be meant as a wildcard. One at the end matches nearly the same either way.
_WILDCARD = re.compile(r"^\*|[/=]\*.")
_QUERY = re.compile(r"(?:^|[\w/])\?[\w%.-]+=")
# Bytes a second. A smaller rate is most likely one whose unit was forgotten.
_LEAST_RATE = 1024


def yes_no(text: str) -> bool:
    if text.lower() not in _YES_NO:
        raise ValueError("use 1 or 0 (or true/false, yes/no)")
    return _YES_NO[text.lower()]


def whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ValueError(f"use a whole number, {least} or more")
        return int(text)

    return parse


def runs(text: str) -> int | None:
    """Return a number of runs, or None for all."""
    return None if text.lower() == "all" else whole(1)(text)


def seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+(e-?\d+)?", text) or not math.isfinite(float(text)):
        raise ValueError("use a number of seconds, such as 30 or 0.5")
    return float(text)


def some_seconds(text: str) -> float:
    if not seconds(text):
        raise ValueError("use more than 0 seconds")
    return float(text)


def size(text: str) -> int:
    match = re.fullmatch(r"(?P<amount>\d*\.?\d+) *(?:(?P<unit>[kmgt])i?)?b?", text.lower())
    in_bytes = int(float(match["amount"]) * _BYTES_IN[match["unit"] or ""]) if match else 0
    if not in_bytes:
        raise ValueError("use a size above 0, such as 800k, 500M or 2G")
    return in_bytes


def rate(text: str) -> int:
    per_second = size(re.sub(r"(?i) */ *s(ec)?$", "", text))
    if per_second < _LEAST_RATE:
        raise ValueError("use 1K or more, such as 500K or 2M; the unit is bytes a second")
    return per_second


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"use one of {', '.join(choices)}")
        return text.lower()

    return parse


def pattern(text: str) -> re.Pattern[str]:
    """Read a regular expression. A wildcard or a pasted address, which would not match, is refused."""
    if _is_no_regex(text):
        raise ValueError(_what_to_write(text))
    return _compiled(text)


def _is_no_regex(text: str) -> bool:
    if _ONLY_IN_A_REGEX.search(text):
        return False
    is_an_address = urls.is_web(text) and bool(re.search(r"[(+?]", text))
    return is_an_address or bool(_WILDCARD.search(text) or _QUERY.search(text))


def _what_to_write(text: str) -> str:
    pieces = (re.sub(r"[.?+()]", r"\\\g<0>", piece) for piece in text.strip("*").split("*"))
    regex = ".*".join(pieces)
    advice = "it is read as a regular expression, in which *, ? and + have meanings of their own. Write"
    if extension := re.fullmatch(r"\*\.(\w+)", text):
        kind = extension[1].lower()
        return f"{advice} '{regex}$', or for a kind of file `only={kind}` or `without={kind}`"
    if text[-1].isdigit():  # or id=7 would match id=70 too
        regex += r"\b"
    return f"{advice} '{regex}'"


def _compiled(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error})") from None


def words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def hosts(text: str) -> tuple[str, ...]:
    if "*" in text:
        raise ValueError("name each host, or use scope=subdomains")
    return tuple(urls.host(urls.parse_start(word).url) for word in words(text))


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def sitemap(text: str) -> bool | str:
    if text.lower() in _YES_NO:
        return yes_no(text)
    if not re.search(r"[./]", text):
        raise ValueError("use 1, 0 or a sitemap's URL")
    return text if text.startswith("/") else urls.parse_start(text).url


def duration(text: str) -> float:
    match = re.fullmatch(r"(?P<amount>\d*\.?\d+) *(?P<unit>[smhdw])", text.lower())
    if not match or not math.isfinite(float(match["amount"])):
        raise ValueError("use a time with its unit, such as 90s, 30m, 12h, 1d or 2w")
    return float(match["amount"]) * _SECONDS_IN[match["unit"]]


def statuses(text: str) -> frozenset[int]:
    found: set[int] = set()
    for word in words(re.sub(r"\s*-\s*", "-", text)):
        match = re.fullmatch(r"(?P<first>[1-9]\d\d)(?:-(?P<last>[1-9]\d\d))?", word)
        codes = range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else None
        if not codes:
            raise ValueError("use status codes and ranges, such as 403,429,500-504")
        found.update(codes)
    return frozenset(found)


def base_url(text: str) -> Url:
    start = urls.parse_start(text)
    if start.login or "?" in start.url:
        raise ValueError("use an address with no password and no query, such as https://example.com/docs/")
    return Url(start.url.removesuffix("/") + "/")


def any_pattern(texts: Sequence[str]) -> re.Pattern[str]:
    """Return a pattern that matches where any of these does. Each keeps its own inline flags."""
    compiled = [pattern(text) for text in dict.fromkeys(texts)]
    if len(compiled) == 1:
        return compiled[0]

    # Joining renumbers the groups of all but the first.
    numbered = [regex for regex in compiled if _NUMBERED_REFERENCE.search(regex.pattern)]
    if len(numbered) > 1:
        raise ValueError("only one pattern may refer to a group by number; use (?P<name>...) and (?P=name)")
    others = [regex for regex in compiled if regex not in numbered]
    return _compiled("|".join(map(_enclosed, numbered + others)))


def _enclosed(regex: re.Pattern[str]) -> str:
    """Return a pattern as a group that has its flags."""
    without_flags = _LEADING_FLAGS.sub("", regex.pattern, count=1)
    end_of_comment = "\n" if regex.flags & re.VERBOSE else ""
    return f"(?{flag_letters(regex)}:{without_flags}{end_of_comment})"


def flag_letters(regex: re.Pattern[str]) -> str:
    return "".join(letter for letter, flag in _FLAGS.items() if regex.flags & flag)


# The names of the spiders.
SAVE = "savesite"
LINKS = "extlinks"
PAGES = "pages"

TRACKING = "utm_*,gclid,gbraid,wbraid,dclid,fbclid,msclkid,yclid,twclid,igshid,mc_cid,mc_eid,_ga,_gl"
LISTS = ("hosts", "include", "exclude", "only", "without", "drop_params")  # each further value adds to these
CHECK_DEFAULTS = {"check": "1", "internal": "1", "assets": "all", "unique": "0"}  # of `sitecrawl check`
# The headings of --help and of the app's form, and the arguments under each.
GROUPS = {
    "what to fetch": "scope hosts include exclude assets outside sitemap urls junk drop_params",
    "kinds of file": "only without",
    "scripts": "complete render click guess",
    "checking": "check base_url offline accept cache baseline update_baseline sources fix",
    "limits and pace": "max_pages max_depth max_time max_size max_total max_rate concurrency delay timeout",
    "signing in": "cookies actions",
    "refreshing": "prune refetch force keep",
    "output": "out report warc text rewrite unique internal",
}
_CI_FORMAT_BY_SUFFIX = {".md": "markdown", ".xml": "junit", ".sarif": "sarif"}
_FROM_SCRAPYD = {"_job", "_version"}  # scrapyd passes these to a spider along with the user's
# These delete or overwrite something, so none is ever offered for a mistyped name.
_DESTRUCTIVE = ("prune", "keep", "force", "fix", "update_baseline")
# What other tools call a look at a site's size.
_SIZING_UP = ("dry_run", "dryrun", "estimate", "simulate", "spider", "preview")
# How alike two names must be, from 0 to 1, for one to be offered for the other.
_LEAST_LIKENESS = 0.5
# Settings that a user may take for arguments.
_COMMON_SETTINGS = {"USER_AGENT", "ROBOTSTXT_OBEY", "LOG_LEVEL", "DOWNLOAD_VERIFY_CERTIFICATES"}


@dataclass(frozen=True)
class Declaration:
    """How one argument is read and described, and which spiders take it."""

    parse: Callable[[str], Any]
    default: str
    placeholder: str
    meaning: str
    spiders: tuple[str, ...]
    label: str  # of its field in the app, if it has one

    @property
    def is_switch(self) -> bool:
        return self.parse is yes_no


def _argument(
    parse: Callable[[str], Any], default: str, placeholder: str, meaning: str, *spiders: str, label: str = ""
) -> Any:
    """Return a field of `Arguments`. With no `spiders`, each one takes it."""
    declared = Declaration(parse, default, placeholder, meaning, spiders or (SAVE, LINKS, PAGES), label)
    return field(default=parse(default) if default else None, metadata={"declared": declared})


# fmt: off
@dataclass(frozen=True, repr=False)  # no repr: start may hold a password
class Arguments:
    """The checked arguments of one run."""

    start: Start | None = _argument(parse_start, "", "URL",
        "where to begin; may hold user:password@. To list or check links, also a path such as ./site")
    config: Path | None = _argument(path, "", "FILE",
        "a TOML file of arguments, and of headers for single hosts", SAVE, LINKS)
    out: Path = _argument(path, "mirror", "DIR",
        "folder of saved sites", SAVE, LINKS)
    scope: str = _argument(one_of("host", "path", "page", "subdomains"), "host", "SCOPE",
        "host: the whole site; path: this folder; page: this page; subdomains: the site and those below it")
    hosts: tuple[str, ...] | None = _argument(hosts, "", "HOSTS",
        "further hosts that count as the site, comma-separated")
    include: re.Pattern[str] | None = _argument(pattern, "", "REGEX",
        "crawl only the pages whose URL holds a match; the first page is always fetched")
    exclude: re.Pattern[str] | None = _argument(pattern, "", "REGEX",
        "neither request nor list any URL that holds a match; the first page is always fetched")
    only: tuple[str, ...] | None = _argument(file_kinds.parse, "", "KINDS",
        "keep only these kinds of file: extensions, or image, audio, video, document, archive", SAVE,
        label="Keep only")
    without: tuple[str, ...] | None = _argument(file_kinds.parse, "", "KINDS",
        "leave out these kinds of file, such as video or zip", SAVE,
        label="Leave out")
    max_pages: int | None = _argument(whole(1), "", "N",
        "ask for this many pages and no more; pictures, other files and redirects don't count",
        label="Most pages")
    max_depth: int | None = _argument(whole(0), "", "N",
        "go this many clicks from the start; 0 is the start page alone, with its pictures",
        label="Most clicks")
    max_time: float | None = _argument(some_seconds, "", "SECONDS",
        "stop after this many seconds",
        label="Longest time")
    max_size: int | None = _argument(size, "", "SIZE",
        "leave out files larger than this, such as 500M (units of 1024)",
        label="Largest file")
    max_total: int | None = _argument(size, "", "SIZE",
        "stop once this run has downloaded this much, such as 2G; the next run goes on", SAVE,
        label="Most to download")
    max_rate: int | None = _argument(rate, "", "SIZE",
        "download no more than this a second, such as 500K",
        label="Top speed")
    concurrency: int = _argument(whole(1), "8", "N",
        "requests in flight per host, at most")
    delay: float = _argument(seconds, "0", "SECONDS",
        "wait this many seconds between requests to a host, or longer if the site asks",
        label="Pause")
    timeout: float = _argument(some_seconds, "30", "SECONDS",
        "give up on a request after this long with no progress")
    drop_params: tuple[str, ...] = _argument(words, TRACKING, "NAMES",
        "query parameters removed from the site's own URLs, with * as a wildcard; empty keeps all")
    assets: str = _argument(one_of("same", "all"), "same", "WHICH",
        "same, or all: also save, or list, the images, styles, scripts and linked documents on other hosts")
    sitemap: bool | str = _argument(sitemap, "1", "1|0|URL",
        "1 follows the sitemaps that robots.txt names; 0 none; or a sitemap's URL")
    urls: Path | None = _argument(path, "", "FILE",
        "a file of further addresses in the site to start from, one a line")
    junk: str = _argument(one_of("skip", "keep"), "skip", "skip|keep",
        "whether to fetch edit forms, re-sorted lists and the like: skip or keep")
    cookies: Path | None = _argument(path, "", "FILE",
        "a login: the file that the login command writes, or a browser's cookies as cookies.txt or JSON",
        label="File of cookies")
    actions: str = _argument(one_of("skip", "follow"), "skip", "skip|follow",
        "when signed in, whether to request links that act, and account pages: skip or follow")
    render: bool = _argument(yes_no, "0", "",
        "load and explore pages in Chromium, to see what scripts add and fetch")
    click: str | None = _argument(str, "", "SELECTOR",
        "with a browser, also press whatever this CSS selector matches")
    complete: bool = _argument(yes_no, "0", "",
        "also get what scripts and other hosts add, with a browser, and compare with the original", SAVE)
    outside: bool = _argument(yes_no, "0", "",
        "also save the pages on other hosts that the site links to, with their pictures", SAVE)
    report: Path | None = _argument(path, "", "FILE",
        "write a one-file HTML report here; for a check, .md is Markdown, .xml JUnit and .sarif SARIF",
        SAVE, LINKS)
    text: bool = _argument(yes_no, "0", "",
        "put each page's visible text in its row of the output", SAVE, PAGES)
    rewrite: bool = _argument(yes_no, "1", "",
        "make links local; off, every file stays as served", SAVE)
    guess: bool = _argument(yes_no, "1", "",
        "also fetch the files that scripts, embedded JSON and data attributes name", SAVE)
    prune: bool = _argument(yes_no, "0", "",
        "after a complete, fault-free refresh, delete what the site no longer has", SAVE)
    refetch: bool = _argument(yes_no, "0", "",
        "download everything again, without resuming and without asking by ETag or date", SAVE)
    force: bool = _argument(yes_no, "0", "",
        "accept a refresh that looks as if the site has gone bad", SAVE)
    keep: int | None = _argument(runs, "all", "N",
        "how many runs stay readable", SAVE)
    warc: Path | None = _argument(path, "", "FILE",
        "also write this WARC file, compressed if it ends in .gz", SAVE)
    unique: bool = _argument(yes_no, "1", "",
        "one row per URL; off, one per page and URL", LINKS)
    internal: bool = _argument(yes_no, "0", "",
        "list the site's own links too", LINKS)
    check: bool = _argument(yes_no, "0", "",
        "request each listed URL once and give a verdict", LINKS)
    base_url: Url | None = _argument(base_url, "", "URL",
        "where the site will be published; links to there are judged in the folder or the preview", LINKS)
    sources: Path | None = _argument(path, "", "DIR",
        "the folder that the site is built from; findings name the file and line there", LINKS)
    fix: bool = _argument(yes_no, "0", "",
        "make the sure mends in sources, or else in the checked folder", LINKS)
    offline: bool = _argument(yes_no, "0", "",
        "list other hosts' links, but don't request them", LINKS)
    cache: float | None = _argument(duration, "", "AGE",
        "don't ask again for an outside link that was fine this recently, such as 12h or 1d", LINKS)
    baseline: Path | None = _argument(path, "", "FILE",
        "a text file of known failures, which don't fail the run", LINKS)
    update_baseline: bool = _argument(yes_no, "0", "",
        "write this run's failures to the baseline", LINKS)
    accept: frozenset[int] | None = _argument(statuses, "", "CODES",
        "status codes that count as ok, such as 403,429,500-504", LINKS)
# fmt: on

    @property
    def report_format(self) -> str | None:
        """html, or for a check whichever of markdown, junit and sarif the report's suffix asks for."""
        if not self.report:
            return None
        return _CI_FORMAT_BY_SUFFIX.get(self.report.suffix.lower(), "html") if self.check else "html"


def declared(spider: str | None = None) -> dict[str, Declaration]:
    """Return the arguments that `spider` takes, or all of them if none is named."""
    every: dict[str, Declaration] = {
        argument.name: argument.metadata["declared"] for argument in fields(Arguments)
    }
    if spider is None:
        return every
    return {name: declaration for name, declaration in every.items() if spider in declaration.spiders}


def option_for(name: str) -> str:
    """Return an argument's name as the `sitecrawl` command spells it."""
    return "--" + name.replace("_", "-")


def as_options(given: Mapping[str, object]) -> Iterator[str]:
    """Yield a save's arguments as the options of the `sitecrawl` command."""
    known = declared(SAVE)
    for name, value in given.items():
        option = option_for(name)
        if name in known and known[name].is_switch:
            yield option if yes_no(str(value)) else option_for(f"no_{name}")
        elif isinstance(value, list):
            yield from (f"{option}={element}" for element in value)
        else:
            yield f"{option}={value}"


def parse(spider: str, given: Mapping[str, object]) -> Arguments:
    """Check and convert arguments, given as text or as the Python values that the text stands for."""
    known = declared(spider)
    chosen: dict[str, Any] = {}
    for name, value in given.items():
        if name in _FROM_SCRAPYD:
            continue
        if name not in known:
            raise UsageError(_unknown(spider, name))
        if not _means_the_default(known[name], value):
            chosen[name] = _converted(name, known[name], value)

    if chosen.get("complete") or chosen.get("outside"):
        chosen["assets"] = "all"
    return Arguments(**chosen)


def _means_the_default(declaration: Declaration, value: object) -> bool:
    """An empty value does, as from an unset shell variable, except where it is a list of words."""
    return value is None or (not _as_text(value) and declaration.parse is not words)


def _converted(name: str, declaration: Declaration, value: object) -> Any:
    text = _as_text(value)
    try:
        if declaration.parse is pattern and isinstance(value, list | tuple | set):
            texts = sorted(filter(None, map(_as_text, value)))
            return any_pattern(texts) if texts else None
        return declaration.parse(text)
    except ValueError as error:
        may_hold_a_password = "@" in text
        shown = name if may_hold_a_password else f"{name}={text!r}"
        raise UsageError(f"invalid {shown}: {error}") from None


def as_given(given: Mapping[str, object]) -> dict[str, str | list[str]]:
    """Return arguments as text that means the same in any working folder."""
    known = declared()
    found: dict[str, str | list[str]] = {}
    for name, value in given.items():
        if name not in known:
            continue
        if name in LISTS and isinstance(value, list | tuple | set) and value:
            texts = [_as_text(item) for item in value]
            found[name] = sorted(texts) if isinstance(value, set) else texts
        elif not _means_the_default(known[name], value):
            found[name] = _storable_text(known[name], value)
    return found


def _storable_text(declaration: Declaration, value: object) -> str:
    text = _as_text(value)
    if declaration.parse is path:
        return str(path(text).absolute())
    if declaration.parse is sitemap and "@" in text:
        return str(sitemap(text))  # without its password
    return text


def _as_text(value: object) -> str:
    if isinstance(value, re.Pattern):
        flags = flag_letters(value)
        return f"(?{flags}){value.pattern}" if flags else str(value.pattern)
    if isinstance(value, list | tuple | set):
        return ",".join(map(str, value))
    return str(value).strip()


def _unknown(spider: str, name: str) -> str:
    if name in declared():
        return f"{name} is an argument of {declared()[name].spiders[0]}, not of {spider}"
    if name.upper() in _COMMON_SETTINGS:
        return f"{name} is a setting, not an argument: use -s {name.upper()}=..."

    unknown = f"unknown argument {urls.without_credentials(name)!r}"
    if name.lower() in _SIZING_UP:
        look = "`max_pages=200` stops after 200 pages"
        return f"{unknown}. To size a site up, {look}" + (", and lists what waits" if spider == SAVE else "")

    wanted = "start" if name.lower() in {"url", "site"} else name
    if likeliest := nearest(wanted, declared(spider)):
        return f"{unknown}; did you mean `{likeliest}=`?"
    command = "save" if spider == SAVE else "links"
    return f"{unknown}; sitecrawl {command} --help lists them"


def nearest(mistyped: str, names: Iterable[str]) -> str | None:
    """Return the name that was most likely meant, unless that is one which deletes."""
    found = difflib.get_close_matches(mistyped.lower(), list(names), n=1, cutoff=_LEAST_LIKENESS)
    return found[0] if found and found[0] not in _DESTRUCTIVE else None
