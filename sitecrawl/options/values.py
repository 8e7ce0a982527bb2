"""From an argument's text to its value. Each function raises a ValueError that says what to type."""

import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from sitecrawl.model import urls
from sitecrawl.model.urls import Url

_YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LEADING_FLAGS = re.compile(r"(?:\(\?[aiLmsux]+\))*")
_NUMBERED_REFERENCE = re.compile(r"(?<!\\)(?:\\\\)*\\[1-9]|\(\?\(\d")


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
    match = re.fullmatch(r"(\d*\.?\d+) *(?:([kmgt])i?)?b?", text.lower())
    size = match and int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
    if not size:
        raise ValueError("use a size above 0, such as 800k, 500M or 2G")
    return size


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"use one of {', '.join(choices)}")
        return text.lower()

    return parse


def pattern(text: str) -> re.Pattern[str]:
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
    match = re.fullmatch(r"(\d*\.?\d+) *([smhdw])", text.lower())
    if not match or not math.isfinite(float(match[1])):
        raise ValueError("use a time with its unit, such as 90s, 30m, 12h, 1d or 2w")
    return float(match[1]) * _UNITS[match[2]]


def statuses(text: str) -> frozenset[int]:
    found: set[int] = set()
    for word in words(re.sub(r"\s*-\s*", "-", text)):
        match = re.fullmatch(r"([1-9]\d\d)(?:-([1-9]\d\d))?", word)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError("use status codes and ranges, such as 403,429,500-504")
        found.update(range(int(match[1]), int(match[2] or match[1]) + 1))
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
    numbered = [one for one in compiled if _NUMBERED_REFERENCE.search(one.pattern)]
    if numbered[1:]:
        raise ValueError("only one pattern may refer to a group by number; use (?P<name>...) and (?P=name)")
    return pattern("|".join(_enclosed(one) for one in dict.fromkeys(numbered + compiled)))


def _enclosed(one: re.Pattern[str]) -> str:
    end_of_comment = "\n" if one.flags & re.VERBOSE else ""
    return f"(?{flag_letters(one)}:{_LEADING_FLAGS.sub('', one.pattern, count=1)}{end_of_comment})"


def flag_letters(one: re.Pattern[str]) -> str:
    flags = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
    return "".join(letter for letter, flag in flags.items() if one.flags & flag)
