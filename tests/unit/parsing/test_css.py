"""The CSS scanner, with a full tokenizer as its oracle."""

import random

import tinycss2

from sitecrawl.parsing import css


def css_urls(tokens):
    for token in tokens:
        if token.type == "url":
            yield token.value
        elif token.type == "function" and token.lower_name == "url":
            yield from (inner.value for inner in token.arguments if inner.type == "string")
        yield from css_urls(getattr(token, "arguments", None) or getattr(token, "content", None) or ())


def test_css_urls_are_those_of_a_full_tokenizer():
    pieces = [
        "url(N)",
        "url( 'N' )",
        'URL("N")',
        "url(N\\29 )",
        "/*",
        "*/",
        "'",
        '"',
        "\n",
        "\\",
        " ",
        "a",
        "#",
        "f(",
        ")",
    ]
    chance, total = random.Random(3), 0
    for _ in range(4000):
        sheet = "".join(p.replace("N", f"u{n}") for n, p in enumerate(chance.choices(pieces, k=8))) + "\n\n"
        theirs = list(css_urls(tinycss2.parse_component_value_list(sheet)))
        assert [reference.written for reference in css.scan(sheet)] == theirs, sheet
        total += len(theirs)
    assert total > 2000
