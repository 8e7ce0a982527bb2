"""sitecrawl check: causes, stand-in pages, the baseline and the cache."""

import pytest

import sitecrawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import SITECRAWL, path_of, rows, run
from tests.support.systems import needs

NOT_FOUND = "<title>Not found</title><h1>Sorry</h1>That page is not here"
SIGN_IN = "<title>Sign in</title><form><input type=password></form>"


def forwarding(to):
    return f'<meta http-equiv="refresh" content="0; url={to}">'


@pytest.fixture
def check(site, tmp_path):
    return lambda *words, start=site.url: run([*SITECRAWL, "check", start, *words], tmp_path)


@pytest.fixture
def checked(site, out):
    return lambda **arguments: sitecrawl.links(site.url, check=True, out=out, **arguments)


@pytest.mark.parametrize(
    ("pages", "link", "verdict", "made_up"),
    [
        ({...: NOT_FOUND}, "/lost", "broken", 1),
        ({"/lost": NOT_FOUND}, "/lost", "unverified", 1),
        ({...: redirect("/"), "/": "Home"}, "/lost", "broken", 1),
        ({"/welcome": redirect("/"), "/": "Home"}, "/welcome", "moved", 1),
        ({"/a": forwarding("/b")}, "/a", "broken", 0),
        ({"/a": forwarding("/b"), "/b": "<p id=x>"}, "/a#x", "ok", 0),
        ({"/a": forwarding("/b"), "/b": "here"}, "/a#x", "unverified", 0),
        ({"/a": redirect("/login", 302), "/login": SIGN_IN}, "/a", "unverified", 0),
    ],
)
def test_verdicts_that_a_status_does_not_tell(site, other, checked, pages, link, verdict, made_up):
    other.update(pages)
    site["/"] = a(other.origin + link)
    assert [row["verdict"] for row in checked().items] == [verdict]
    assert sum("no-such-page" in target for target in other.asked) == made_up


def test_suggestions_lines_and_links_that_lead_nowhere(site, checked):
    site["/"] = a("/Guide", "/guide#set_up", "/old", "/guide", "htps://x.test/", "http://", "mailto:a@b.test")
    site.update({"/guide": "<h2 id=set-up>", "/old": redirect("/new"), "/new": redirect("/guide", 302)})
    found = {row["original_link"]: row for row in checked(internal=True).items}
    assert {link: (row["line"], row["verdict"], row["suggestion"]) for link, row in found.items()} == {
        "/Guide": (1, "broken", site.url + "guide"),
        "/guide#set_up": (2, "missing-anchor", site.url + "guide#set-up"),
        "/old": (3, "moved", site.url + "new"),
        "/guide": (4, "ok", None),
        "htps://x.test/": (5, "broken", None),
        "http://": (6, "broken", None),
    }


def test_the_work_list_goes_by_cause(site, check, closed_port):
    dead = f"http://127.0.0.1:{closed_port}"
    site.update({f"/{n}": a("/footer") for n in range(9)})
    site["/"] = a(*range(8), *(f"/lost#{n}" for n in range(200)), "/0#nope", f"{dead}/a", f"{dead}/b")
    site["/robots.txt"] = "Sitemap: /map.xml"
    site["/map.xml"] = (
        f"<urlset><url><loc>{site.url}8</loc></url><url><loc>{site.url}dead</loc></url></urlset>"
    )
    done = check("-s", "RETRY_TIMES=0")
    assert (done.returncode, done.stdout) == (3, "")
    for words in (
        "4 causes",
        "in a template",
        f"every link to {dead} ",
        "as /0#nope",
        f"links to (1):\n  {site.url}8",
    ):
        assert words in done.stderr
    assert f"not there (1):\n  {site.url}dead" in done.stderr and len(done.stderr.splitlines()) < 30


def test_a_page_that_an_outside_link_redirects_to_is_still_read(site, other, checked):
    other["/back"] = redirect(site.url + "deep")
    site.update(
        {"/": a(other.url + "back", "/slow"), "/slow": Served(a("/deep"), after=0.5), "/deep": a("/lost")}
    )
    assert "/lost" in [path_of(row["url"]) for row in checked(internal=True).items]


def test_the_baseline_excuses_only_what_it_names(check, tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text(a("lost", "also"))
    assert check("--baseline", "known.txt", "--update-baseline", start="./site").returncode == 0
    assert (tmp_path / "known.txt").read_text("utf-8").splitlines()[1:] == [
        "index.html -> /also",
        "index.html -> /lost",
    ]
    (folder / "index.html").write_text("\n" + a("lost"))
    done = check("--baseline", "known.txt", "-o", "found.jl", start="./site")
    assert done.returncode == 0 and "index.html -> /also" in done.stderr
    assert [(row["file"], row["line"]) for row in rows(tmp_path / "found.jl")] == [("index.html", 2)]
    (folder / "new.html").write_text(a("lost"))
    done = check("--baseline", "known.txt", start="./site")
    assert done.returncode == 3 and "new.html:1 as lost" in done.stderr


def test_the_cache_spares_what_was_fine_and_dates_what_fails(site, other, checked, out):
    other["/fine"], site["/"] = "yes", a(other.url + "fine", other.url + "dead")
    checked()
    assert not out.exists()
    first = {row["url"]: row["failing_since"] for row in checked(cache="1d").items}
    other.forget()
    assert {row["url"]: row["failing_since"] for row in checked(cache="1d").items} == first
    assert other.asked == ["/dead"] and first[other.url + "dead"] and not first[other.url + "fine"]
    other.forget()
    assert [row["verdict"] for row in checked(offline=True).items] == ["unverified"] * 2 and not other.seen
    assert checked(accept="404").exit_code == 0


@needs("limit on open files")
def test_few_file_handles_change_no_verdict(site, make_site, tmp_path):
    site["/"] = a(*(make_site().url + "dead" for _ in range(70)))
    done = run(["bash", "-c", 'ulimit -n 56; exec "$@"', "-", *SITECRAWL, "check", site.url], tmp_path)
    assert "70 broken" in done.stderr


@pytest.mark.parametrize("as_a_folder", [False, True])
def test_every_link_of_a_page_to_a_missing_one_is_named(site, tmp_path, as_a_folder):
    site["/"] = markup = a("lost.html", "./lost.html", "/lost.html")
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text(markup)
    done = run([*SITECRAWL, "check", folder if as_a_folder else site.url], tmp_path)
    said = done.stdout + done.stderr
    assert "1 cause, in 3 links" in said and all(f":{line} as " in said for line in (1, 2, 3))


def test_a_folders_report_gives_advice_as_the_terminal_does(tmp_path):
    (folder := tmp_path / "built" / "ref").mkdir(parents=True)
    (folder.parent / "index.html").write_text(a("/old/tea.html", "Tea.html"))
    (folder.parent / "tea.html").write_text("<p>Tea")
    (folder / "moved.html").write_text(a("tea.html"))
    done = run([*SITECRAWL, "check", folder.parent, "--report", report := tmp_path / "links.md"])
    for said in (report.read_text("utf-8"), done.stderr):
        assert "invalid" not in said and said.count("--base-url") == 1 and "under /old/" in said
