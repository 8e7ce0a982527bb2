"""Ending endless spaces of addresses, such as calendars, filters and folders inside themselves.

They grow only through pages that add nothing. So the links that only such pages have are sampled: each group
of them has an allowance of samples that add nothing, and one that is content renews it.

Samples are drawn depth by depth, so the choice does not depend on which answers come first. While most of an
allowance is left, an address is requested ahead of its draw, and its answer counts once it is drawn.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from sitecrawl.evidence import shapes
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.model.records import LIKELY_JUNK, UrlRecord, Worth
from sitecrawl.model.urls import Url

T = TypeVar("T")
# Samples in a row that add nothing.
FOR_LIKELY_JUNK, FOR_OTHERS, FOR_A_SERIES, FOR_SEVERAL_NUMBERS = 8, 240, 1000, 320
_FIRST_SAMPLES = 2  # of each shape in a group, for as long as the group has not used its allowance twice
_PLENTY = FOR_OTHERS * 3 // 4
_SPARSEST = 100  # numbers for each known address, in a series that is taken whole
_MOST_GROUPS = 200  # the further ones count as one
_DEPTH = attrgetter("depth")


def spread(things: Sequence[T], count: int) -> list[T]:
    """Choose some from all over a sequence, its ends included."""
    if count >= len(things):
        return list(things)
    return [things[n * (len(things) - 1) // max(1, count - 1)] for n in range(count)]


def in_order(addresses: Iterable[Url]) -> list[Url]:
    """Sort addresses so that page 9 comes before page 10."""
    return sorted(sorted(addresses), key=len)


@dataclass(slots=True, eq=False)
class _Group:
    name: str
    allowance: int
    reason: SkipReason
    used: int = 0
    ahead: int = 0  # addresses that were requested, and are not drawn yet
    finds: int = 0  # samples that were content
    queues: list["_ShapeQueue"] = field(default_factory=list)

    @property
    def left(self) -> int:
        """Likely junk gets more samples each time that one of them is content."""
        return min(self.allowance << 2 * min(self.finds, 3), FOR_OTHERS) - self.used


@dataclass(slots=True, eq=False)
class _ShapeQueue:
    """The addresses of one shape."""

    key: tuple[str, ...]
    groups: list[_Group]
    reach: int  # of a series: the samples within which its end is looked for. Otherwise 0
    forgives_dead_ends: bool
    waiting: dict[Url, int] = field(
        default_factory=dict
    )  # passed over so far, with their numbers in a series
    fresh: dict[Url, int] = field(default_factory=dict)  # with their depths, until a draw has seen them
    numbers: set[int] = field(default_factory=set)  # of a series
    size: int = 0
    tried: int = 0
    highest: int = -1  # the number of a series that it has been followed to
    farthest: Url | None = None  # the address with that number, until it has answered
    has_end: bool = False  # that address led to no higher number

    @property
    def is_series(self) -> bool:
        return self.reach > 0

    def count(self, url: Url) -> None:
        self.size += 1
        # Many lists may have a page 2, but a number that many addresses share is a setting.
        if self.is_series:
            self.numbers.add(
                -self.size if any(map(shapes.is_paging, shapes.pairs(url))) else shapes.number(url)
            )

    @property
    def is_dense(self) -> bool:
        return self.highest <= _SPARSEST * self.size and self.size <= 2 * len(self.numbers)

    def forget(self, url: Url) -> None:
        self.waiting.pop(url, None)
        self.fresh.pop(url, None)


class EndlessSpaces:
    """The addresses that only pages without content link to."""

    def __init__(self, limited: set[SkipReason]) -> None:
        """Only the groups whose reason is among `limited` are sampled."""
        self._limited = limited
        self._groups: dict[str, _Group] = {}
        self._queues: dict[tuple[str, ...], _ShapeQueue] = {}
        self._due: dict[_ShapeQueue, None] = {}
        self._queue_of: dict[Url, _ShapeQueue] = {}  # of each address that has not answered
        self._refundable: set[Url] = set()
        self._ahead: dict[Url, str | None] = {}  # with the worth of each that has answered

    def _groups_of(self, record: UrlRecord) -> list[_Group]:
        url, area = record.url, shapes.area(record.url)
        pairs = shapes.pairs(url)
        is_step = shapes.in_one_series(url, record.referrer or "")
        choices = [pair for pair in pairs if not shapes.is_paging(pair)]
        is_filter = len(pairs) > 1 and not all(pair.partition("=")[2].isdigit() for pair in pairs)
        # A page may pass its own parameters on to all its links, which makes the whole site anew.
        is_passed_on = not set(choices).isdisjoint(shapes.pairs(record.referrer or "")) and not (
            (record.referrer or "").startswith(url.partition("?")[0] + "?")
        )
        if shapes.repeats_itself(url):
            named = [(f"{area}, inside itself", FOR_LIKELY_JUNK, SkipReason.TRAP)]
        elif is_passed_on or (not is_step and (is_filter or record.hint in LIKELY_JUNK)):
            names = [f"{area}?{shapes.masked(pair)}" for pair in choices] or [f"{area}, marked as a tool"]
            named = [(name, FOR_LIKELY_JUNK, SkipReason.JUNK) for name in dict.fromkeys(names)]
        else:
            stepping = (shapes.masked(pair) for pair in pairs if not is_filter or pair[-1].isdigit())
            dated = ", by date" if shapes.is_dated(url) else ""
            named = [(shapes.with_parameters(area, stepping) + dated + " ", FOR_OTHERS, SkipReason.TRAP)]
        return [self._group(*one) for one in named if one[2] in self._limited]

    def _group(self, name: str, allowance: int, reason: SkipReason) -> _Group:
        if name not in self._groups and len(self._groups) >= _MOST_GROUPS:
            name, allowance = f"further shapes of {reason.code}", FOR_OTHERS
        return self._groups.setdefault(name, _Group(name.strip(), allowance, reason))

    def _queue(self, record: UrlRecord) -> _ShapeQueue | None:
        if not (groups := self._groups_of(record)):
            return None
        is_plain = groups[0].allowance == FOR_OTHERS and not shapes.is_dated(record.url)
        numbers = shapes.numbers(record.url) if is_plain else []
        reach = 0 if not numbers else FOR_A_SERIES if len(numbers) == 1 else FOR_SEVERAL_NUMBERS
        key = (str(reach), "" if numbers else shapes.of(record.url), *(group.name for group in groups))
        if key not in self._queues:
            self._queues[key] = queue = _ShapeQueue(key, groups, reach, is_plain and "?" not in record.url)
            for group in groups:
                group.queues.append(queue)
        return self._queues[key]

    def add(self, record: UrlRecord, was_unasked: bool, is_requested: bool = False) -> UrlSkipped | None:
        """Take in an address. Return why it waits, if it does.

        One that an earlier pass left unasked stays so, or each refresh would go further than the last.
        """
        if not (queue := self._queue(record)):
            return None
        if was_unasked:
            return _verdict(queue)
        queue.count(record.url)
        if queue.has_end and queue.is_dense and shapes.number(record.url) <= queue.highest:
            return None
        self._queue_of[record.url] = queue
        queue.fresh[record.url], self._due[queue] = record.depth, None
        has_plenty = all(
            one.allowance == FOR_OTHERS and one.left - one.ahead > _PLENTY for one in queue.groups
        )
        if not (is_requested or (has_plenty and not queue.waiting)):
            return UrlSkipped(SkipReason.NOT_YET)
        self._ahead[record.url] = None
        for group in queue.groups:
            group.ahead += 1
        return None

    def remove(self, url: Url) -> None:
        if url not in self._ahead and (queue := self._queue_of.pop(url, None)):
            queue.forget(url)

    def restore(self, samples: Iterable[UrlRecord], settled: float) -> None:
        """Count the samples of this pass's earlier runs. Those deeper than `settled` were requested ahead."""
        for depth, drawn in groupby(sorted(samples, key=_DEPTH), _DEPTH):
            queues = {record: queue for record in drawn if (queue := self._queue(record))}
            for record, queue in queues.items():
                if depth > settled:
                    self.add(record, was_unasked=False, is_requested=True)
                    continue
                queue.count(record.url)
                self._charge(queue, record.url)
                self._queue_of[record.url] = queue
            for record in queues:
                if not record.pending:
                    self.note(record.url, record.worth)

    def pass_on(self, url: Url, target: Url) -> None:
        """Let the target of a redirect answer for a sample."""
        queue = self._queue_of.get(url)
        self.note(url, Worth.LINKS)
        if queue:
            self._queue_of.setdefault(target, queue)

    def note(self, url: Url, worth: str | None) -> bool:
        """Note what an address has brought. Return whether it was a sample."""
        if url in self._ahead:
            self._ahead[url] = worth or Worth.LINKS
            return True
        if not (queue := self._queue_of.pop(url, None)):
            return False
        queue.forget(url)
        if queue.farthest == url:
            queue.farthest, self._due[queue] = None, None
        # A page that leads nowhere new makes no space endless.
        is_refunded = url in self._refundable and worth == Worth.NOTHING
        self._refundable.discard(url)
        for group in queue.groups if is_refunded or worth == Worth.CONTENT else ():
            group.used = max(0, group.used - 1) if is_refunded else 0
            group.finds += not is_refunded
            self._due.update(dict.fromkeys(group.queues))
        return True

    def draw(self, settled: float, at_rest: bool) -> Iterator[tuple[Url, UrlSkipped | None]]:
        """Yield the addresses whose turn has come, and with a reason those for which no allowance is left.

        All addresses up to the depth `settled` are known. Likely junk waits until nothing else is left, so
        that its few samples are chosen from all of it.
        """
        has_chosen = False
        while not has_chosen:
            due = [queue for queue in self._due if at_rest or queue.groups[0].allowance != FOR_LIKELY_JUNK]
            depth = min((min(queue.fresh.values()) for queue in due if queue.fresh), default=settled)
            new = {
                queue: self._take_fresh(queue, settled if at_rest else min(depth, settled)) for queue in due
            }
            # The smallest go first, so that one large queue cannot use up what several share.
            waiting = (queue for queue in due if queue.waiting)
            for queue in sorted(waiting, key=lambda queue: (len(queue.waiting), queue.key)):
                chosen = set(self._choose(queue))
                for url in [url for url in queue.waiting if url in chosen] if chosen else ():
                    del queue.waiting[url]
                    has_chosen |= url not in self._ahead
                    yield url, None
                yield from ((url, _verdict(queue)) for url in new[queue] if url in queue.waiting)
            if not self._count_answers(new) and (depth >= settled or at_rest):
                return

    def _count_answers(self, drawn: Mapping[_ShapeQueue, list[Url]]) -> bool:
        """Note the answers that came ahead of their draw. Return whether there were any."""
        has_answers = False
        for queue, url in [(one, url) for one in drawn for url in drawn[one] if url in self._ahead]:
            queue.waiting.pop(url, None)
            for group in queue.groups:
                group.ahead -= 1
            if worth := self._ahead.pop(url):
                has_answers |= self.note(url, worth)
        return has_answers

    def _take_fresh(self, queue: _ShapeQueue, depth: float) -> list[Url]:
        taken = [url for url, own in queue.fresh.items() if own <= depth]
        for url in taken:
            queue.waiting[url] = shapes.number(url) if queue.is_series else 0
            del queue.fresh[url]
        if not queue.fresh:
            del self._due[queue]
        return taken

    def _choose(self, queue: _ShapeQueue) -> list[Url]:
        chosen = []
        if queue.is_series and not queue.farthest:
            highest, farthest = max(zip(queue.waiting.values(), queue.waiting, strict=True))
            queue.has_end = highest <= queue.highest
            if queue.has_end and queue.is_dense:
                return list(queue.waiting)
            if not queue.has_end and queue.groups[0].used < queue.reach:
                queue.farthest, chosen = farthest, [farthest]
                self._charge(queue, farthest)
                self._refundable.discard(farthest)
        count = min(group.left for group in queue.groups)
        if all(group.left > -group.allowance for group in queue.groups) or any(
            not group.used for group in queue.groups
        ):
            count = max(count, _FIRST_SAMPLES - queue.tried)
        if count > 0:
            for url in spread(in_order(queue.waiting.keys() - chosen), count):
                self._charge(queue, url)
                chosen.append(url)
        return chosen

    def _charge(self, queue: _ShapeQueue, url: Url) -> None:
        queue.tried += 1
        queue.highest = max(queue.highest, shapes.number(url)) if queue.is_series else 0
        for group in queue.groups:
            group.used += 1
        if queue.forgives_dead_ends:
            self._refundable.add(url)


def _verdict(queue: _ShapeQueue) -> UrlSkipped:
    group = min(queue.groups, key=lambda group: group.left)
    return UrlSkipped(
        group.reason,
        f"{group.name}: that only pages with nothing new link to, and whose samples added nothing",
    )
