"""Finding the links in a site's sources."""

import pytest

from sitecrawl.linkcheck import source_links


@pytest.mark.parametrize(
    ("name", "text", "links"),
    [
        ("a.md", '[a](x.md "T") ![b](<y z.png>) [c](w_(1).md#f)', ["x.md", "y z.png", "w_(1).md#f"]),
        (
            "a.md",
            "[r]: http://o.test/r\n<http://o.test/s>, http://o.test/t.",
            [f"http://o.test/{n}" for n in "rst"],
        ),
        ("a.md", "`[a](x)`\n```\n[b](y)\n```\n<!-- [c](z) -->[http://o.test/](k)", ["k"]),
        (
            "a.rst",
            "`a <x.html>`_\n\n.. _b: http://o.test/b\n.. image:: p.png",
            ["x.html", "http://o.test/b", "p.png"],
        ),
        (
            "a.rst",
            "Run::\n\n  get http://o.test/a\n\n``http://o.test/b`` http://o.test/c",
            ["http://o.test/c"],
        ),
        ("a.njk", "<a href='/x?a&amp;b'>http://o.test/</a><img src=y.png>", ["/x?a&b", "y.png"]),
        ("mkdocs.yml", "# was https://o.test/q\nurl: https://o.test/r#s # x\r\n", ["https://o.test/r#s"]),
        ("a.html", '<pre>&lt;a href="x"&gt;<a href="y">z</a></pre>', ["y"]),
        ("a.html", '<code>href="x"</code><pre>a { b: url(w) }</pre><code><img alt="" src="y"></code>', ["y"]),
        ("a.md", "{% highlight html %}\n<a href=x>\n{% endhighlight %}\n[a](y)", ["y"]),
        ("a.html", "{# <a href=x> #}{% comment %}<a href=y>{% endcomment %}<a href=z>", ["z"]),
        ("a.md", "A:\n\n    [a](x)\n\n- b\n\n    [b](y)\n\n        [c](z)\n\n> q\n>\n>     [d](w)", ["y"]),
        ("a.md", "!!! note\n\n    [a](x)\n\n``[b](y) ` z`` <pre>http://o.test/</pre>", ["x"]),
        ("a.md", "```{note}\n[a](x)\n```\n[b](y)\n```{code} sh\n[c](z)\n```\n```{image} w\n```", [*"xyw"]),
        ("a.md", "# Title\n    [a](x)\n\n1. Item\n\n       [b](y)\n\n[c](z)", ["z"]),
        ("a.md", "````md\n```\n[a](x)\n```\n[b](y)\n````\n[c](z)", ["z"]),
        ("a.md", "<pre>\n[a](x)\n\nhttp://o.test/\n</pre>\n\n[c](z)", ["z"]),
        ("a.md", "---\n# was http://o.test/a\nurl: http://o.test/b\n---\n", ["http://o.test/b"]),
        ("a.mdx", "{/* [a](x) */}\n<Tab>\n    [b](y)\n</Tab>", ["y"]),
        ("a.rst", ".. was `a <v>`_\n\n..\n   `a <w>`_\n\n>>> get('http://o.test/')\n\n`a <x>`_", ["x"]),
        ("a.rst", "- item::\n\n     `a <w>`_\n\n  `a <x>`_\n\n.. note::\n\n   `a <y>`_", ["x", "y"]),
    ],
)
def test_the_links_of_a_source(name, text, links):
    assert [link.address for link in source_links.scan(name, text.encode())] == links


def test_a_mend_in_a_script_is_not_escaped_as_markup():
    links = source_links.scan("a.html", b'<a href="/a"><script>if (a<b) location.href = "/b"</script>')
    assert [link.is_markup for link in links] == [True, False]
    assert next(source_links.scan("a.njk", b'<a {% if n > 1 %}id=n{% endif %} href="/a">')).is_markup
    links = source_links.scan(
        "a.php", b'<a <?= $b->c ?> title="1>0"\nhref="/a"><script>if (a<b) x(); const href="/b"'
    )
    assert [link.is_markup for link in links] == [True, False]
