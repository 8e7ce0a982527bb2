"""Which fragments name an anchor."""

import pytest

from sitecrawl.linkcheck import verdicts


@pytest.mark.parametrize(
    ("fragment", "name"),
    [("", None), ("#", None), ("#TOP", None), ("#!/a", None), ("#/a", None), ("#a:~:text=b", "a")],
)
def test_which_fragments_are_judged(fragment, name):
    assert verdicts.anchor(fragment) == name
