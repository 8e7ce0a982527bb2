"""Advice, spelt as the user would type it."""

import pytest

from sitecrawl.hints import format_hints


@pytest.mark.parametrize(
    ("front", "words"),
    [
        ("scrapy", "-a max_pages=N or -a render=1"),
        ("sitecrawl", "--max-pages N or --render"),
        ("python", "max_pages='N' or render='1'"),
    ],
)
def test_advice_is_spelt_as_the_user_would_type_it(front, words):
    assert format_hints("`max_pages=N` or `render=1`", front, "savesite") == words


@pytest.mark.parametrize("command", ["save", "links", "check"])
def test_the_command_to_run_is_the_one_that_was_typed(command):
    assert format_hints("`run=http://a.test/`", "sitecrawl", command) == f"sitecrawl {command} http://a.test/"
