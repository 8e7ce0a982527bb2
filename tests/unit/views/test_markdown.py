"""What Markdown keeps of a page, and the order of a site's pages."""

import random

import pytest
import turbohtml

from sitecrawl.views.exports import markdown_tidying
from sitecrawl.views.exports.markdown import in_reading_order
from sitecrawl.views.exports.markdown_menus import SharedLines
from sitecrawl.views.exports.markdown_pages import _lines_of


def own_texts(bodies):
    shared = SharedLines()
    pages = []
    for markup in bodies:
        body = turbohtml.parse(markup).select_one("body")
        markdown_tidying.tidy(body)
        pages.append(list(_lines_of(body)))
        shared.count(pages[-1])
    return [shared.divide(lines)[0] for lines in pages]


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ('<h2>Tea <a href="#tea">¶</a></h2>', "## Tea"),
        ('<pre><code class="language-c">a;\n\n\nb;</code></pre>', "```c\na;\n\n\nb;\n```"),
        ('<pre><span class="linenos">1</span>go()</pre>', "```\ngo()\n```"),
        ('<img src="data:," data-src="t.png" alt="Tea">', "![Tea](t.png)"),
        ('<iframe src="map.html" title="Map"></iframe>', "[Map](map.html)"),
        ("<table><tr><td><h2>Tea</h2><td><p>Green</table>", "## Tea\n\nGreen"),
        ("<table><tr><td>Top<tr><td><p>One<p>Two</table>", "Top\n\nOne\n\nTwo"),
        ("<table><tr><th>Use<tr><td><pre>a\nb</pre></table>", "**Use:**\n\n```\na\nb\n```"),
        ("10<sup>6</sup>&nbsp;m", "10^6^\xa0m"),
        ("<math><mfrac><mi>a</mi><mrow><mi>b</mi><mo>+</mo><mn>1</mn></mrow></mfrac></math>", "a/(b+1)"),
        ("<map><area href=hall.html alt=Hall></map>", "[Hall](hall.html)"),
        ("<script>a()</script><style>b{}</style><p>Tea", "Tea"),
    ],
)
def test_the_markdown_of_a_page(markup, markdown):
    assert own_texts([markup]) == [markdown]


def test_a_label_that_all_pages_have_stays_with_what_it_heads():
    pages = [
        f"<h1>f{n}</h1><h2>Parameters</h2><p>p{n}</p><p>Made with our generator of pages." for n in range(5)
    ]
    assert own_texts(pages)[3] == "# f3\n\n## Parameters\n\np3"


@pytest.mark.parametrize("seed", range(20))
def test_text_that_only_one_page_has_is_kept_wherever_it_stands(seed):
    chance = random.Random(seed)
    tags = ["nav", "footer", "aside", "main", "div", "header", "article"]
    pages = []
    for number in range(6):
        parts = [
            f"<{tag}><p>only{number}x{index}y</p></{tag}>"
            for index, tag in enumerate(chance.choices(tags, k=4))
        ]
        parts.insert(chance.randrange(5), "<nav><a href=/>Home</a></nav>")
        pages.append("".join(parts))

    for number, text in enumerate(own_texts(pages)):
        assert all(f"only{number}x{index}y" in text for index in range(4))
        assert "Home" not in text


@pytest.mark.parametrize("seed", range(50))
def test_the_order_has_each_page_once_whatever_the_links(seed):
    chance = random.Random(seed)
    pages = [f"http://s.test/{path}" for path in ("", "a/", "a/b/", "a/b/c", "a/index.html", "d", "d/e", "f")]
    links = {url: chance.sample(pages, chance.randrange(5)) for url in pages}
    ordered = in_reading_order(pages[0], links[pages[0]][:2], links)
    assert sorted(ordered) == sorted(pages)
    assert ordered[0] == pages[0]
