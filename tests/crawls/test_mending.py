"""From a finding to a mended file, with neither a false pass nor a false alarm."""

import json
import sys
from xml.etree import ElementTree

import pytest

import sitecrawl
from tests.support.certificates import Authority
from tests.support.loopback import Served, a, redirect
from tests.support.running import SITECRAWL, run
from tests.support.systems import needs

CHECK = {"check": True, "internal": True, "assets": "all"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def failing(start, **arguments):
    rows = sitecrawl.links(str(start), **CHECK, **arguments).items
    return sorted(row["original_link"] for row in rows if row["verdict"] in ("broken", "missing-anchor"))


def test_findings_name_the_source_and_sure_mends_change_only_their_bytes(other, tmp_path):
    other.update(
        {"/old": redirect("/new(1)?a=1&b=2"), "/away": redirect("/new", 302), ...: "Fine", "/dead": None}
    )
    other.update({"/ended": redirect("/"), "/members": redirect("/login?next=members")})
    o = other.origin
    kept = f"[b]({o}/old-too) [c]({o}/away) [d]({o}/ended) [e]({o}/members) `{o}/old`\r\n"
    page = (
        "\ufeff# Tea \xe9\r\n[a]({}#top) "
        + kept
        + f"[f]({o}/dead) [g](../instal.md)\r\n[h]({{}}) [i]({{}})\r\n"
    )
    before = page.format(f"{o}/old", "../p7.md#green-tea", "../P7.md")
    template = '<a href="{}">Us</a>'
    write(
        tmp_path / "docs",
        {"guide/p3.md": before, "p7.md": "", "theme/base.html": template.format(f"{o}/old")},
    )
    (tmp_path / "docs/guide/p3.md").chmod(0o640)
    mode = (tmp_path / "docs/guide/p3.md").stat().st_mode
    links = [
        f"{o}{path}" for path in ("/old#top", "/old-too", "/away", "/ended", "/members", "/dead", "/old")
    ]
    built = a(*links, "../instal.md", "../../p7/#green-tea", "../P7.md")
    pages = {"guide/p3/index.html": built, "p7/index.html": "<h2 id=green_tea>", "install/index.html": ""}
    write(tmp_path / "site", pages)

    def check(*more):
        return run([*SITECRAWL, "check", "./site", "--sources", "docs", *more], cwd=tmp_path)

    said = check("--report", "r.sarif").stderr
    assert "docs/guide/p3.md:4 as ../p7.md#green-tea; use ../p7.md#green_tea" in said
    assert f"https://web.archive.org/web/{o}/dead" in said and "nearest that exists is /install/" in said
    results = json.loads((tmp_path / "r.sarif").read_text("utf-8"))["runs"][0]["results"]
    assert {one["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for one in results} == {
        "docs/guide/p3.md"
    }
    assert (tmp_path / "docs/guide/p3.md").read_bytes() == before.encode()
    for mends in (4, 0):
        done = check("--fix", "--report", "r.html")
        assert (done.returncode, done.stderr.partition("Changed in")[2].count(" -> ")) == (3, mends), (
            done.stderr
        )
        after = page.format(f"{o}/new%281%29?a=1&b=2", "../p7.md#green_tea", "../p7.md")
        assert (tmp_path / "docs/guide/p3.md").read_bytes() == after.encode()
    assert (tmp_path / "docs/theme/base.html").read_text("utf-8") == template.format(
        f"{o}/new%281%29?a=1&amp;b=2"
    )
    assert (tmp_path / "docs/guide/p3.md").stat().st_mode == mode
    assert "docs/guide/p3.md" in (tmp_path / "r.html").read_text("utf-8")


def test_what_is_no_link_or_cannot_change_its_length_is_left_alone(other, tmp_path):
    other.update({"/old": redirect("/newer"), "/newer": "Fine"})
    old = other.url + "old"
    rule = "+" + "-" * (len(old) + 2) + "+"
    kept = {
        "p1.md": f"The address {old} is history.",
        "p2.rst": f"{rule}\n| {old} |\n{rule}\n",
        "pyproject.toml": f'url = "{old}"',
        "tests/page.html": a(old),
    }
    write(tmp_path / "src", kept | {"mkdocs.yml": f"repo_url: {old}"})
    write(tmp_path / "site", {f"p{n}.html": f"<a href={old}>{old if n == 2 else 'Us'}</a>" for n in range(6)})
    said = run([*SITECRAWL, "check", "./site", "--sources", "src", "--fix"], cwd=tmp_path).stderr
    assert {name: (tmp_path / "src" / name).read_text("utf-8") for name in kept} == kept
    assert (tmp_path / "src/mkdocs.yml").read_text("utf-8") == f"repo_url: {other.url}newer"
    assert "src/p2.rst:2" in said.partition("Left to mend by hand (1)")[2]


def test_a_mend_keeps_the_file_itself_and_says_what_it_could_not_write(tmp_path):
    wrong = "[a](Tea.html)"
    sources = write(tmp_path / "src", {"a.md": wrong, "b.md": wrong, "c.adoc": "link:Tea.html[a]"})
    write(tmp_path / "site", {f"{name}.html": a("Tea.html") for name in "abc"} | {"tea.html": ""})
    (tmp_path / "twin.md").hardlink_to(sources / "a.md")
    (sources / "b.md").chmod(0o444)

    done = run([*SITECRAWL, "check", "./site", "--sources", "src", "--fix"], cwd=tmp_path)
    assert (tmp_path / "twin.md").read_text("utf-8") == "[a](tea.html)"
    assert (sources / "b.md").read_text("utf-8") == wrong
    assert (sources / "c.adoc").read_text("utf-8") == "link:Tea.html[a]"
    assert "the file is read-only" in done.stderr
    assert done.returncode == 3


def test_equal_links_on_one_line_all_count(tmp_path):
    write(tmp_path / "site", {"index.html": a("lost") * 18, "b.html": a("gone") + "\n" + a("gone")})
    said = run([*SITECRAWL, "check", "./site"], cwd=tmp_path).stderr
    assert "20 failing links" in said
    assert said.index("/lost") < said.index("/gone")


def test_a_check_of_a_subfolder_first_names_the_top_of_the_site(tmp_path):
    files = {"a.css": "", "about.html": "", "blog/index.html": a("/a.css", "/about.html", "/blog/", "lost")}
    write(tmp_path / "site", files)
    said = run([*SITECRAWL, "check", "./site/blog"], cwd=tmp_path).stderr
    assert "most likely not the top of its site" in said
    assert "sitecrawl check ./site" in said


def test_a_folders_baseline_holds_for_its_preview(site, tmp_path):
    known, site["/"] = tmp_path / "known.txt", a("lost")
    folder = write(tmp_path / "site", {"index.html": a("lost"), "unlinked.html": a("gone")})
    failing(folder, baseline=known, update_baseline=True)
    before = known.read_text("utf-8")
    assert sitecrawl.links(site.url, **CHECK, baseline=known).exit_code == 0
    failing(site.url, baseline=known, update_baseline=True)
    assert known.read_text("utf-8") == before


@needs("names that differ only in letter case")
def test_without_sources_the_folder_itself_is_mended(tmp_path):
    page = b"<meta charset=latin1>\xe9 <a href=../%s>a</a> <img src='/%s'> <a href=../Docs/x.html.bak>b</a>"
    files = {
        "a/b.html": page % (b"Docs/X.html#top", b"P.gif"),
        "docs/x.html": "",
        "p.gif": "",
        "Docs/x.html.bak": "",
    }
    assert len(failing(folder := write(tmp_path / "site", files), fix=True)) == 2
    assert (folder / "a/b.html").read_bytes() == page % (b"docs/x.html#top", b"p.gif") and failing(
        folder
    ) == []


def test_a_preview_stands_for_the_published_site_and_its_sources_are_mended(site, other, tmp_path):
    published, page = other.url + "tea/", '<a href="{}">a</a><a href="{}">b</a><a href="/out">c</a>'
    before = page.format(published + "old", "old#x")
    site.update(
        {"/tea/": before + a(published + "lost"), "/tea/old": redirect("/tea/new/"), "/tea/new/": "<p id=x>"}
    )
    site["/out"], other["/moved"], other["/there"] = (
        redirect(other.url + "moved", 302),
        redirect("/there"),
        "x",
    )
    sources = write(tmp_path / "src", {"index.html": before})
    assert failing(site.url + "tea/", base_url=published, sources=sources, fix=True) == [published + "lost"]
    assert (sources / "index.html").read_text("utf-8") == page.format(published + "new/", "new/#x")
    assert set(other.asked) == {"/moved", "/there"}


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ("notes.txt", "no HTML file"),
        ("index.md", "Build the site"),
        ("index.md overrides/main.html", "Build the site"),
        ("_config.yml index.html about.md", "Build the site"),
    ],
)
def test_a_check_that_read_no_page_fails(tmp_path, names, said):
    with pytest.raises(sitecrawl.CrawlError, match=said):
        failing(write(tmp_path, dict.fromkeys(names.split(), "text")))


