import pytest

from sitecrawl.evidence import repeats
from sitecrawl.evidence.content import Novelty
from tests.support.documents import HOME, fingerprint

ROWS = [
    f"<p>Row {name}"
    for name in ["ash", "beech", "cedar", "elm", "fir", "hazel", "larch", "lime", "oak", "pine", "yew"]
]


@pytest.mark.parametrize(
    ("rows", "is_the_same"),
    [
        (ROWS, True),
        (ROWS[1:], True),
        ([*ROWS, "<p>Known from another page"], True),
        ([*ROWS, "<p>A comment"], False),
        ([*ROWS, "<img src=/new.png>"], False),
        (ROWS[:5], False),
        (ROWS[::-1], False),
    ],
)
@pytest.mark.parametrize("comes_first", [False, True])
def test_a_repeat_has_its_originals_lines_in_order_and_nothing_new(rows, is_the_same, comes_first):
    original = fingerprint("".join(ROWS), "/post")
    page = fingerprint("".join(rows), "/post?reply=7")
    novelty = Novelty()
    novelty.read(fingerprint("<p>Known from another page"))
    if not comes_first:
        novelty.read(original)
    added, _ = novelty.read(page)
    assert repeats.shows_again(page, added, repeats.Original.of(original), {}) is is_the_same


@pytest.mark.parametrize(
    ("results", "is_proven"), [([True] * 5, False), ([True] * 6, True), ([False, *[True] * 9], False)]
)
def test_a_few_that_agree_speak_for_the_rest_until_one_differs(results, is_proven):
    tally = repeats.RepeatTally()
    for agreed in results:
        tally.note("shape", agreed)
    assert (tally.is_proven("shape"), tally.is_proven("another")) == (is_proven, False)


def test_a_shape_is_what_a_link_adds_to_its_original():
    assert repeats.shape_of(HOME + "/view.php?f=2&p=7", HOME + "/view.php?f=2&t=1") == "/view.php?p=*"
