"""Search reads files too, sees one state of a copy, and keeps a small index."""

from urllib.request import urlopen

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.archive import search, texts
from tests.support.loopback import GIF, Served, a
from tests.support.papers import pdf
from tests.support.running import SITECRAWL, path_of, run, serving
from tests.support.sprawl import prose


def found(out, words, **options):
    return sorted(path_of(hit.url) for hit in sitecrawl.search(words, out, **options))


@pytest.fixture
def papers(site, save):
    files = {
        "/minutes.pdf": Served(pdf("The bandstand needs mending"), type="application/pdf"),
        "/scan.pdf": Served(pdf(""), type="application/pdf"),
        "/torn.pdf": Served(b"%PDF-1.4 bandstand", type="application/pdf"),
        "/notes.txt": Served("Café by the bandstand".encode("latin-1"), type="text/plain; charset=latin-1"),
        "/get?id=1": Served(
            b"PK", type="x/y", headers={"Content-Disposition": "a; filename=TownPlan1902.docx"}
        ),
        "/bandstand-1902.gif": GIF,
        "/bandstand.css": "bandstand{}",
        "/leaving": "<p>The bandstand is leaving",
    }
    site.update({"/": "".join(f'<a href="{path}">file</a>' for path in files), **files})
    save()


def test_files_are_found_by_their_text_and_names_and_the_unread_are_named(site, save, out, papers):
    site["/leaving"] = None
    save()
    hits = ["/bandstand-1902.gif", "/minutes.pdf", "/notes.txt"]
    assert found(out, "bandstand") == hits and found(out, "cafe") == ["/notes.txt"]
    assert found(out, "town plan") == ["/get?id=1"] and found(out, "scan.pdf") == ["/scan.pdf"]

    said = run([*SITECRAWL, "search", "mending", out])
    assert "The bandstand needs mending" in said.stdout and "3 files could not be read" in said.stderr
    assert "scan.pdf (it has no text" in said.stderr and "torn.pdf (it is damaged)" in said.stderr
    with serving(out) as address, urlopen(address + "_sitecrawl/search?q=bandstand") as served:
        page = served.read().decode()
    assert all(hit in page for hit in hits) and "/leaving" not in page and "torn.pdf" in page


def test_a_pdf_that_takes_too_long_is_named(out, papers, monkeypatch):
    monkeypatch.setattr(texts, "PDF_SECONDS", 0)
    with pytest.warns(UserWarning, match=r"minutes.pdf \(reading it took over"):
        assert "/notes.txt" in found(out, "bandstand")


def test_a_refresh_and_another_search_meanwhile_change_no_hit(site, save, out):
    site["/"] = a(*(f"/{n}" for n in range(30)))
    site[...] = lambda seen: f"{prose(seen.target)} heron"
    save()
    with search.in_folder(out, "heron", None) as opened:
        hits = opened.hits("heron")
        next(hits)
        site[...] = lambda seen: f"{prose(seen.target)} otter"
        save(keep=1)
        assert found(out, "heron", at="all") == []
        assert len(list(hits)) == 29


def test_the_index_grows_with_the_text_and_not_with_the_runs(site, save, out):
    site["/"] = a(*(f"/{n}" for n in range(10)))
    sizes = []
    lines = "".join(prose(line) for line in range(60))
    for day in range(6):
        site[...] = lambda seen, day=day: f"<p>{seen.target} day{day}</p>{prose(seen.target, 2000)}{lines}"
        save()
        assert len(found(out, f"day{day}")) == 10 and len(found(out, "day0", at="all")) == 10
        sizes.append(sites(out)[0].search_index.stat().st_size)
    assert found(out, "day0 day1", at="all") == [] and sizes[-1] < 1.1 * sizes[0]


def test_a_name_is_found_in_a_feed_and_in_a_pictures_text(site, save, out):
    items = "<item>&lt;p&gt;Ada Smith&lt;/p&gt;</item><item><![CDATA[<b>Quince</b> Lane]]></item>"
    site["/"] = a("/feed") + '<img src=/i.gif alt="Ada Smith at the opening">'
    site.update({"/feed": Served(f"<rss>{items}</rss>", type="application/rss+xml"), "/i.gif": GIF})
    save()
    assert found(out, "ada smith") == ["/", "/feed"]
    assert found(out, "quince lane") == ["/feed"] and found(out, "item") == []
