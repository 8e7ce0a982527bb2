"""What an answer to /robots.txt allows."""

import pytest
from protego import Protego

from sitecrawl.crawling import robots
from sitecrawl.model.messages import Body, HttpResponse


def allowed(status, body):
    """Return which of the pages a, b and c may be requested."""
    response = HttpResponse(status, [], Body(body))
    rules = robots.for_protego(robots.rules_in(response), "sitecrawl")
    parser = Protego.parse(rules.decode())
    return "".join(name for name in "abc" if parser.can_fetch(f"http://site.test/{name}", "sitecrawl"))


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        pytest.param("User-agent: site\nDisallow: /\n", "abc", id="prefix"),
        pytest.param(
            "User-agent: *\nDisallow: /\n\nUser-agent: SiteCrawl/2.0\nDisallow: /a\n", "bc", id="version"
        ),
        pytest.param(
            "User-agent: sitecrawl\nDisallow: /a\nUser-agent: x\nDisallow: /b\n"
            "User-agent: sitecrawl\nDisallow: /c",
            "b",
            id="merged groups",
        ),
        pytest.param(
            "\ufeffuser-agent : * # all\rdisallow: /*b$\rDisallow: /c\rAllow: /c\r", "ac", id="as typed"
        ),
        pytest.param(
            "User-agent: *\nDisallow: /a\n" + "# padding\n" * 60_000 + "Disallow: /b\n", "bc", id="over-long"
        ),
    ],
)
def test_rules(text, pages):
    assert allowed(200, text.encode()) == pages


def test_rules_in_utf_16():
    assert allowed(200, "User-agent: *\r\nDisallow: /a".encode("utf-16")) == "bc"


def test_the_body_of_a_refusal_holds_no_rules():
    assert allowed(403, b"User-agent: *\nDisallow: /\n") == "abc"
