"""The shape of an address: what is left of it when the parts that tell one page from another are taken out.

/2024/05/tea/?replytocom=7      /*?replytocom=*
/index.php?t=7&act=reply        /index.php?act=reply&t=*
/wiki/Tea/history               /wiki/*/history
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from sitecrawl.model import urls
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.reasons import SkipReason

# The value of one of these chooses the sort of page, so it is part of the shape.
_MODE = re.compile(
    r"a|act|action|c|cmd|controller|do|feed|format|func|m|mod|mode|module|op|option|r|route|sa|tab|task|type|view"
)
_PAGING = re.compile(r"(?:p|pg|page|paged|page_?(?:no|num|number)|start|offset|from|skip|limitstart)=\d*")
_ACTION = re.compile(
    r"[_+]?(?:edit|history|revisions?|diff|blame|raw|print(?:able)?|reply|quote|log-?in|sign-?in|sign-?up|register|share"
    r"|email|feed|rss|atom|embed|trackback|backlinks|add-?to-?(?:cart|wishlist)|compare|sort(?:_?by)?|order(?:_?by)?)"
)
_SHAPES_NAMED = 6
_SCRIPT = re.compile(r".*?\.(?:php\d?|aspx?|jsp|cgi|pl|cfm|do)(?=/|$)")
_WORD = re.compile(r"[^\W\d]{2}|^[^\W\d]$")


class Shape(NamedTuple):
    """One URL, taken apart."""

    template: str  # of its origin and path
    path: str
    pairs: tuple[str, ...]  # its parameters, less those for paging
    marks: tuple[str, ...]  # each of those as "name=*", or with its value if that is a mode
    paged: bool

    def __str__(self) -> str:
        marks = sorted({*self.marks, *["page=*"] * self.paged})
        # Each list that is only paged stands for itself, as one may be a thread and the next a tag.
        return (
            (self.path if self.paged and not self.pairs else self.template)
            + "?" * bool(marks)
            + "&".join(marks)
        )

    @property
    def names_an_action(self) -> bool:
        words = [word for pair in self.pairs for word in pair.lower().split("=", 1)]
        last = self.template.rpartition("/")[2]
        return any(map(_ACTION.fullmatch, words)) or ("/*/" in self.template and last != "*")

    def words(self) -> list[tuple[str, str]]:
        """Return the values that are words, each with the mark that it stands under."""
        values = [(mark, pair.partition("=")[2]) for mark, pair in zip(self.marks, self.pairs, strict=True)]
        return [(mark, value) for mark, value in values if mark.endswith("*") and _WORD.search(value)]


@lru_cache(maxsize=1024)
def of(url: str) -> Shape:
    address, _, query = url.partition("?")
    every = [pair for pair in re.split("[&;]", query) if pair]
    pairs = tuple(pair for pair in every if not _PAGING.fullmatch(pair))
    return Shape(_template(address), address, pairs, tuple(map(_mark, pairs)), len(pairs) < len(every))


def _mark(pair: str) -> str:
    name, equals, value = pair.partition("=")
    is_mode = _MODE.fullmatch(name) and re.fullmatch(r"[A-Za-z_./-]{1,30}", value)
    return pair if is_mode or (not equals and name.isalpha()) else f"{name}=*" if equals else "*"


def _template(address: str) -> str:
    path = urls.target(address)
    head = script[0] if (script := _SCRIPT.match(path)) else ""
    parts = [part for part in path[len(head) :].split("/") if part]
    tail = [parts.pop()] if len(parts) > 1 and _ACTION.fullmatch(parts[-1].lower()) else []
    first = [parts.pop(0)] if len(parts) > 1 and not head and not parts[0].isdigit() else []
    return urls.origin(address) + ("/".join([head, *first, *["*"] * bool(parts), *tail]) or "/")


def without(url: str, unwanted: Iterable[str]) -> str:
    """Return a URL less some of its parameters, each given as it stands in it."""
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and pair not in unwanted]
    return address + "?" * bool(kept) + "&".join(kept)


def advice(left_out: Omissions, done: int) -> list[str]:
    """Name the shapes that swell a queue, and the `exclude` that would end them."""
    reasons = (SkipReason.NOT_YET, SkipReason.MAX_PAGES)
    if (queued := sum(left_out.counts[reason] for reason in reasons)) <= done:
        return []
    step = -(-queued // 20_000)  # a long queue is judged by a sample
    waiting = (one.url for one in islice(left_out.having(*reasons), 0, None, step))
    sizes, examples = Counter[str](), dict[str, str]()
    for url in waiting:
        shape = of(url)
        if shape.marks:
            # A mode says most. Otherwise the last parameter is the one that a link has added.
            mark = next((mark for mark in shape.marks if not mark.endswith("*")), shape.marks[-1])
            pattern = "[?&]" + re.escape(mark.removesuffix("*")) + r"\b" * (not mark.endswith("*"))
        else:
            pattern = ".+".join(map(re.escape, urls.target(shape.template).split("*")))
        sizes[pattern] += step
        examples.setdefault(pattern, url)
    least = max(20, sizes.total() // 20)
    useful = ((pattern, size) for pattern, size in sizes.most_common() if pattern not in ("/.+", "[?&]"))
    large = [(pattern, size) for pattern, size in useful if size >= least][:_SHAPES_NAMED]
    lines = [f"  {'about ' * (step > 1)}{size:,} like {examples[pattern]}" for pattern, size in large]
    exclude = "|".join(pattern for pattern, _ in large)
    return [
        "The queue was growing. Most of it is:",
        *lines,
        f"If those are junk, `exclude={exclude}` ends them.",
    ] * bool(large)
