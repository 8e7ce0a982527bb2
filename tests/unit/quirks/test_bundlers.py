"""The files that each bundler's output asks for."""

import gzip
import json

import pytest

from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing.document import Document

SITE = "http://site.test"


def guessed(path, body, media_type):
    finder, body = (
        OutlinkFinder(False, False, guesses=True),
        body if isinstance(body, bytes) else body.encode(),
    )
    if media_type in media.DOCUMENTS:
        links = finder.of_document(Document(body, SITE + path, media_type))
    else:
        links = finder.of_data(SITE + path, media_type, lambda: body)
    return [link.url.removeprefix(SITE) for link in links if link.kind is Kind.GUESS]


INDEX = b"pagefind_dcd\x85\x611\x81\x82\x64en_1\x18\x20\x81\x83\x61a\x61z\x64en_2\x80\x80"


@pytest.mark.parametrize(
    ("path", "body", "media_type", "files"),
    [
        (
            "/a",
            r'<script>__VP_HASH_MAP__=JSON.parse("{\"a_b.md\":\"H1\"}")</script>',
            media.HTML,
            ["/assets/a_b.md.H1.js", "/assets/a_b.md.H1.lean.js"],
        ),
        ("/a/", "<script>self.__next_f.push()</script>", media.HTML, ["/a/index.txt"]),
        (
            "/a",
            ('<script id="__NEXT_DATA__">{"buildId":"B","gsp":true}</script>'),
            media.HTML,
            ["/_next/data/B/a.json"],
        ),
        (
            "/a/",
            '<p id="___gatsby"><script></script>',
            media.HTML,
            ["/page-data/a/page-data.json", "/page-data/app-data.json"],
        ),
        (
            "/d/a/",
            '<script id="__config">{"base": ".."}</script>',
            media.HTML,
            ["/d/search/search_index.json"],
        ),
        (
            "/search/i.json",
            '{"config":{"lang":["de"]}}',
            media.JSON,
            ["/search/lunr.stemmer.support.js", "/search/lunr.de.js"],
        ),
        (
            "/p/e.json",
            json.dumps({"hash": "en_9", "wasm": "en", "page_count": 1}),
            media.JSON,
            ["/p/pagefind.en_9.pf_meta", "/p/wasm.en.pagefind"],
        ),
        (
            "/p/m.pf_meta",
            gzip.compress(INDEX),
            media.BINARY,
            ["/p/index/en_2.pf_index", "/p/fragment/en_1.pf_fragment"],
        ),
        ("/p/m.pf_meta", gzip.compress(INDEX[:-9]), media.BINARY, []),
        (
            "/",
            """<p class="x" data-zoom="big.jpg"><i data-o='{"src":"/a.mp4"}'><b data-id="7">""",
            media.HTML,
            ["/big.jpg", "/a.mp4"],
        ),
        ("/", '<meta name="config" content="{&quot;db&quot;:&quot;/s.xml&quot;}">', media.HTML, ["/s.xml"]),
        (
            "/search/searchdata.js",
            'var indexSectionsWithContent =\n{\n  0: "ab"\n};\nvar indexSectionNames =\n{\n  0: "all"\n};',
            media.SCRIPT,
            ["/search/all_0.js", "/search/all_0.html", "/search/all_1.js", "/search/all_1.html"],
        ),
        (
            "/navtreedata.js",
            '    [ "Files", null, "files_dup" ]\nvar NAVTREEINDEX =\n[\n"a"\n];',
            media.SCRIPT,
            ["/files_dup.js", "/navtreeindex0.js"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0] == "/" else "",
)
def test_what_each_tool_asks_for(path, body, media_type, files):
    assert guessed(path, body, media_type) == files
