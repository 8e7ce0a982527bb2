"""Finding and replacing references. Independent parsers are the oracles of the property tests."""

import pkgutil
import random
import re
from importlib import import_module
from xml.etree import ElementTree

import pytest
import turbohtml

from sitecrawl import parsing
from sitecrawl.model import media
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Target

URL = "http://x.test/"


def document(text, media_type=media.HTML, **options):
    return Document(text.encode(), URL, media_type, f"{media_type}; charset=utf-8", **options)


def found(text, media_type=media.HTML):
    references = document(text, media_type).references
    return " ".join(f"{reference.kind}:{reference.url.removeprefix(URL)}" for reference in references)


def rewritten(text, media_type=media.HTML, address="new"):
    return document(text, media_type).rewrite(lambda reference: Target(address, local=True)).decode()


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<A HREF=a>x</A><area href='b'><a name=c>", "link:a link:b"),
        ('<a href="?a=1&amp;b=2&copy=3&#38;d">', "link:?a=1&b=2&copy=3&d"),
        ('<a title="x > y" href="a" href="b">', "link:a"),
        ("<!-- <a href=a> --><!--><a href=b><!-- --!><a href=c>", "link:b link:c"),
        ("<textarea><a href=a></textarea><title><a href=b></title><xmp><img src=c></xmp>", ""),
        ("<script>'<img src=a>'<!-- '<script>' '</script><img src=b>' --></script><img src=c>", "asset:c"),
        (
            "<svg><style/><title/><image href=a /><use xlink:href='b#i'/><use href='#j'/></svg>",
            "asset:a sprite:b",
        ),
        ("<svg><![CDATA[ > <a href=a> ]]><rect fill='url(b#g)' mask='url(#m)'/></svg>", "asset:b"),
        ("<noscript><img src=a></noscript><template><img src=b></template>", "asset:a asset:b"),
        ("<frameset><frame src=a><noframes><a href=b></noframes>", "frame:a link:b"),
        (
            "<iframe srcdoc=\"<img src=&quot;a&quot;><iframe srcdoc='<img src=b>'>\"></iframe>",
            "asset:a asset:b",
        ),
        (
            "<p><body background=a><td background=b><img lowsrc=c longdesc=d>",
            "asset:a asset:b asset:c link:d",
        ),
        ("<video src=a poster=b><source src=c><track src=d>", "asset:a asset:b asset:c asset:d"),
        (
            "<object data=a><param name=movie value=b><param name=x value=y><embed src=c>",
            "asset:a asset:b asset:c",
        ),
        ("<img srcset='a,b 1x,c, d (1,2) 2x ,e'>", "asset:a,b asset:c asset:d asset:e"),
        (
            "<link rel=preload as=style href=a imagesrcset='b 1x'><link rel='Shortcut Icon' href=c>",
            "style:a asset:b asset:c",
        ),
        (
            "<link rel=preconnect href=//y.test><link rel=next href=a><link rel=manifest href=b>",
            "link:a manifest:b",
        ),
        (
            "<img data-src=a data-srcset='b 2x'><div data-bg='url(c)' data-src=word data-original=d.png>",
            "asset:a asset:b asset:c asset:d.png",
        ),
        ("<meta http-equiv=Refresh content='5; URL=\"a\"x'><meta http-equiv=refresh content=9>", "link:a"),
        ("<meta http-equiv=refresh content='0,b '><meta property=og:image content=c>", "link:b asset:c"),
        ("<form action=a><button formaction=b formmethod=POST><q cite=c>", "address:a live:b link:c"),
        ("<style>@import 'a';</style><p style='background:url(&quot;b&quot;)'>", "style:a asset:b"),
        (
            "<script type=module>import './a'</script><script type=text/x-tmpl>import './b'</script>",
            "module:a",
        ),
        ('<script type=importmap>{"imports":{"a":"/a","l/":"/l/"}}</script>', "module:a folder:l/"),
        ("<img src=''><img src='{{ url }}'><a href='mailto:a@b'><img src='data:,'>", ""),
        ("<img src=a><base href=/one/><base href=/two/><a href='#top'>", "asset:one/a link:one/"),
        ("<img src=a><img src='never closed>", "asset:a"),
    ],
)
def test_html(markup, expected):
    assert found(markup) == expected


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("a{b:url(a);c:URL( 'b' );d:u\\72l(c\\)\\ d)}", "asset:a asset:b asset:c)%20d"),
        ('@import url(a) supports(b:url(no));@IMPORT/**/"b" layer(x);', "style:a style:b"),
        ("a{b:image-set('a' 1x type('image/png'),url(b) 2x)}", "asset:a asset:b"),
        ("@font-face{src:local('no'),url(a?#iefix) format('eot')}", "asset:a?"),
        ("/* url(no) */a{content:'url(no)';b:myurl(no);c:url(#id);d:url()}", ""),
        ("@namespace url(http://no.test/);a{b:url(bad url);c:url(a)}", "asset:a"),
        ("a{content:'open\n;b:url(a)}", "asset:a"),
    ],
)
def test_css(sheet, expected):
    assert found(sheet, media.CSS) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("import'./a';import b,{c as d}from\"./b\";export*as e from'./c'", "a b c"),
        ("import {\n a, // from './no'\n b } /* x */ from './a' with {type:'json'}", "a"),
        ("import('./a');import(`./b`);import('./no'+x);import(`./${no}`);x.import('./no')", "a b"),
        ("import 'lodash';export {a};export default './no';export const from = './no'", ""),
        ("// import './no'\n'import \"./no\"';`import './no' ${import('./a')} import './no'`", "a"),
        ("x=/['`]/;import('./a');y=a/2;import('./b');z=b/3;if(x)/'/.test(y);import('./c')", "a b c"),
        ("import '.\\/\\u0061'", "a"),
    ],
)
def test_modules(script, expected):
    assert found(script, media.SCRIPT).replace("module:", "") == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\r\n<A  Href = '/a'\tclass=x >&amp;", "\r\n<A  Href = 'new'\tclass=x >&amp;"),
        ("<img srcset='/a 1x ,/b'>", "<img srcset='new 1x ,new'>"),
        ("<base href=/x/ target=_top>", "<base target=_top>"),
        ('<link rel=stylesheet href=/a integrity="x" crossorigin>', '<link rel=stylesheet href="new">'),
        ("<meta http-equiv=content-security-policy content=x>", "<meta>"),
        ("<script type=module>import'/a';'/b'</script>", "<script type=module>import'./new';'/b'</script>"),
        (
            '<script type=importmap>{"integrity":{}}</script>',
            '<script type=importmap>{"live-integrity":{}}</script>',
        ),
    ],
)
def test_only_references_and_blockers_change(before, after):
    assert rewritten(before) == after


