"""Which fragments name an anchor."""

import pytest

from sitecrawl.linkcheck import verdicts


@pytest.mark.parametrize(
    ("fragment", "name"),
    [("", None), ("#", None), ("#TOP", None), ("#!/a", None), ("#/a", None), ("#a:~:text=b", "a")],
)
def test_which_fragments_are_judged(fragment, name):
    assert verdicts.anchor(fragment) == name


@pytest.mark.parametrize(
    ("written", "anchor", "is_sure"),
    [
        ("1.2-Install", "12-install", True),
        ("v1.10.1", "v1-10-1", True),
        ("v1.10.1", "v11.0.1", False),
        ("s-1-1", "s-11", False),
    ],
)
def test_a_suggested_anchor_has_the_same_numbers(written, anchor, is_sure):
    suggestion = verdicts.judge_anchor("#" + written, verdicts.PageEvidence(frozenset([anchor])))[2]
    assert suggestion == ("#" + anchor if is_sure else None)