def test_one_file_is_a_start(tmp_path):
    files = {
        "a/list.html": a("../b.html#x", "../b.html#y", "lost.html"),
        "b.html": "<p id=x>" + a("also-lost"),
    }
    assert failing(write(tmp_path, files) / "a/list.html") == ["../b.html#y", "lost.html"]


def test_what_is_no_failure(site, other, tmp_path):
    exempt = (
        "<a href=a data-sitecrawl-ignore>a</a><div data-proofer-ignore><div><img srcset=b></div>"
        "<a href=c>c</a></div>"
        "<ul><li data-proofer-ignore=''><a href=d>d</a><li><a href=e>e</a>"
        "<p data-sitecrawl-ignore></ul><a href=f>f</a>"
    )
    canonical = f"<link rel=canonical href={other.url}new><link rel=canonical href={other.url}elsewhere>"
    pages = {
        "new.html": canonical + exempt + a("app.html#settings"),
        "app.html": "<script>onhashchange = go</script>" + a("#"),
    }
    site.update({f"/{name}": text for name, text in pages.items()} | {"/a": Served(status=500)})
    expected = ["e", "f", other.url + "elsewhere"]
    assert (
        failing(write(tmp_path, pages))
        == failing(site.url + "new.html", settings={"RETRY_TIMES": 0})
        == expected
    )


