from collections import Counter

import pytest

from sitecrawl.evidence import refresh
from sitecrawl.model.records import State
from tests.support.documents import fingerprint
from tests.support.sprawl import prose


@pytest.mark.parametrize(
    ("losses", "checked", "is_an_outage"),
    [
        (2, 2, False),
        (3, 5, True),
        (3, 6, False),
        (5, 16, True),
        (5, 17, False),
        (19, 900, False),
        (20, 900, True),
    ],
)
def test_many_losses_are_an_outage(losses, checked, is_an_outage):
    assert refresh.are_many(losses, checked) is is_an_outage


@pytest.mark.parametrize(
    ("saved", "gone", "targets", "said"),
    [
        (10, 6, {}, "6 of the copy's 10 pages are gone from the site"),
        (10, 5, {}, None),
        (5, 5, {}, None),
        (10, 0, {("/parked", State.DONE): 8}, "8 of the copy's 10 pages redirect, as to /parked"),
        (10, 0, {(f"/new/{n}", State.DONE): 1 for n in range(10)}, None),
    ],
)
def test_most_of_a_copy_may_not_go(saved, gone, targets, said):
    counts = refresh.RefreshCounts("pages", saved=saved, gone=gone, targets=Counter(targets))
    assert counts.loss(counts_gone=True) == said


@pytest.mark.parametrize(
    ("before", "now", "is_emptied"),
    [
        (prose(1, 90), "<p>Down for maintenance", True),
        (prose(1, 90), prose(2, 90), False),
        (prose(1, 90) + prose(2, 30), prose(1, 90), False),
        ("<p>Price: 12 euros", "<p>Price: 14 euros", False),
    ],
)
def test_a_page_is_emptied_if_its_words_go_and_few_come(before, now, is_emptied):
    assert refresh.is_emptied(fingerprint(before), fingerprint(now), Counter(), Counter()) is is_emptied
