"""Telling which addresses are junk, from what samples of them brought.

Each shape of address has an account, and so has each parameter. A sample that brings nothing new is a debit,
and one that does pays for many more. While an account is spent its URLs are set aside, and they come back
if it revives. Before the crawl ends, a few from all over each pile are tried too.

A hint, such as `nofollow`, never drops a URL. It only raises what counts as new, from a line to a sentence.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, TypeVar

from sitecrawl.evidence import shapes
from sitecrawl.model import urls
from sitecrawl.model.records import LIKELY_JUNK, NEVER_JUNK, Hint, UrlRecord
from sitecrawl.model.urls import Url
from sitecrawl.quirks.software import Installation

T = TypeVar("T")
_BITS = 2**26
_FULL = _BITS // 8  # past this many, too much would seem known, so all is forgotten
_NOT_TEXT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|select|template|button)\b.*?(?:</\1|\Z)"
    r"|<a\s[^<>]*?href[^<>]*+>[^<]*+(?:<(?!/?a\b)[^<]*+){0,40}",
    re.IGNORECASE | re.DOTALL,
)
_EDIT_BOX = re.compile(r"<textarea\b.*?(?:</textarea|\Z)", re.IGNORECASE | re.DOTALL)
_BLOCK = re.compile(
    r"</?(?:p|div|li|tr|td|h\d|br|dd|dt|title|pre|section|article|header|footer)\b[^<>]*+>", re.I
)
_TAG = re.compile(r"</?[^<>]*+>")
_NOVEL_WORD = re.compile(
    r"[\u3040-\u9fff\u0e00-\u0e7f]|[^\W\d_]\w*+"
)  # some scripts put no spaces between words


class Gain(NamedTuple):
    """What one page adds."""

    lines: int
    phrases: int  # pairs of words
    gist: int  # a hash of its longest lines, by which to know a repeat


class Novelty:
    """The text that one crawl has seen, as bits, in memory that does not grow.

    The words of links do not count, since a list of known pages says nothing new.
    """

    def __init__(self) -> None:
        self._bits, self._count = bytearray(), 0

    def add(self, markup: str, edit_boxes: bool = True) -> Gain:
        """Note a page. An edit box holds the source of a page that is known, if the page is an edit form."""
        markup = _NOT_TEXT.sub(" ", markup if edit_boxes else _EDIT_BOX.sub(" ", markup))
        blocks = _TAG.sub(" ", _BLOCK.sub("\0", markup)).split("\0")
        lines = list(filter(None, (" ".join(block.split()) for block in blocks)))
        new = self._new(lines)
        phrases = self._new(pair for line in new for pair in pairwise(_NOVEL_WORD.findall(line.lower())))
        return Gain(len(new), len(phrases), hash(tuple(sorted(lines, key=len)[-2:])))

    def _new(self, things: Iterable[T]) -> list[T]:
        if not self._bits or self._count > _FULL:
            self._bits, self._count = bytearray(_BITS // 8), 0
        bits, new = self._bits, []
        for thing in things:
            place, bit = divmod(hash(thing) % _BITS, 8)
            if not bits[place] >> bit & 1:
                bits[place] |= 1 << bit
                new.append(thing)
        self._count += len(new)
        return new


SAMPLE, UNHINTED_SAMPLE, PATH_SAMPLE = 5, 10, 20  # barren pages in a row that spend an account
_EARNED = 10  # further ones for each fruitful page but the first, whose template alone is new
_WORDS_TRIED = 6  # each value of a parameter that is a word gets a sample, up to this many
_SENTENCE = 6  # new pairs of words
_SPOT_CHECKS, _ONE_IN = 8, 12
_NOINDEX = re.compile(r"<meta\b[^<>]*noindex", re.IGNORECASE)
_MOST_REMEMBERED = 50_000


class Sample(NamedTuple):
    """What a request brought."""

    markup: Callable[[], str] | None = None  # the text of a page
    finds: bool = False  # a new picture, file or outside link, or a redirect to somewhere new
    canonical_elsewhere: bool = False
    may_lead_to_junk: bool = False  # it is noindex, or links to addresses that may be junk


@dataclass(slots=True, eq=False)
class _Account:
    name: str
    allowance: int
    barren: list[Url] = field(default_factory=list)  # since the last that was fruitful
    tried: list[Url] = field(default_factory=list)  # the first few, which a refresh tries again
    fruits: int = 0
    pending: int = 0
    repeats: int = 0  # samples that showed the same as their URL does without this
    dropped_before: bool = False  # by an earlier run, and no sample has said otherwise since
    checked: bool = False
    aside: dict[Url, None] = field(default_factory=dict)

    @property
    def is_spent(self) -> bool:
        allowed = self.allowance + _EARNED * max(0, self.fruits - 1)
        return self.dropped_before or len(self.barren) + self.pending >= allowed


class JunkFilter:
    """Says which URLs to set aside, from what the samples of one crawl brought."""

    def __init__(self, known: Callable[[Url], UrlRecord | None]) -> None:
        self._known, self._novelty = known, Novelty()
        self.software: Installation | None = None
        self._accounts: dict[str, _Account] = {}
        self._in_flight: dict[Url, list[_Account]] = {}
        # With the referrer, to pass credit back.
        self._barren: dict[Url, tuple[list[_Account], Url | None]] = {}
        self._words: dict[tuple[str, str], set[str]] = {}
        self._admitted: set[Url] = set()  # whatever their accounts say
        self._gists: dict[str, int] = {}
        self._trusts_noindex: bool | None = None  # not on a site whose start page has it

    def restore(self, dropped: Mapping[str, Sequence[Url]]) -> None:
        """Start from what an earlier run dropped, so that the same samples decide again."""
        for name, samples in dropped.items():
            self._accounts[name] = _Account(name, SAMPLE, dropped_before=True, checked=True, tried=[*samples])
            self._admitted.update(samples)

    def dropped(self) -> dict[str, list[Url]]:
        return {name: account.tried for name, account in self._accounts.items() if account.aside}

    def hint(self, url: Url, given: str | None) -> str | None:
        """Return what a new URL's link, or its own form, suggests."""
        if given and given != Hint.CANONICAL:
            return given
        shape = shapes.of(url)
        if shape.names_an_action:
            return Hint.ACTION
        # A lone number names a page, as in product?id=7, while a word or a switch may only vary it.
        varying = (
            pair for pair in shape.pairs if len(shape.pairs) > 1 or not re.search(r"=(\d\d+|[2-9])$", pair)
        )
        bases = (shapes.without(url, [pair]) for pair in varying)
        varies = any(
            ("?" in base or shape.template.endswith("*")) and self._known(Url(base)) for base in bases
        )
        return Hint.VARIANT if varies else None

    def objection(self, record: UrlRecord) -> str | None:
        """Return the shape for which to set a URL aside, if there is one. Otherwise it counts as a sample."""
        url = record.url
        if record.hint in NEVER_JUNK:
            return None
        if tool := self.software and self.software.tool(url):
            return tool
        accounts = self._accounts_of(record)
        spent = None if url in self._admitted or self._has_new_word(url) else self._spent(url, accounts)
        if spent:
            spent.aside[url] = None
            return urls.target(spent.name)
        for account in accounts:
            account.pending += 1
        if accounts:
            self._in_flight[url] = accounts
        return None

    def _accounts_of(self, record: UrlRecord) -> list[_Account]:
        """Return the account of a URL's shape, and then those of its parameters."""
        shape, hinted = shapes.of(record.url), record.hint in LIKELY_JUNK
        if not shape.pairs and not hinted:
            return [found] if (found := self._accounts.get(str(shape))) else []
        if (
            len(set(shape.marks)) == 1
            and record.hint in (None, Hint.VARIANT)
            and str(shapes.of(record.referrer or "")) == str(shape)
        ):
            return []  # one of a series, which is for the trap rules to end
        names = [str(shape), *(f"{shape.template}?…{mark}" for mark in shape.marks)]
        for name in names:
            if name not in self._accounts:
                self._accounts[name] = _Account(name, SAMPLE if hinted else UNHINTED_SAMPLE)
        return [self._accounts[name] for name in names]

    def _has_new_word(self, url: Url) -> bool:
        """Note the words in a URL's values.

        One that is new may choose another sort of page, so it gets a sample.
        """
        shape, new = shapes.of(url), False
        for mark, word in shape.words():
            tried = self._words.setdefault((shape.template, mark), set())
            if word not in tried and len(tried) < _WORDS_TRIED:
                tried.add(word)
                new = not self._accounts.get(str(shape), _Account("", 0)).dropped_before
        return new

    def _spent(self, url: Url, accounts: list[_Account]) -> _Account | None:
        """Return the account that bars a URL. A parameter's does only if the rest is known, or bare."""
        spent = {
            pair: account
            for pair, account in zip(shapes.of(url).pairs, accounts[1:], strict=False)
            if account.is_spent
        }
        rest = shapes.without(url, spent)
        if spent and (not shapes.of(rest).pairs or self._known(Url(rest))):
            return next(reversed(spent.values()))
        return accounts[0] if accounts and accounts[0].is_spent else None

    def observe(self, record: UrlRecord, sample: Sample | None) -> Iterator[Url]:
        """Note what a URL brought, or with None that it could not be fetched.

        Yield the URLs to take up again.
        """
        accounts, parent = self._in_flight.pop(record.url, []), self._barren.get(record.referrer or Url(""))
        for account in accounts:
            account.pending -= 1
            account.tried += [record.url] * (
                record.url not in account.tried and len(account.tried) < 4 * PATH_SAMPLE
            )
        fruitful = sample and self._is_fruitful(record, sample, accounts, needed=bool(parent))
        for account in accounts if fruitful is not None else ():
            account.barren, account.fruits = (
                ([], account.fruits + 1) if fruitful else ([*account.barren, record.url], account.fruits)
            )
            account.dropped_before &= account.fruits < 2 + len(account.tried) // SAMPLE
        if accounts and fruitful is False and len(self._barren) < _MOST_REMEMBERED:
            self._barren[record.url] = accounts, record.referrer
        if fruitful and (not accounts or accounts[0].fruits > 1):
            accounts = [*accounts, *self._credit(record.referrer)]
        return self._release(account for account in accounts if not account.is_spent)

    def _is_fruitful(
        self, record: UrlRecord, sample: Sample, accounts: list[_Account], needed: bool
    ) -> bool | None:
        """Judge a sample. A page that says it is not to be indexed opens an account for its shape."""
        if not sample.markup:
            return sample.finds
        if not (accounts or needed or sample.may_lead_to_junk or sample.canonical_elsewhere or record.hint):
            return None  # reading its text would tell nothing, and most pages are such
        markup, shape = sample.markup(), shapes.of(record.url)
        noindex = bool(_NOINDEX.search(markup))
        self._trusts_noindex = not noindex if record.depth == 0 else self._trusts_noindex
        disowned = sample.canonical_elsewhere or (noindex and self._trusts_noindex is not False)
        hinted = disowned or record.hint in LIKELY_JUNK
        gain = self._novelty.add(markup, edit_boxes=not hinted)
        if not accounts and disowned and not shape.paged:
            accounts.append(self._accounts.setdefault(str(shape), _Account(str(shape), PATH_SAMPLE)))
        if len(self._gists) < _MOST_REMEMBERED:
            self._gists[record.url] = gain.gist
        for pair, account in zip(shape.pairs, accounts[1:], strict=False):
            account.repeats += self._gists.get(shapes.without(record.url, [pair])) == gain.gist
        return sample.finds or (gain.phrases >= _SENTENCE if hinted else gain.lines > 0)

    def _credit(self, url: Url | None) -> Iterator[_Account]:
        """Count as fruitful, after all, the barren pages that have led to content."""
        while url in self._barren:
            accounts, url = self._barren.pop(url)
            for account in accounts:
                account.barren, account.fruits, account.dropped_before = [], account.fruits + 2, False
            yield from accounts

    def _release(self, accounts: Iterable[_Account]) -> Iterator[Url]:
        for account in accounts:
            aside, account.aside = account.aside, {}
            yield from aside

    def spot_checks(self) -> list[Url]:
        """Return a few URLs from all over each pile that has had none, in case its first samples misled."""
        chosen = []
        for account in self._accounts.values():
            if account.aside and not account.checked:
                account.checked, pile = True, list(account.aside)
                count = min(_SPOT_CHECKS, -(-len(pile) // _ONE_IN))
                for url in (pile[(n + 1) * len(pile) // count - 1] for n in range(count)):
                    del account.aside[url]
                    chosen.append(url)
        self._admitted.update(chosen)
        return chosen

    def original_of(self, url: Url) -> Url | None:
        """Return the page that a dropped URL would only have shown again, if its samples did no more."""
        shape, pairs = shapes.of(url), self.software.repeated_pairs(url) if self.software else []
        for pair, mark in zip(shape.pairs, shape.marks, strict=True):
            account = self._accounts.get(f"{shape.template}?…{mark}")
            pairs += [pair] * bool(account and account.is_spent and 2 * account.repeats > len(account.tried))
        return Url(shapes.without(url, pairs)) if pairs else None
