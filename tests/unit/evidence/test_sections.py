import random

import pytest

from sitecrawl.evidence.sections import Tally
from sitecrawl.model import patterns

TOP = "https://example.test"


def sections(targets):
    tally = Tally()
    for target in targets:
        tally.counts_for(target if "//" in target else TOP + target).waiting += 1
    return tally.sections()


def each(form, count=50):
    return [form.format(n) for n in range(count)]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (["/", *each("/shop/{}/"), *each("/news/{}", 2)], {"/shop/*": 50, "/news/*": 2, "/*": 1}),
        (each("/post-{}/"), {"/*": 50}),
        (each("/en/v3/api/{}") + each("/en/v3/{}", 20), {"/en/v3/api/*": 50, "/en/v3/*": 20}),
        (each("/cal.php?m={0}&y={0}") + each("/cal.php", 1), {"/cal.php?m=*&y=*": 50, "/*": 1}),
        (each("/wiki/P{}") + each("/wiki/P{}?action=edit"), {"/wiki/*": 50, "/wiki/*?action=edit": 50}),
        (each("/find?facet{}=a"), {"/find?*": 50}),
        (each("/a/{}", 3) + each("http://www.example.test/a/x{}", 3), {"/a/*": 6}),
    ],
)
def test_sections_are_as_a_person_would_make_them(targets, expected):
    assert {found.pattern.removeprefix(TOP): found.waiting for found in sections(targets)} == expected


@pytest.mark.parametrize("seed", range(20))
def test_each_address_counts_once_and_a_sections_pattern_covers_it(seed):
    chance = random.Random(seed)
    queries = ["", "", "?id={}", "?a={0};b={0}", "?do=edit&p={}", "?{}", "?x[]={}"]
    targets = {
        "/".join(["", *chance.choices(["a", "b", "men%C3%BC", str(n)], k=chance.randint(1, 9))])
        + chance.choice(queries).format(n)
        for n in range(400)
    }
    found = sections(targets)
    assert sum(section.waiting for section in found) == len(targets)
    for section in found:
        matcher = patterns.Matcher([patterns.read(section.pattern, TOP)])
        assert sum(matcher.matches(TOP + target) for target in targets) >= section.waiting
