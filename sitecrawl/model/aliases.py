"""Rules by which many addresses are one: parts of a URL that do not change what it is for."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from sitecrawl.model import url_values, urls
from sitecrawl.model.url_values import UrlValue
from sitecrawl.model.urls import Url

# Two values of `AliasRule.evidence`. Manifests store the text, and SOFTWARE is compared with it.
# FORMAT_2 marks the rules that are migrated from a manifest of that format.
FORMAT_2 = "an earlier release took it for a session id or a time stamp"
SOFTWARE = "the site's software ignores it"
_NEVER = "(?!)"


class RuleKind(StrEnum):
    """What a rule's pattern is compared with. The values are stored in manifests."""

    NAME = "name"  # of a parameter; * is a wildcard
    VALUE = "value"  # one value with its place, such as "?sid=5f3a", in any address
    LINK = "link"  # one value in just one address, as `link_pattern` spells it
    ADDRESS = "address"  # a regular expression; of what it matches, only its first group stays
    ORDER = "order"  # a regular expression for the addresses whose parameters come in any order
    # Only formats 2 and 3 wrote these.
    PARAMETER = "parameter"  # a regular expression for all of "name=value"
    EXCEPTION = "exception"  # a regular expression for the addresses that no other expression applies to


# These rest on comparisons, and name exact values. So they hold for later crawls too.
COMPARED = frozenset({RuleKind.VALUE, RuleKind.LINK})


class AliasRule(NamedTuple):
    """One part that is taken out of a site's URLs, and how it is known that this is safe."""

    part: str  # a `RuleKind`
    pattern: str
    evidence: str


def dropped(names: Iterable[str]) -> list[AliasRule]:
    """Return the rules that the argument `drop_params` stands for."""
    return [AliasRule(RuleKind.NAME, name, "drop_params names it") for name in names]


def link_pattern(value: UrlValue) -> str:
    """Return the pattern of a rule that takes a value out of just the address that it stands in."""
    return f"{value.key} {value.replaced(None)}"


class _Patterns:
    """The rules that are names or regular expressions, compiled."""

    def __init__(self, rules: list[AliasRule]) -> None:
        def patterns(part: RuleKind) -> list[str]:
            return [rule.pattern for rule in rules if rule.part == part]

        self.is_dropped = urls.named_like(patterns(RuleKind.NAME))
        self.ignored_pairs = _any_of(patterns(RuleKind.PARAMETER))
        self.shuffled = _any_of(patterns(RuleKind.ORDER))
        self.exceptions = _any_of(patterns(RuleKind.EXCEPTION))
        self.in_address = [re.compile(pattern) for pattern in patterns(RuleKind.ADDRESS)]
        self.of_software = _any_of([rule.pattern for rule in rules if rule.evidence == SOFTWARE])


def _any_of(alternatives: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(alternatives) or _NEVER)


class AliasRules:
    """The rules of one site."""

    def __init__(self, rules: Iterable[AliasRule] = ()) -> None:
        self._expressions: list[AliasRule] = []
        self._patterns = _Patterns(self._expressions)
        self._values: set[str] = set()
        self._links: set[str] = set()
        self._unstored: list[AliasRule] = []
        self.add(*rules)

    def add(self, *rules: AliasRule) -> None:
        expressions_before = len(self._expressions)
        for rule in rules:
            if rule.part == RuleKind.VALUE:
                self._values.add(rule.pattern)
            elif rule.part == RuleKind.LINK:
                self._links.add(rule.pattern)
            elif rule not in self._expressions:
                self._expressions.append(rule)

        self._unstored += rules
        if len(self._expressions) > expressions_before:
            self._patterns = _Patterns(self._expressions)

    def take_unstored(self) -> list[AliasRule]:
        """Return the rules that were added since the last call."""
        rules = self._unstored
        self._unstored = []
        return rules

    def may_apply_to(self, url: str) -> bool:
        return "?" in url or bool(self._patterns.in_address or self._values or self._links)

    def is_ignored_by_software(self, url: str) -> bool:
        return bool(self._patterns.of_software.search(url))

    def without_dropped(self, url: Url) -> Url:
        """Return an address less the parameters that are dropped by name, which are not even sent."""
        return urls.without_parameters(url, self._patterns.is_dropped)

    def without_sessions(self, url: Url) -> Url:
        """Return an address less the values that are taken out wherever they stand."""
        if not self._values:
            return url
        sessions = (value for value in url_values.values_in(url) if value.key in self._values)
        return url_values.without(url, sessions)

    def is_merged(self, value: UrlValue) -> bool:
        """Return whether a value is taken out of an address from which the sessions are gone already."""
        return value.key in self._values or (bool(self._links) and link_pattern(value) in self._links)

    def without_compared(self, url: Url) -> Url:
        """Return an address less all the values that comparisons have shown to change nothing."""
        url = self.without_sessions(url)
        if not self._links:
            return url
        return url_values.without(url, filter(self.is_merged, url_values.values_in(url)))

    def strip(self, url: Url) -> Url:
        """Return the one address that stands for `url` and its like."""
        url = self.without_compared(self.without_dropped(url))
        if self._patterns.exceptions.search(url):
            return url

        for pattern in self._patterns.in_address:
            stripped, replacements = pattern.subn(r"\1" if pattern.groups else "", url)
            if replacements:
                url = Url(stripped.rstrip("?&"))

        url = urls.without_parameters(url, self._patterns.ignored_pairs.fullmatch)
        if not self._patterns.shuffled.search(url):
            return url

        path = url.partition("?")[0]
        query = "&".join(sorted(urls.parameters(url)))
        return Url(f"{path}?{query}") if query else url
