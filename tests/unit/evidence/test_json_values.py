import pytest

from sitecrawl.evidence.json_values import differing_fields

BEFORE = b'{"rows": [[1, "oak"]], "meta": {"took": 1.5, "count": 1}}'


@pytest.mark.parametrize(
    ("after", "fields"),
    [
        (BEFORE, set()),
        (BEFORE.replace(b"1.5", b"2.5"), {"meta.took"}),
        (BEFORE.replace(b"oak", b"ash"), None),
        (BEFORE.replace(b"count", b"total"), None),
        (b"<html>", None),
        (b"[" * 100_000, None),
    ],
    ids=["the same", "a value", "a row", "a name", "no JSON", "too deep"],
)
def test_differing_fields(after, fields):
    assert differing_fields(BEFORE, after) == fields
