"""Markdown, a deposit, and what an export says of itself."""

import csv
import hashlib
import json
import re
from zipfile import ZipFile

import bagit
import pytest

import sitecrawl
from tests.crawls.test_export import hosting, page
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import SITECRAWL, run

MENU = "<div class=top><a href=/>Home</a> <a href=/zebras/>Zebras</a> <a href=/apes/>Apes</a></div>"
FOOTER = "<p>Our zoo is open on every day of the year.</p>"
ZEBRAS = """
<p>Zebras have <a href="/zebras/foals">foals</a>, and fear <a href="https://lions.example/">lions</a>.</p>
<ul><li>plains<li>mountain</ul>
<table><tr><th>Name<th>Age<tr><td>Zed<td>4</table>
<div class="highlight-python"><pre>if stripes:
    count()</pre></div>
<img src="/z.gif" alt="A zebra">
"""


@pytest.fixture
def zoo(site, save):
    bodies = {
        "/": ("Zoo", "<p>Welcome.</p>"),
        "/apes/": ("Apes", "<p>Apes climb.</p><footer>Photographs by the keeper of the apes.</footer>"),
        "/zebras/": ("Zebras", ZEBRAS),
        "/zebras/foals": ("Foals", "<p>Foals stand at once.</p>"),
    }
    site.update({path: page(title, MENU + body + FOOTER) for path, (title, body) in bodies.items()})
    site["/z.gif"] = GIF
    save()
    site.forget()


def test_markdown_keeps_each_pages_own_text_and_drops_what_all_share(site, out, zoo, tmp_path):
    notes = tmp_path / "notes"
    sitecrawl.export(out, notes, format="markdown")

    zebras = (notes / "zebras/index.md").read_text("utf-8")
    assert zebras.startswith(f'---\ntitle: "Zebras"\nurl: "{site.url}zebras/"\ndate: "20')
    assert "[foals](foals.md), and fear [lions](https://lions.example/)" in zebras
    assert "- plains\n- mountain" in zebras
    assert re.search(r"\| Zed +\| 4 +\|", zebras)
    assert "```python\nif stripes:\n    count()\n```" in zebras
    assert "![A zebra](../z.gif)" in zebras
    assert (notes / "z.gif").read_bytes() == GIF

    everything = "".join(file.read_text("utf-8") for file in notes.rglob("*.md"))
    assert "Photographs by the keeper" in everything
    assert "[Home]" not in everything
    assert "every day of the year" not in everything
    listed = re.findall(r"^- \[(\w+)\]", (notes / "llms.txt").read_text("utf-8"), re.MULTILINE)
    assert listed == ["Zoo", "Zebras", "Foals", "Apes"]
    assert not site.asked


def test_one_file_follows_the_menu_and_links_within_itself(out, zoo, tmp_path):
    book = tmp_path / "zoo.md"
    sitecrawl.export(out, book)
    sitecrawl.export(out, book)

    text = book.read_text("utf-8")
    assert re.findall(r"^# (\w+)", text, re.MULTILINE) == ["Zoo", "Zoo", "Zebras", "Foals", "Apes"]
    anchor = re.search(r"\[foals\]\(#([\w-]+)\)", text)[1]
    assert f'<a id="{anchor}"></a>\n\n# Foals' in text


def test_a_book_keeps_its_order_and_its_links_to_sections(site, save, out, tmp_path):
    def chapter(heading, body, following):
        return f"<title>Book</title><link rel=next href={following}><h1>{heading}</h1>{body}"

    site["/"] = chapter("Front", a("/index-of-terms", "/two#tea%20pot", "/one"), "/one")
    site["/one"] = chapter("One", "<p id=unused>First", "/two")
    site["/two"] = chapter("Two", "<p>Second<h2 id='tea pot'><code>pot()</code></h2>", "/index-of-terms")
    site["/index-of-terms"] = chapter("Terms", "<p>Last", "/")
    save()

    sitecrawl.export(out, tmp_path / "notes", format="markdown")
    assert "(two.md#tea_pot)" in (tmp_path / "notes/index.md").read_text("utf-8")
    assert '## <a id="tea_pot"></a>`pot()`' in (tmp_path / "notes/two.md").read_text("utf-8")
    assert (tmp_path / "notes/one.md").read_text("utf-8").endswith("# One\n\nFirst\n")

    sitecrawl.export(out, tmp_path / "book.md")
    text = (tmp_path / "book.md").read_text("utf-8")
    assert re.findall(r"^- \[(\w+) \(", text, re.MULTILINE) == ["Front", "One", "Two", "Terms"]
    assert set(re.findall(r"\]\(#(.*?)\)", text)) == set(re.findall('<a id="(.*?)"', text))


