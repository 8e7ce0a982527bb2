"""Pages behind a list that drops down."""

import pytest

from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.parsing import traits
from sitecrawl.parsing.references import Target
from tests.support.documents import HOME, document

ISSUES = "<select name=issue><option value=''>Choose<option value=1>One<option>Spring 2020</select>"


@pytest.mark.parametrize(
    ("markup", "targets", "is_a_filter"),
    [
        (
            "<select><option value=''>Go<option value=/2020/04/>April<option value=b.html>B</select>",
            "/2020/04/ /b.html",
            False,
        ),
        ("<SELECT onChange='location=this.value'><OPTION VALUE='?y=1'>A</OPTION></SELECT>", "/?y=1", False),
        ("<select onchange='location=base+this.value'><option value=a>A</select>", "", True),
        (
            "<select onchange=\"location='/i?n='+this.value\"><option>1<option>2</select>",
            "/i?n=1 /i?n=2",
            False,
        ),
        ("<select onchange='sort(this.value)'><option>name</select>", "", False),
        ("<select><optgroup><option value=/a>A</optgroup></select><option value=/b>", "/a", False),
        ("<select name=size><option value=1/2>Half<option value=text/html>HTML</select>", "", False),
        (
            f"<form action=/read>{ISSUES}<input type=submit name=go></form>",
            "/read?issue=1 /read?issue=Spring+2020",
            False,
        ),
        (
            f"<form><input type=hidden name=a value=b>{ISSUES}</form>",
            "/?a=b&issue=1 /?a=b&issue=Spring+2020",
            False,
        ),
        (f"<form method=POST>{ISSUES}</form>", "", False),
        (f"<form action=//other.test/>{ISSUES}</form>", "", False),
        (f"<form></form><!-- <form>{ISSUES}</form> -->", "", False),
        (f"<form><input name=q>{ISSUES}</form>", "", False),
        (f"<form>{ISSUES}<select name=state><option>open</select></form>", "", True),
        (f"<form>{ISSUES}<input type=checkbox name=closed></form>", "", True),
    ],
)
def test_what_a_list_leads_to(markup, targets, is_a_filter):
    page = document(markup)
    links = OutlinkFinder(signed_in=False, own_anchors=False, guesses=False).of_document(page)
    assert [link.url.removeprefix(HOME) for link in links if link.hint == "choice"] == targets.split()
    assert (traits.FILTER_FORM in traits.of(page).split()) is is_a_filter


def test_a_jump_menu_is_relinked():
    page = document("<select><option value=/a>April</select>")
    assert page.rewrite(lambda _: Target("a.html")) == b'<select><option value="a.html">April</select>'
    assert page.references[0].label.text == "April"
