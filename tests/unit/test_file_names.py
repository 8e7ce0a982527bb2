"""What scripts, data and playlists seem to name."""

import gzip
import json

import pytest

from sitecrawl.crawling.outlinks import OutlinkFinder
from sitecrawl.model import media
from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import file_names, scripts
from sitecrawl.parsing.document import Document
from sitecrawl.quirks import webpack

SITE = "http://site.test"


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


@pytest.mark.parametrize(
    ("runtime", "chunks"),
    [
        (
            ('i.u=e=>"js/"+({4:"about"}[e]||e)+"."+{4:"9d",7e3:"32"}[e]+".js",i.p="/app/"'),
            ["/app/js/about.9d.js", "/app/js/7000.32.js"],
        ),
        ('r.miniCssF=function(e){return"css/"+e+"."+{1:"aa"}[e]+".css"};r.p="/"', ["/css/1.aa.css"]),
        (
            ('function(e){return u.p+"static/js/"+({}[e]||e)+"."+{2:"bb"}[e]+".chunk.js"}'),
            [SITE + "/x/static/js/2.bb.chunk.js"],
        ),
        (
            'r.u=e=>5===e?"static/five.js":"static/"+(9===e?"nine":e)+"."+({9:"c",8:"d"})[e]+".js"',
            [f"{SITE}/x/static/{name}.js" for name in ("five", "nine.c", "8.d")],
        ),
        ('n.u=e=>e+".bundle."+n.h()+".js",n.h=()=>"f00"', [SITE + "/x/static/js/{id}.bundle.f00.js"]),
        ('t.u=e=>e+1;t.k=e=>"no"', []),
    ],
)
def test_webpack_runtimes(runtime, chunks):
    assert list(webpack.chunks(runtime, SITE + "/x/static/js/runtime.js")) == chunks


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
