import pytest

from sitecrawl.evidence import series
from tests.support.documents import HOME


@pytest.mark.parametrize(
    ("address", "numbers", "gaps"),
    [
        ("/issues/{}", [2, 3, 5, 6, 9], [4, 7, 8]),
        ("/show.php?id={}", [2, 3, 5, 6, 7], [4]),
        ("/issue{}", [2, 3, 5, 6, 7], [4]),
        ("/poem/{}.html", [2, 3, 5, 6, 7], [4]),
        ("/issues/{}", [2, 3, 4, 5, 6], []),
        ("/issues/{}", [2, 3, 5, 6], []),
        ("/issues/{}", [2, 3, 5, 6, 900], []),
        ("/issues/{}", [5, 10, 15, 20, 30], []),
        ("/list?start={}", [5, 10, 15, 20, 24], []),
        ("/2020/{}/", [1, 3, 5, 8, 11], []),
    ],
)
def test_gaps(address, numbers, gaps):
    found = series.with_gaps(HOME + address.format(n) for n in numbers)
    assert [url for one in found for url in one.first_gaps()] == [HOME + address.format(n) for n in gaps]


def test_a_few_gaps_are_tried_from_all_over_and_then_all_back_to_the_first_number():
    [found] = series.with_gaps(f"{HOME}/{n}" for n in [*range(50, 490, 5), 491, 495])
    first = [int(url.rpartition("/")[2]) for url in found.first_gaps()]
    assert len(first) == 20 and first[0] == 51 and first[-1] > 470
    assert len(found.all_gaps()) == 495 - 90
