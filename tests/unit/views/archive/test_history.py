"""How a run is named."""

from datetime import UTC, date, datetime

import pytest

from sitecrawl.model.errors import UsageError
from sitecrawl.views.archive.history import parse_run


def test_a_run_is_a_number_or_the_end_of_the_time_named():
    end_of_day = datetime(2026, 3, 31, 23, 59, 59, 999_999).astimezone()
    assert (parse_run("12"), parse_run(12)) == (12, 12)
    assert parse_run("2026-03-31") == parse_run(date(2026, 3, 31)) == end_of_day
    assert parse_run("2026-03-31T20:00+02:00") == datetime(2026, 3, 31, 18, 0, 59, 999_999, UTC)
    assert parse_run("2026-03-31 18:00:07Z") == datetime(2026, 3, 31, 18, 0, 7, 999_999, UTC)


@pytest.mark.parametrize("name", ["", "last", "-1", "2026-13-01", "18:00"])
def test_other_names_of_runs_are_refused(name):
    with pytest.raises(UsageError, match="invalid run"):
        parse_run(name)
