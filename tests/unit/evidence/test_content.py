import random

import pytest

from sitecrawl.evidence import content
from tests.support.documents import fingerprint

MENU = "<nav><a href=/>Home</a></nav><p>The Gazette</p>"


def adds(novelty, markup, target):
    return bool(novelty.read(fingerprint(MENU + markup, target))[0])


@pytest.mark.parametrize(
    ("first", "second", "is_content"),
    [
        ("<p>Tea", "<p>Coffee", True),
        ("<p>Rain 3.5 mm", "<p>Rain 4.5 mm", True),
        ("<img src=/a.png>", "<img src=/b.png>", True),
        ("<a href=/a.pdf>on</a>", "<a href=/b.pdf>on</a>", True),
        ("<a href=mailto:a@o.test>on</a>", "<a href=mailto:b@o.test>on</a>", True),
        ("<script>draw(5)</script>", "<script>draw(6)</script>", True),
        ("<p>Tea", "<p>Tea", False),
        ("<p>Tea<p>Coffee", "<p>Coffee<p>Tea", False),
        ("<p>No notes on plot 41", "<p>No notes on plot 42", False),
        ("<a href=/x>on</a>", "<a href=/y>on</a>", False),
    ],
)
def test_content_is_what_no_page_had_before(first, second, is_content):
    novelty = content.Novelty()
    assert adds(novelty, first, "/plot/41")
    assert adds(novelty, second, "/plot/42") is is_content


@pytest.mark.parametrize(
    ("line", "offers_filters", "is_content"),
    [
        ("9 rows where kind = ash and ward = north. Took 3.25 ms", True, False),
        ("1,204", True, False),
        ("Old oak · 7", True, False),
        ("9 rows where kind = ash and ward = north. Took 3.25 ms", False, True),
        ("Young ash by the church", True, True),
        ("Old oak 12.5", True, True),
        ("Old oak 12 1850", True, True),
    ],
)
def test_counts_and_timings_on_a_mix_of_filters_are_not_content(line, offers_filters, is_content):
    def page(query, line):
        further = f"<a href=/trees?{query}&sort=age>on</a><a href=/trees?{query}&age=old>on</a>"
        return f"<p>{line}<p>Old oak</p>{further * offers_filters}", f"/trees?{query}"

    novelty = content.Novelty()
    assert adds(
        novelty, *page("kind=oak&ward=south", "12 rows where kind = oak and ward = south. Took 7.1 ms")
    )
    assert adds(novelty, *page("kind=ash&ward=north", line)) is is_content


def test_a_line_that_a_second_visit_changes_is_no_content_unless_a_page_has_more_like_it():
    novelty = content.Novelty()
    visits = [content.Visit.of("/", fingerprint(f"<p>Visitor {n}")) for n in (500, 501)]
    novelty.compare_visits(visits[0].parts, visits[1].parts)
    adds(novelty, "", "/")
    assert not adds(novelty, "<p>Visitor 502", "/a")
    assert adds(novelty, "<p>Visitor 600<p>Visitor 700", "/b")


def test_parts_survive_packing():
    parts = {random.Random(n).getrandbits(64) for n in range(100)}
    assert content.unpack(content.pack(parts)) == parts


def test_the_filter_knows_all_that_it_was_given_and_hardly_anything_else():
    chance, seen = random.Random(1), content.BloomFilter()
    given = [chance.getrandbits(64) for _ in range(20_000)]
    assert sum(map(seen.add, given)) > 19_990
    assert all(value in seen for value in given)
    assert sum(chance.getrandbits(64) in seen for _ in range(20_000)) < 20


def test_ever_fewer_pages_are_read_while_all_are_content_and_each_after_one_that_is_not():
    pace = content.ReadingPace()
    read = [pace.note("/*", is_content=True) for _ in range(1000) if pace.is_due("/*")]
    assert 30 < len(read) < 60
    pace.note("/*", is_content=False)
    assert pace.is_due("/*")
