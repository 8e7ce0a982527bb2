"""The scratch database."""

import sqlite3

import pytest

from sitecrawl.model.errors import CrawlError
from sitecrawl.model.scratch import Scratch


@pytest.fixture
def scratch():
    scratch = Scratch()
    scratch.add("b", 1)
    scratch.add_all([("a", 2), ("b", 3), ("c", {"nested": [4]})])
    return scratch


def test_a_new_one_is_empty():
    scratch = Scratch()
    assert "a" not in scratch
    assert list(scratch.values("a")) == []
    assert scratch.counts() == {}
    assert scratch.pop("a") == []


@pytest.mark.parametrize(("key", "is_there"), [("a", True), ("b", True), ("A", False), ("", False)])
def test_which_keys_it_has(scratch, key, is_there):
    assert (key in scratch) is is_there


@pytest.mark.parametrize(
    ("keys", "values"),
    [(["b"], [1, 3]), (["a", "b"], [1, 2, 3]), (["c"], [{"nested": [4]}]), (["unknown"], []), ([], [])],
)
def test_values_come_in_the_order_in_which_they_were_added(scratch, keys, values):
    assert list(scratch.values(*keys)) == values


def test_counts_come_in_the_order_in_which_the_keys_first_came(scratch):
    assert list(scratch.counts().items()) == [("b", 2), ("a", 1), ("c", 1)]


def test_pop_forgets_only_its_key(scratch):
    assert scratch.pop("b") == [1, 3]
    assert scratch.counts() == {"a": 1, "c": 1}


def test_it_can_be_used_again_after_clear(scratch):
    scratch.clear()
    assert scratch.counts() == {}

    scratch.add("a", 5)
    assert list(scratch.values("a")) == [5]


def test_a_file_that_cannot_be_written_is_named(monkeypatch):
    def fail(*arguments, **options):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(sqlite3, "connect", fail)
    with pytest.raises(CrawlError, match=r"cannot write a temporary file in .*disk is full"):
        Scratch().add("a", 1)
