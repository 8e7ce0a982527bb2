"""Which words changed."""

import pytest

from sitecrawl.views.archive.word_diff import passages


def edits(old, new):
    pieces = (piece for passage in passages("text", old, new) for piece in passage.pieces)
    return [(piece.old.strip(), piece.new.strip()) for piece in pieces if not piece.same]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["a b c"], ["a b c"], []),
        (["menu", "It costs 12 euros", "end"], ["menu", "It costs 14 euros", "end"], [("12", "14")]),
        (["a"], ["a", "b c"], [("", "b c")]),
        (["a a"], ["a"], [("a", "")]),
        (["a b"], ["a", "b"], [("a b", "a\nb")]),
        (["今日は晴れです"], ["今日は雨です"], [("晴れ", "雨")]),
    ],
)
def test_the_changed_words(old, new, expected):
    assert edits(old, new) == expected


def test_edits_at_both_ends_of_a_very_long_page():
    middle = [f"line {number}" for number in range(20_000)]
    assert edits(["one", *middle, "two"], ["three", *middle, "four"]) == [("one\ntwo", "three\nfour")]
