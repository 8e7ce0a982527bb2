"""Rules by which many addresses are one: parts of a URL that do not change what it is for."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from sitecrawl.model import urls
from sitecrawl.model.urls import Url

FORMAT_2 = "an earlier release took it for a session id or a time stamp"
SOFTWARE = "the site's software ignores it"


class Part(StrEnum):
    """What a rule's pattern is compared with. The values are stored in manifests."""

    NAME = "name"  # of a parameter; * is a wildcard
    PARAMETER = "parameter"  # a regular expression for all of "name=value"
    ADDRESS = "address"  # a regular expression; of what it matches, only its first group stays
    ORDER = "order"  # a regular expression for the addresses whose parameters come in any order
    EXCEPTION = "exception"  # a regular expression for the addresses that only NAME rules apply to


class AliasRule(NamedTuple):
    """One part that is taken out of a site's URLs, and how it is known that this is safe."""

    part: str
    pattern: str
    evidence: str


def dropped(names: Iterable[str]) -> list[AliasRule]:
    """Return the rules that the argument `drop_params` stands for."""
    return [AliasRule(Part.NAME, name, "drop_params names it") for name in names]


def was_seen(rule: AliasRule) -> bool:
    """Return whether a rule rests on what the site did, so that it holds for later runs too."""
    return rule.part != Part.NAME and rule.evidence not in (FORMAT_2, SOFTWARE)


class AliasRules:
    """The rules of one site."""

    def __init__(self, rules: Iterable[AliasRule] = ()) -> None:
        self.rules: list[AliasRule] = []
        self.add(*rules)

    def add(self, *rules: AliasRule) -> None:
        self.rules += [rule for rule in dict.fromkeys(rules) if rule not in self.rules]
        names, parameters, addresses, shuffled, exceptions = (
            [r.pattern for r in self.rules if r.part == part] for part in Part
        )
        self._is_dropped = urls.named_like(names)
        self._is_ignored = re.compile("|".join(parameters) or "(?!)").fullmatch
        self._is_shuffled = re.compile("|".join(shuffled) or "(?!)").search
        self._is_exception = re.compile("|".join(exceptions) or "(?!)").search
        self.has_learnt = any(map(was_seen, self.rules))
        self._in_address = [re.compile(pattern) for pattern in addresses]

    def may_apply_to(self, url: str) -> bool:
        return "?" in url or bool(self._in_address)

    def is_ignored_by_software(self, url: str) -> bool:
        return any(re.search(rule.pattern, url) for rule in self.rules if rule.evidence == SOFTWARE)

    def without_dropped(self, url: Url) -> Url:
        """Return an address less the parameters that are dropped by name, which are not even sent."""
        return urls.without_parameters(url, self._is_dropped)

    def strip(self, url: Url) -> Url:
        """Return the one address that stands for `url` and its like."""
        if self._is_exception(url):
            return self.without_dropped(url)
        for pattern in self._in_address:
            stripped, found = pattern.subn(r"\1" if pattern.groups else "", url)
            url = Url(stripped.rstrip("?&")) if found else url
        if "?" not in url:
            return url
        address, _, query = self.without_dropped(url).partition("?")
        pairs = sorted(query.split("&")) if self._is_shuffled(url) else query.split("&")
        kept = [pair for pair in pairs if not self._is_ignored(pair)]
        if url.endswith("?") or (query and kept):
            return Url(f"{address}?{'&'.join(kept)}")
        return Url(address)
