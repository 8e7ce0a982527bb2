import pytest

from sitecrawl.evidence import preferences
from tests.support.documents import HOME, document

FRONT = "<html lang=en><link rel=stylesheet href=/wide.css><p>Welcome</p><a href=/a>News</a>"


@pytest.mark.parametrize(
    ("cookie", "target", "is_a_choice"),
    [
        ("c=de", "/choose/de", True),
        ("skin=dark", "/?skin=dark", True),
        ("lang=fr", "/switch", True),
        ("view=mobile", "/switch", True),
        ("mobile=1", "/?m=1", True),
        ("isMobile=true", "/m", True),
        ("mf_useformat=true", "/wiki/Tea", True),
        ("strong_language=ok", "/enter?ok", False),
        ("adult=yes", "/enter?adult=yes", False),
        ("seen=mobility", "/mobility", False),
    ],
)
def test_a_cookie_that_names_its_choice(cookie, target, is_a_choice):
    assert preferences.is_chosen_by(*cookie.split("="), HOME + target) is is_a_choice


@pytest.mark.parametrize(
    ("with_it", "changes"),
    [
        (FRONT, False),
        (FRONT.replace("=en", "=de"), True),
        (FRONT.replace("wide", "narrow"), True),
        (FRONT + "<meta name=viewport content='width=device-width'>", True),
        (FRONT.replace("<p>Welcome</p>", ""), False),
        (FRONT.replace("wide", "inside") + "<a href=/b>on</a><a href=/c>on</a>", False),
    ],
)
def test_a_cookie_that_changes_the_front_page(with_it, changes):
    assert preferences.changes_the_look(document(FRONT), document(with_it)) is changes
