"""Pages that only a sitemap names."""

import gzip

import pytest

from tests.support.loopback import Served
from tests.support.running import by_path, left_out

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*urls):
    return f"<urlset {NAMESPACE}>{''.join(f'<url><loc>{url}</loc></url>' for url in urls)}</urlset>"


def index(*urls):
    return urlset(*urls).replace("urlset", "sitemapindex").replace("url>", "sitemap>")


@pytest.fixture(autouse=True)
def pages(site):
    site.update({"/robots.txt": f"Sitemap : {site.url}map.xml", ...: "page"})


def test_a_listed_page_is_saved_as_one_click_from_the_start(site, save):
    site["/map.xml"] = urlset(site.url + "é?a=1&b=2")
    assert by_path(save(), "depth") == {"/": 0, "/%C3%A9?a=1&b=2": 1}


def test_indexes_stay_within_scope_and_limits(site, other, save):
    site["/map.xml"] = index(site.url + "map.xml", site.url + "a.xml.gz", other.url + "map.xml")
    pages = urlset(other.url, *(f"{site.url}{name}" for name in ("skip", "a", "b", "c")))
    site["/a.xml.gz"] = Served(gzip.compress(pages.encode()), type="application/gzip")
    assert (set(by_path(save(exclude="skip", max_pages=3), "url")), other.seen) == ({"/", "/a", "/b"}, [])


@pytest.mark.parametrize(
    ("arguments", "found"),
    [({"sitemap": 0}, []), ({"max_depth": 0}, []), ({"sitemap": "/own.xml"}, ["/own"])],
)
def test_the_user_chooses_the_sitemap(site, save, arguments, found):
    site.update({"/map.xml": urlset(site.url + "named"), "/own.xml": urlset(site.url + "own")})
    assert list(by_path(save(**arguments), "url")) == ["/", *found]


def test_a_page_in_place_of_a_sitemap_is_reported(site, save):
    site["/map.xml"] = "<html><p>Not found"
    result = save()
    assert (left_out(result), result.exit_code) == ({"/map.xml": "bad_sitemap"}, 0)


def test_a_password_in_a_sitemaps_address_is_not_stored(site, save, out):
    site["/map.xml"] = urlset(site.url + "listed")
    assert "/listed" in by_path(save(sitemap=site.url.replace("//", "//ada:Tr0ub4dor@") + "map.xml"), "depth")
    assert not [file for file in out.rglob("*") if file.is_file() and b"Tr0ub4dor" in file.read_bytes()]