def test_what_stays_on_the_network_keeps_its_integrity():
    markup = '<link rel=stylesheet href="//cdn.test/a" integrity=x crossorigin>'
    assert document(markup).rewrite(lambda reference: Target(None)).decode() == markup


@pytest.mark.parametrize(
    "markup",
    [
        '<a href="/a">',
        "<a href='/a'>",
        "<a href=/a>",
        "<p style=\"x:url('/a')\">",
        "<style>a{x:url(/a)}</style>",
        "<iframe srcdoc='<p style=\"x:url(/a)\">'></iframe>",
        "<script>import('/a')</script>",
    ],
)
def test_an_awkward_address_survives_every_syntax(markup):
    again = document(rewritten(markup, address="/it's(1)?a&amp=b"))
    assert [reference.url for reference in again.references] == [URL + "it's(1)?a&amp=b"]


def test_svg_is_scanned_and_stays_well_formed():
    svg = """<?xml version="1.0"?><?xml-stylesheet href="a"?><!DOCTYPE svg [<!ENTITY e "x">]>
    <svg xmlns:l="http://www.w3.org/1999/xlink"><!-- <image href="no"/> --><image l:href="b?1&amp;2"/><style/>
    <style>a&gt;b{c:url(c)}<![CDATA[ d>e{f:url(d)} ]]></style><image href="&e;"/></svg>"""
    assert found(svg, media.SVG) == "style:a asset:b?1&2 asset:c asset:d"
    root = ElementTree.fromstring(rewritten(svg, media.SVG, "n?1&2"))
    assert (
        list(root[0].attrib.values()) == ["n?1&2"] and root[2].text == "a>b{c:url(n?1&2)} d>e{f:url(n?1&2)} "
    )


def test_a_web_app_manifest():
    text = '{"name": "/no", "start_url": "\\/a", "icons": [{"src": "b", "type": "image/png"}]}'
    assert found(text, media.MANIFEST) == "address:a asset:b"


def test_title_meta_text_and_labels():
    page = document(
        "<svg><title>icon</title></svg><title> Tea &amp;\n cake</title><meta name=Author content=Me>"
        "<h1>One</h1><p>t<b>w</b>o<script>x</script><p hidden>no</p>"
        "<a href=a rel='me  nofollow'>A\n<i>b</i></a><a href=b><img alt=Logo></a><a href=c title=C></a>"
    )
    assert (page.title, page.meta, page.text) == ("Tea & cake", {"author": "Me"}, "One\ntwo\nA b")
    assert [tuple(r.label) for r in page.references] == [("A b", "me nofollow"), ("Logo", ""), ("C", "")]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p hidden>no<p>yes", "yes"),
        ("<p hidden><span id=a>no</span><p>yes", "yes"),
        ("<span hidden><span>no</span>no</span>y<em>e</em>s", "yes"),
        ("<textarea><span>a</span></textarea>", "<span>a</span>"),
        ("a <<code>b</code> &<em>lt;</em>", "a <b &lt;"),
        ("<ul><li hidden><b>no</ul>yes", "yes"),
        ("<div hidden><div>no</div>no</div>yes<img hidden>!", "yes!"),
        ("<table><tr><td>a<td>b<tr><td>c</table>", "a b\nc"),
        ("a\nb<br>c<pre>d\n  e</pre></i>", "a b\nc\nd\ne"),
        ("<template><p>no</template><noscript>no</noscript>&lt;yes&gt;", "<yes>"),
    ],
)
def test_visible_text(markup, text):
    assert document(markup).text == text