def test_an_export_replaces_no_other_format_and_nobodys_notes(out, zoo, tmp_path):
    notes = tmp_path / "notes"
    for _ in range(2):
        sitecrawl.export(out, notes, format="markdown")
    with pytest.raises(sitecrawl.UsageError, match="made with --format markdown"):
        sitecrawl.export(out, notes)

    (notes / "apes/index.md").write_text("Mine")
    with pytest.raises(sitecrawl.UsageError, match=r"apes/index\.md in it was added or changed"):
        sitecrawl.export(out, notes, format="markdown")
    assert (notes / "apes/index.md").read_text("utf-8") == "Mine"


@pytest.mark.parametrize(
    ("name", "format_name", "said"),
    [
        ("zoo.pdf", None, "cannot make a .pdf file: name NAME.wacz"),
        ("zoo.EPUB", "markdown", "cannot make a .epub file"),
        ("zoo.md", "bag", "names the format markdown"),
        ("zoo", "wacz", "name it zoo.wacz"),
        ("README.md", None, "no export made it"),
    ],
)
def test_a_target_that_cannot_be_meant_is_refused(out, zoo, tmp_path, name, format_name, said):
    (tmp_path / "README.md").write_text("Mine")
    with pytest.raises(sitecrawl.UsageError, match=said):
        sitecrawl.export(out, tmp_path / name, format=format_name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.md", "out"]
    assert (tmp_path / "README.md").read_text("utf-8") == "Mine"


def test_a_deposit_is_a_valid_bag_and_its_description_is_remembered(site, out, zoo, tmp_path):
    described = {"title": "The Zoo, Łódź", "creator": "Its\nkeepers", "rights": "CC BY 4.0"}
    sitecrawl.export(out, tmp_path / "bag", format="bag", **described)

    bag = bagit.Bag(str(tmp_path / "bag"))
    bag.validate()
    assert (bag.info["Title"], bag.info["Source-Organization"]) == ("The Zoo, Łódź", "Its keepers")
    with (tmp_path / "bag/data/addresses.csv").open(encoding="utf-8") as file:
        hashes = {row["url"]: row["sha256"] for row in csv.DictReader(file)}
    assert len(hashes) == 5
    assert hashes[site.url + "z.gif"] == hashlib.sha256(GIF).hexdigest()

    sitecrawl.export(out, tmp_path / "zoo.wacz", rights="")
    with ZipFile(tmp_path / "zoo.wacz") as wacz:
        package = wacz.read("datapackage.json").decode()
    assert json.loads(package)["title"] == "The Zoo, Łódź"
    assert "CC BY" not in package

    said = run([*SITECRAWL, "history", out, "--url", site.url + "apes/"]).stdout
    assert f'Its keepers. "Apes". The Zoo, Łódź. <{site.url}apes/>. Captured 20' in said


@pytest.mark.parametrize("date_line", [True, False])
def test_an_exported_page_says_when_it_was_captured(out, zoo, tmp_path, date_line):
    sitecrawl.export(out, tmp_path / "www", date_line=date_line)
    markup = (tmp_path / "www/apes/index.html").read_text("utf-8")
    assert '<meta name="archived-date" content="20' in markup
    assert ("Archived on 20" in markup) == date_line
    assert "nginx" in (tmp_path / "www/_archive/README.txt").read_text("utf-8")


def test_search_and_old_addresses_of_a_site_with_no_search(site, other, save, out, tmp_path, browser):
    links = a("/latin", "/bare", "/one", "/two", "/index.php?p=35", "/away", "/wiki/Help:Old")
    latin = page("Latin", "Crème brûlée").encode("latin-1")
    site["/"] = page("Front", links)
    site["/latin"] = Served(latin, type="text/html; charset=iso-8859-1")
    site["/bare"] = "<title>Bare</title><p>Quince jelly"
    site["/one"] = "<title>Recipes</title><h1>Soup</h1>with lovage"
    site["/two"] = "<title>Recipes</title><h1>Stew</h1>with lovage"
    site["/index.php?p=35"] = redirect("/one")
    site["/wiki/Help:Old"] = redirect("/two")
    site["/away"] = redirect(other.url + "new")
    save()
    sitecrawl.export(out, tmp_path / "www")
    assert "Help:Old" not in (tmp_path / "www/_redirects").read_text("utf-8")
    assert other.url + "new" in (tmp_path / "www/away/index.html").read_text("utf-8")

    tab = browser.new_page()
    with hosting(tmp_path / "www") as host:
        tab.goto(host)
        tab.get_by_role("link", name="Search").click()
        for word, title in (("brûlée", "Latin"), ("quince", "Bare"), ("lovage", "Soup"), ("lovage", "Stew")):
            tab.fill("input", word)
            tab.get_by_role("link", name=title).wait_for()

        for query, heading in (("p=35", "Soup"), ("p=36", "Page not found")):
            tab.goto(f"{host}index.php?{query}", wait_until="commit")
            tab.get_by_role("heading", name=heading).wait_for()
