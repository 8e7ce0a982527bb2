"""Scripts that forward to another page."""

import pytest

from sitecrawl.model import media
from sitecrawl.parsing import scripts
from sitecrawl.parsing.document import Document

SITE = "http://site.test"


@pytest.mark.parametrize(
    ("script", "targets"),
    [
        ("window.location.replace('/en/');", ["/en/"]),
        ('location.href = "/en/" + location.search + window.location.hash', ["/en/"]),
        ("var to = 'new.html'; setTimeout(() => { top.location = to }, 50)", ["new.html"]),
        ("location = lang == 'de' ? '/de/' : '/en/'", ["/de/", "/en/"]),
        ("location.href = '/user/' + name", []),
        ("button.onclick = () => location.assign('/delete')", []),
        ("function leave() { location = '/out' }", []),
        ("(function leave() { location = '/out' })()", ["/out"]),
        ("window.onload = function leave() { location = '/out' }", ["/out"]),
        ("location = '/exchange/'", ["/exchange/"]),
        ("menu.onchange = function go() { location = '/exchange/' }", []),
        ("if (location.href == '/x') {} // location = '/old'", []),
    ],
)
def test_scripts_that_forward(script, targets):
    assert [reference.written for reference in scripts.forwards(script)] == targets


def test_a_page_with_more_to_offer_does_not_forward():
    script = b"<script>location = '/mobile'</script>"
    assert [len(Document(script + text, SITE, media.HTML).references) for text in (b"", b"word " * 99)] == [
        1,
        0,
    ]
