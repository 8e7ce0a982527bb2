"""What a run left out. After an early stop that is the whole queue, so the list is kept compressed."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from sitecrawl.evidence import shapes
from sitecrawl.model.kinds import SPECULATIVE
from sitecrawl.model.reasons import BY_CODE, SkipCategory, SkipReason
from sitecrawl.model.records import Hint, UrlRecord

_CHUNK, _EXAMPLES, _SAMPLE = 2000, 5, 20_000
_WAITING = (SkipReason.NOT_YET, SkipReason.MAX_PAGES)


@dataclass(frozen=True, slots=True)
class Omission:
    """A URL that was left out."""

    url: str
    reason: str  # a stable code, such as "robots" or "not_found"
    detail: str
    referrer: str | None

    @property
    def skip_reason(self) -> SkipReason:
        return BY_CODE[self.reason]


def among(records: Iterable[UrlRecord]) -> Iterator[Omission]:
    """Yield what was left out, apart from what was only tried on the chance that it is there."""
    for record in records:
        if (record.reason or record.pending) and record.kind not in SPECULATIVE and record.hint != Hint.INDEX:
            reason = record.reason or SkipReason.NOT_YET
            yield Omission(record.address, reason.code, record.detail, record.referrer)


class Omissions:
    """The omissions of one run, in order, with their number and the first few for each reason."""

    def __init__(self, omissions: Iterable[Omission] = ()) -> None:
        self.counts: Counter[SkipReason] = Counter()
        self.examples: defaultdict[SkipReason, list[Omission]] = defaultdict(list)
        self._chunks: list[bytes] = []
        rows = map(self._note, omissions)
        while chunk := list(islice(rows, _CHUNK)):
            self._chunks.append(zlib.compress(json.dumps(chunk).encode(), 1))

    def _note(self, omission: Omission) -> tuple[str | None, ...]:
        reason = omission.skip_reason
        self.counts[reason] += 1
        if self.counts[reason] <= _EXAMPLES:
            self.examples[reason].append(omission)
        return omission.url, omission.reason, omission.detail, omission.referrer

    def __iter__(self) -> Iterator[Omission]:
        return (Omission(*row) for chunk in self._chunks for row in json.loads(zlib.decompress(chunk)))

    def having(self, *reasons: SkipReason) -> Iterator[Omission]:
        codes = {reason.code for reason in reasons if reason in self.counts}
        return (omission for omission in (self if codes else ()) if omission.reason in codes)

    def count(self, category: SkipCategory) -> int:
        return sum(number for reason, number in self.counts.items() if reason.category is category)

    def advice(self, done: int) -> list[str]:
        """Say what swells the queue, if more is waiting than is done. A long queue is judged by a sample."""
        waiting = sum(self.counts[reason] for reason in _WAITING)
        if waiting <= done:
            return []
        step = -(-waiting // _SAMPLE)
        return shapes.advice((one.url for one in islice(self.having(*_WAITING), 0, None, step)), step)