@pytest.mark.parametrize("offered", ["the issuer", "a stranger's issuer", "a root", "nothing"])
def test_a_missing_intermediate_is_fetched_but_never_trusted_for_itself(
    site, make_site, tmp_path, monkeypatch, offered
):
    root, stranger = Authority("Root"), Authority("Stranger")
    (tmp_path / "roots.pem").write_bytes(root.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    issuer = {"a root": stranger, "a stranger's issuer": Authority("Middle", stranger)}.get(
        offered, Authority("Middle", root)
    )
    secure = make_site(tls=issuer.server(tmp_path, site.url + "issuer.cer"))
    secure["/"], site["/"] = "Secure", a(secure.url)
    site["/issuer.cer"] = None if offered == "nothing" else Served(issuer.der, type="application/pkix-cert")
    result = sitecrawl.links(site.url, check=True)
    assert (result.exit_code, result.items[0]["verdict"]) == (
        0,
        "ok" if offered == "the issuer" else "unverified",
    )
    assert bool(secure.seen) is (offered == "the issuer")
    if secure.seen:
        assert sitecrawl.save(secure.url, out=tmp_path / "out").counts["pages"] == 1


def test_reports_for_ci_name_files_as_their_readers_want_them(site, tmp_path):
    site["/guide/"] = a("/gone")
    failing(site.url + "guide/", report=tmp_path / "r.sarif")
    [run_] = json.loads((tmp_path / "r.sarif").read_text("utf-8"))["runs"]
    assert (
        run_["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        == "guide/index.html"
    )
    assert all(
        rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run_["tool"]["driver"]["rules"]
    )
    write(tmp_path / "site", {"index.html": a("gone")})
    run([*SITECRAWL, "check", "./site", "--report", "r.xml"], cwd=tmp_path)
    assert ElementTree.parse(tmp_path / "r.xml").find(".//testcase").get("file") == "site/index.html"


def test_a_mend_spares_a_working_link_to_a_page_of_the_same_name(tmp_path):
    pages = {"install/index.html": "<h2 id=setup>", "v2/install/index.html": "<h2 id=Set-Up>"}
    built = write(tmp_path / "site", pages | {"index.html": a("install/#Set-Up", "v2/install/#Set-Up")})
    docs = write(tmp_path / "docs", {"index.md": "[a](install.md#Set-Up) [b](v2/install.md#Set-Up)"})
    failing(built, sources=docs, fix=True)
    assert (docs / "index.md").read_text("utf-8") == "[a](install.md#setup) [b](v2/install.md#Set-Up)"


@pytest.mark.parametrize(
    ("link", "to", "mended"),
    [
        ("/designing-apis", "/login", "/designing-apis"),
        ("/design-in-figma", "/login", "/design-in-figma"),
        ("/forms", "/designing-forms", "/designing-forms"),
        ("/shop?utm_source=nav", "/shop/", "/shop/?utm_source=nav"),
    ],
)
def test_a_mend_leads_to_the_same_page_with_the_same_parameters(site, tmp_path, link, to, mended):
    site.update({"/": a(link), link.partition("?")[0]: redirect(to), to: "Here"})
    docs = write(tmp_path / "docs", {"index.md": f"[a]({link})"})
    failing(site.url, sources=docs, fix=True)
    assert (docs / "index.md").read_text("utf-8") == f"[a]({mended})"


@pytest.mark.parametrize(
    "markup",
    [
        '<!-- <meta http-equiv=refresh content="0; url=/other.html"> --><a href="/">Home</a>',
        '<noscript><style>#app{display:none}</style><meta http-equiv=refresh content="0;url=/"></noscript>',
        f'<template><p>{"x" * 2000}<meta http-equiv=refresh content="0;url=/"></template>',
        '<img data-lazy="true"><span data-original="N/A"></span><img srcset="{{thumb}} 1x">',
    ],
)
def test_what_a_browser_does_not_follow_is_no_failure(tmp_path, markup):
    assert failing(write(tmp_path, {"index.html": a("a.html#part"), "a.html": markup + "<h2 id=part>"})) == []


def test_one_file_finds_the_top_of_its_site(tmp_path):
    write(tmp_path, {"css/s.css": "", "index.html": "", "blog/index.html": ""})
    write(tmp_path, {"blog/post.html": a("/css/s.css", "/index.html", "/lost.html")})
    assert failing(tmp_path / "blog/post.html") == ["/lost.html"]


@pytest.mark.parametrize("link", ["/docs/css/s.css", "https://o.test/docs/css/s.css"])
def test_one_file_finds_the_top_of_a_site_that_is_published_in_a_folder(tmp_path, link):
    write(tmp_path, {"css/s.css": "", "index.html": "", "blog/post.html": a(link, "/docs/lost.html")})
    assert failing(tmp_path / "blog/post.html", base_url="https://o.test/docs/") == ["/docs/lost.html"]


def test_one_file_is_not_judged_by_the_files_beside_its_site(tmp_path):
    write(tmp_path, {"LICENSE.txt": "", "site/index.html": a("/LICENSE.txt")})
    assert failing(tmp_path / "site/index.html") == ["/LICENSE.txt"]


def test_a_baseline_keeps_the_pages_behind_an_excluded_one(site, tmp_path):
    site.update({"/": a("/a"), "/a": a("/b"), "/b": a("/lost")})
    for exclude in (None, "/a$"):
        failing(site.url, baseline=tmp_path / "known.txt", update_baseline=True, exclude=exclude)
        assert "/b -> /lost" in (tmp_path / "known.txt").read_text("utf-8")


@pytest.mark.parametrize(("start", "arguments"), [("a.html", {}), ("", {"exclude": "/b/"})])
def test_a_partial_check_takes_no_other_pages_entries_from_the_baseline(tmp_path, start, arguments):
    built = write(tmp_path / "site", {"index.html": "", "a.html": a("x"), "b/index.html": a("y")})
    updating = {"baseline": tmp_path / "known.txt", "update_baseline": True}
    failing(built, **updating)
    known = updating["baseline"].read_text("utf-8")
    failing(built / start, **updating, **arguments)
    assert updating["baseline"].read_text("utf-8") == known and known.count(" -> /") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf_8_is_written_to_a_feed(tmp_path):
    write(tmp_path / "site", {"index.html": "", "caf\udce9.html": a("lost")})
    assert run([*SITECRAWL, "check", "./site", "-o", "rows.csv"], cwd=tmp_path).returncode == 3
    assert "caf\ufffd.html" in (tmp_path / "rows.csv").read_text("utf-8")
