"""Reading a sitemap."""

import gzip

import pytest

from sitecrawl.crawling import sitemaps
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body
from tests.support.documents import HOME

PAGE = HOME + "/é?a=1&b=2"


def urlset(url):
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>{url}</loc></url></urlset>'


def listed(body):
    links = sitemaps.read(HOME + "/map.xml", Body(body))
    return [(link.url, link.kind) for link in links]


FORMS = {
    "bare ampersand": urlset(PAGE).encode(),
    "escaped": urlset(PAGE.replace("&", "&amp;")).encode(),
    "HTML entity": urlset(PAGE.replace("&", "&amp;").replace("é", "&eacute;")).encode(),
    "CDATA": urlset(f"\n <![CDATA[{PAGE}]]>\n").encode(),
    "late declaration": ('\ufeff\n<?xml version="1.0"?>' + urlset(PAGE)).encode(),
    "UTF-16": ('<?xml version="1.0" encoding="UTF-16"?>' + urlset(PAGE)).encode("utf-16"),
    "gzip": gzip.compress(urlset(PAGE).encode()),
    "plain text": f"{PAGE}\r\n\r\n".encode(),
}


@pytest.mark.parametrize("body", FORMS.values(), ids=FORMS)
def test_a_sitemap_as_people_write_it(body):
    assert listed(body) == [(HOME + "/%C3%A9?a=1&b=2", Kind.LINK)]


@pytest.mark.parametrize(
    "feed",
    [
        "<rss><channel><link>/not</link><item><link> {} </link></item></channel></rss>",
        (
            '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link rel="edit" '
            'href="/not"/><link href="{}"/></entry></feed>'
        ),
    ],
    ids=["RSS", "Atom"],
)
def test_a_feed_lists_its_entries(feed):
    body = feed.format(HOME + "/post").encode()
    assert listed(body) == [(HOME + "/post", Kind.LINK)]
