"""Reading the arguments that users give."""

import re

import pytest

from sitecrawl import arguments
from sitecrawl.model.errors import UsageError


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("start", "file:///notes.html", "only http and https"),
        ("start", "./notes.html", "not a web address"),
        ("start", "https://me:hunter/2@x.test/", "in a password"),
        ("max_pages", "0", "1 or more"),
        ("max_depth", "-1", "0 or more"),
        ("timeout", "0", "more than 0"),
        ("delay", "nan", "seconds"),
        ("max_size", "big", "500M"),
        ("scope", "domain", "host, path, page, subdomains"),
        ("include", "[", "regular expression"),
        ("text", "maybe", "1 or 0"),
        ("hosts", "*.x.test", "scope=subdomains"),
        ("maxpages", "1", "max_pages"),
        ("url", "x.test", "start"),
        ("check", "1", "of extlinks"),
        ("user_agent", "x", "-s USER_AGENT"),
    ],
)
def test_bad_arguments_are_named(name, value, said):
    with pytest.raises(UsageError) as caught:
        arguments.parse(arguments.SAVE, {name: value})
    assert name in str(caught.value) and said in str(caught.value) and "hunter" not in str(caught.value)


def test_good_arguments():
    given = {"max_size": "1.5 GB", "text": "YES", "rewrite": False, "hosts": "A.test, https://b.test:81/x"}
    parsed = arguments.parse(arguments.SAVE, given | {"drop_params": "", "max_pages": "", "_job": "7"})
    assert (parsed.max_size, parsed.text, parsed.rewrite) == (3 * 2**29, True, False)
    assert (parsed.hosts, parsed.drop_params, parsed.max_pages) == (("a.test", "b.test:81"), (), None)


def test_each_pattern_of_a_list_keeps_its_meaning():
    given = ["(?i)/draft", "(x){2,3}", r"/(\d)\1", re.compile("pdf # files", re.I | re.X), "/Up"]
    exclude = arguments.parse(arguments.LINKS, {"exclude": given}).exclude
    paths = ["/DRAFT", "/xx", "/11", "/PDF", "/Up", "/up", "/x", "/12"]
    assert list(filter(exclude.search, paths)) == paths[:5]


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("*.pdf", r"'\.pdf$', or for a kind of file `only=pdf`"),
        ("/shop/*/edit", "'/shop/.*/edit'"),
        ("https://example.test/p.php?id=3", r"'https://example\.test/p\.php\?id=3\b'"),
        ("https://example.test/Tea_(meal)", r"Tea_\(meal\)'"),
    ],
)
def test_a_wildcard_or_an_address_for_a_regular_expression_gets_what_to_write(typed, advice):
    with pytest.raises(UsageError, match=re.escape(advice)):
        arguments.parse(arguments.SAVE, {"exclude": typed})


@pytest.mark.parametrize(
    "typed", ["/shop/*", "https://example.test/a/", "https?://a/(b|c)", "colou?r", r"\?id="]
)
def test_a_regular_expression_that_works_is_taken(typed):
    assert arguments.parse(arguments.SAVE, {"include": typed}).include.pattern == typed


@pytest.mark.parametrize("typed", ["dry_run", "estimate", "run", "prun", "kept", "forse", "xyzzy"])
def test_a_mistyped_name_is_never_led_to_one_that_deletes(typed):
    with pytest.raises(UsageError) as raised:
        arguments.parse(arguments.SAVE, {typed: "1"})
    assert not re.search("`(prune|keep|force)=", str(raised.value))
    assert ("max_pages=200" in str(raised.value)) == (typed in ("dry_run", "estimate"))
