"""The keys of a WACZ file's index."""

import pytest

from sitecrawl.views.exports.wacz_records import search_key


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.example.org/", "org,example)/"),
        ("http://example.org:8080/Docs/?b=2&a=1", "org,example:8080)/docs?a=1&b=2"),
        ("http://127.0.0.1/a%3Ab%20%C3%BC?", "1,0,0,127)/a:b%20%c3%bc"),
        ("http://example.org/a?PHPSESSID=" + "0" * 32, "org,example)/a"),
    ],
)
def test_index_keys_are_those_that_pywb_looks_for(url, key):
    assert search_key(url) == key
