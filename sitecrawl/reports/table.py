"""What a report shows, as data for report.js: the rows, each with its group, its cause and its sources.

A row is [group, cause, URL, number, note, sources, file in the copy, whether it was requested]. A source is
[page, line, link as written, link text]. Groups, causes and pages are indexes into lists.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sitecrawl.hints import HintFormatter
from sitecrawl.linkcheck.tally import Source
from sitecrawl.model.reasons import SkipReason


class Table:
    """Collects rows. `tones` names the groups, in order."""

    def __init__(self, tones: Mapping[str, str]) -> None:
        self._tones, self._groups = tones, {name: index for index, name in enumerate(tones)}
        self._rows: list[list[Any]] = []
        self._pages: dict[str, int] = {}
        self._causes: dict[tuple[str, str], int] = {}

    def add(
        self,
        group: str,
        cause: tuple[str, str],
        url: str,
        number: int | None,
        note: str,
        sources: Iterable[Source],
        *more: object,
    ) -> None:
        """Add a row. A cause is its name and what explains it."""
        indexed = [
            [self._pages.setdefault(one.page, len(self._pages)), *one[1:]] for one in sources if one.page
        ]
        self._rows.append(
            [
                self._groups[group],
                self._causes.setdefault(cause, len(self._causes)),
                url,
                number,
                note,
                indexed,
                *more,
            ]
        )

    def data(self, **more: object) -> dict[str, object]:
        self._rows.sort(key=lambda row: (row[0], -len(row[5])))
        groups = [{"name": name, "tone": tone} for name, tone in self._tones.items()]
        return {
            "groups": groups,
            "rows": self._rows,
            "pages": [*self._pages],
            "causes": [*self._causes],
            **more,
        }


def cause_of(reason: SkipReason, format_hints: HintFormatter) -> tuple[str, str]:
    return reason.label, format_hints(reason.remedy)
