"""Which downloads may be continued, by which answers, and what is made of a damaged part."""

import asyncio
import os

import pytest

from sitecrawl.download import partial
from sitecrawl.download.partial import PartialFolder
from sitecrawl.model.messages import Body, HttpResponse

NOON, LATER = "Mon, 01 Jan 2024 12:00:00 GMT", "Mon, 01 Jan 2024 12:01:00 GMT"
URL = "http://a.test/film"


@pytest.mark.parametrize(
    ("headers", "validator"),
    [
        ({"etag": '"a"'}, '"a"'),
        ({"etag": 'W/"a"', "last-modified": NOON, "date": LATER}, None),
        ({"etag": '"a"', "content-encoding": "gzip"}, None),
        ({"etag": '"a"', "accept-ranges": "none"}, None),
        ({"last-modified": NOON, "date": LATER}, NOON),
        ({"last-modified": NOON, "date": NOON}, None),
        ({"last-modified": "never", "date": LATER}, None),
        ({}, None),
    ],
)
def test_only_a_strong_validator_names_a_version(headers, validator):
    version = partial.version_of(headers, 10)
    assert (version and version.validator) == validator


@pytest.mark.parametrize(
    ("change", "span"),
    [
        ({}, (10, 10)),
        ({"content-range": "bytes 4-6/10"}, (7, 10)),
        ({"content-range": "bytes 0-9/10"}, None),
        ({"content-range": "bytes 4-10/11"}, None),
        ({"content-range": "bytes 4-10/10"}, None),
        ({"content-range": "bytes 4-9/*"}, None),
        ({"etag": '"b"'}, None),
        ({"etag": ""}, None),
        ({"content-encoding": "gzip"}, None),
    ],
)
def test_only_the_rest_of_the_same_version_continues_it(change, span):
    headers = {"etag": '"a"', "content-range": "bytes 4-9/10"} | change
    assert partial.continuation(partial.Version("etag", '"a"', 10), 4, headers) == span


@pytest.fixture
def part(tmp_path):
    """The paths of the bytes and the note of a part of four bytes."""
    download = PartialFolder(tmp_path / "partial", tmp_path).download(URL)
    download.begin(HttpResponse(200, [(b"ETag", b'"a"'), (b"Set-Cookie", b"id=secret")], None), "", 10)
    download.keep(Body(b"half"))
    return sorted((tmp_path / "partial").iterdir())


def range_asked(tmp_path):
    return asyncio.run(PartialFolder(tmp_path / "partial", tmp_path).download(URL).load()).get("Range")


def test_bytes_past_the_note_are_cut_off(part, tmp_path):
    part[0].write_bytes(b"half\0\0")
    assert (range_asked(tmp_path), part[0].read_bytes()) == ("bytes=4-", b"half")


def test_the_note_holds_no_cookie(part):
    assert "secret" not in part[1].read_text()


@pytest.mark.parametrize(("which", "left"), [(0, b"ha"), (0, b"ha\0\0"), (1, b""), (1, b"[1]")])
def test_a_damaged_part_is_dropped(part, tmp_path, which, left):
    part[which].write_bytes(left)
    assert (range_asked(tmp_path), list(tmp_path.iterdir())) == (None, [])


def test_an_old_part_is_swept_away(part, tmp_path):
    os.utime(part[0], (0, 0))
    PartialFolder(tmp_path / "partial", tmp_path)
    assert list(tmp_path.iterdir()) == []
