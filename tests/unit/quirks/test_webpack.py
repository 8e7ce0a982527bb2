"""The files that webpack's runtime loads."""

import pytest

from sitecrawl.quirks import webpack

SITE = "http://site.test"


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
