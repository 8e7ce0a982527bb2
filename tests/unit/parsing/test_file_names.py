"""What scripts, data and playlists seem to name."""

import pytest

from sitecrawl.parsing import file_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a='/data/i.json',b=\"w.js?v=2\",c=`x/y.css`", ["/data/i.json", "w.js?v=2", "x/y.css"]),
        (
            r'{"u":"https:\/\/s.test\/a.png"} "\u002Fb.webp" "[\"c/d.js\"]"',
            ["https://s.test/a.png", "/b.webp", "c/d.js"],
        ),
        ("`${base}search/index.json`; 'url(bg.png)'", ["search/index.json", "bg.png"]),
        ("['/a.html#top', 'b.htm', 'guide/a.md']", ["/a.html", "b.htm", "guide/a.md"]),
        ("$('nav').load('menu.html')", ["menu.html"]),
        ("example = '/some/page.html'", []),
        ("'a.jpg 1x, b.jpg 2x' '../c.svg#icon'", ["a.jpg", "b.jpg", "../c.svg"]),
        ("r.json(); x+'.min.js'; `item-${n}.json`; 'Node.js'; 'see a.png'; '@site/a.js'", []),
        ("'webpack://x/a.js' 'data:a.png' './node_modules/x/i.js'", []),
    ],
)
def test_names(text, names):
    assert list(file_names.find(text)) == names
