"""When a copy shows a reader less than its original."""

import pytest

from sitecrawl.model.looks import COLUMNS, ROWS, Look, Screen


def screen(lines, words, paper=255, ink=0):
    """Return a screen with some lines of print at its top."""
    cells = bytes([ink, paper] * (lines * COLUMNS // 2) + [paper] * (ROWS - lines) * COLUMNS)
    return Screen(cells, words)


@pytest.mark.parametrize(
    ("copy", "said"),
    [
        (screen(20, 100), None),
        (screen(14, 90), None),  # another font
        (screen(20, 100, paper=40, ink=250), None),  # another slide
        (screen(20, 0), None),  # under something clear
        (screen(0, 0), "is blank"),
        (screen(1, 100), "shows much less"),  # a spinner on a sheet that lets clicks through
        (screen(60, 2), "covered"),  # a splash picture
    ],
)
def test_a_first_screen(copy, said):
    lost = Look(screen=screen(20, 100)).lost_in(Look(screen=copy))
    assert len(lost) == bool(said) and all(said in sentence for sentence in lost)


def test_a_copy_may_show_more():
    assert not Look(screen=screen(0, 0)).lost_in(Look(screen=screen(20, 100)))


def test_of_two_copies_the_one_with_more_words_is_better():
    live = Look(frozenset("abcd"))
    assert live.is_better_shown_by(Look(frozenset("ab")), Look(frozenset("axyz")))
    assert not live.is_better_shown_by(Look(frozenset("ab")), Look(frozenset("cd")))