def test_html_links_are_those_of_a_full_parser():
    pieces = [
        *(
            "<a href=N>",
            '<a href="N">',
            '<a class="c" href=\'N\' id="i">',
            '<a href="#N">',
            "<IMG SRC=N>",
            "</a>",
        ),
        *(
            "<!--",
            "-->",
            "<script>",
            "</script>",
            "<style>",
            "</style >",
            "<title>",
            "</title>",
            "<textarea>",
        ),
        *(
            "</textarea>",
            '<p title="',
            '">',
            '<span class="x">',
            "</span>",
            "<",
            ">",
            "'",
            '"',
            "\r\n",
            "</",
            "<?",
        ),
        *("<br/>", "<b ", "=", " ", "&amp;", "<!doctype html>", '<p data-x="<a href=N>">', "/"),
        *('<span class="<a href=N>">', '<a title="<img src=N>" href="N" >', '<i style="<!--">'),
    ]
    chance, total = random.Random(2), 0
    for _ in range(4000):
        markup = "".join(p.replace("N", f"u{n}") for n, p in enumerate(chance.choices(pieces, k=12)))
        tree = turbohtml.parse(markup)
        theirs = {e.attr("href") for e in tree.select("a[href]")} | {
            e.attr("src") for e in tree.select("img[src]")
        }
        page = document(markup, own_anchors=True)
        assert {reference.written for reference in page.references} == theirs, markup
        assert page.rewrite(lambda reference: Target(None)) == markup.encode()
        total += len(theirs)
    assert total > 2000


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("gbk", "gbk", "网络爬虫"),
        ("Shift_JIS", "cp932", "表示ソフト①"),
        ("euc-jp", "euc_jp", "外部リンク"),
        ("iso-2022-jp", "iso2022_jp", "外部リンク"),
        ("big5", "big5", "許功蓋"),
        ("windows-1251", "cp1251", "Привет"),
        ("iso-8859-1", "cp1252", "café – €"),
        ("utf-16", "utf-16", "網頁"),
        ("utf-16be", "utf-16-be", "網頁"),
        ("utf-8", "utf-8", "naïve"),
    ],
)
@pytest.mark.parametrize("wrong", ["", "<meta charset=koi8-r>"])
def test_a_page_reads_the_same_without_its_header(label, codec, words, wrong):
    body = f"<!doctype html><head>{wrong}<title>{words}</title><a href='/a'>{words}</a>".encode(codec)
    page = Document(body, URL, media.HTML, f"text/html; charset={label}")
    stored = turbohtml.parse(page.rewrite(lambda reference: Target("new")))
    assert (page.title, stored.select_one("a").text, stored.select_one("a").attr("href")) == (
        words,
        words,
        "new",
    )


def test_bytes_that_are_not_valid_stay_as_served():
    body = b"<meta charset=utf-8>caf\xe9 \xf0\x9f <a href='/a'>\xff"
    assert Document(body, URL, media.HTML).rewrite(lambda r: Target("new")) == body.replace(b"/a", b"new")


def test_stylesheets_and_svg_declare_the_charset_of_their_header():
    sheet = Document('@charset "utf-8";a{content:"中"}'.encode("gbk"), URL, media.CSS, "text/css;charset=gbk")
    assert sheet.rewrite(Target) == '@charset "GBK";a{content:"中"}'.encode("gbk")
    image = Document("<svg>é</svg>".encode("latin-1"), URL, media.SVG, "image/svg+xml;charset=latin1")
    assert ElementTree.fromstring(image.rewrite(Target)).text == "é"


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(parsing.__path__)])
def test_possessive_groups_are_atomic_as_early_python_3_11_needs(name, capsys):
    for value in vars(import_module(f"sitecrawl.parsing.{name}")).values():
        if isinstance(value, re.Pattern):
            re.compile(value.pattern, value.flags | re.DEBUG)
    # In the printed tree, a repeat may hold an atomic group, or one character and nothing after it.
    allowed = r"\1  (?:ATOMIC_GROUP|IN|LITERAL|NOT_LITERAL|ANY)\b.*\n(?:\1   .*\n)*(?!\1  )"
    assert not re.search(rf"(?m)^( *)POSSESSIVE_REPEAT.*\n(?!{allowed})", capsys.readouterr().out)
