from collections import Counter

import pytest

from sitecrawl.quirks import software
from sitecrawl.reports import summary


@pytest.mark.parametrize("name", sorted(software.NAMES))
def test_known_software_is_named_as_the_ground(name):
    details = Counter({f"{name}: forms": 3})
    assert summary._by_ground(details, {}) == [f"3 known from {name}: forms"]
