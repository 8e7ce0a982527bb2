"""The config file, options that add up, and starts that are folders."""

import re
from pathlib import Path

import pytest
from scrapy.settings import Settings

import sitecrawl
from sitecrawl import arguments
from sitecrawl.model.errors import UsageError
from sitecrawl.spiders import configure
from sitecrawl.spiders.extlinks import ExtLinks
from tests.support.loopback import Served, a, redirect
from tests.support.running import PROJECT, SITECRAWL, run, scrapy_crawl


@pytest.fixture
def configured(tmp_path, monkeypatch):
    """What `sitecrawl check` makes of its arguments, in a folder that has ./site and this config file."""
    (tmp_path / "site").mkdir()
    monkeypatch.chdir(tmp_path)

    def make(toml="", **given):
        Path("sitecrawl.toml").write_text(toml)
        settings = Settings({configure.COMMAND: "check"})
        ExtLinks.update_settings(settings)
        return configure.crawl_config(arguments.LINKS, given, settings)

    return make


def test_the_command_line_wins_over_the_file_and_that_over_the_defaults(configured):
    toml = 'start = "./site"\nassets = "same"\nmax-pages = 5\nprune = true\naccept = [403, "500-501"]'
    chosen = configured(toml, max_pages="7", cache="2w").arguments
    assert (chosen.check, chosen.unique, chosen.assets, chosen.max_pages) == (True, False, "same", 7)
    assert (chosen.accept, chosen.cache, chosen.prune) == ({403, 500, 501}, 14 * 86400, False)
    assert configured(toml, start="s.test", config="").arguments.max_pages is None


def test_a_folder_gets_an_address(configured, tmp_path):
    assert configured(start="./site").start == "http://folder.invalid/"
    config = configured(start=(tmp_path / "site").as_uri(), base_url="https://s.test/v2")
    assert (config.folder, config.start) == (tmp_path / "site", "https://s.test/v2/")
    assert configured('base_url = "s.test"', start="t.test").arguments.base_url is None


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_with_paths_from_itself(configured, tmp_path, codec):
    (tmp_path / "site" / "c.toml").write_bytes('start = "."\r\nbaseline = "bé.txt"\r\n'.encode(codec))
    config = configured(config="site/c.toml")
    assert (config.folder, config.arguments.baseline) == (Path("site"), Path("site/bé.txt"))


def test_the_manuals_file(configured, monkeypatch):
    monkeypatch.setenv("SITECRAWL_API_TOKEN", "abc")
    headers = configured(
        re.search(r"```toml\n(.*?)```", (PROJECT / "docs/links.md").read_text(), re.S)[1]
    ).headers
    assert headers.for_url("https://api.example.com/a") == {"Authorization": "Bearer abc"}
    others = ["http://api.example.com/", "https://api.example.com:8/", "https://a.api.example.com/"]
    assert not any(map(headers.for_url, others))


@pytest.mark.parametrize(
    ("toml", "given", "said"),
    [
        ("exclud = 1", {}, "'exclud'; did you mean exclude"),
        ("cache = 5", {}, "in sitecrawl.toml: invalid cache"),
        ("report = [1]", {}, "one value"),
        ('exclude = "\\.zip"', {}, "single quotes"),
        ('[headers."s.test"]\nKey = "hunter${SITECRAWL_UNSET}"', {}, "SITECRAWL_UNSET"),
        ('[headers."s.test"]\nKey = "hunter\\n2"', {}, "line break"),
        ('[headers.s.test]\nKey = "hunter"', {}, "in quotes"),
        ('[headers."*.s.test"]\nKey = "hunter"', {}, "one host"),
        ('[headers."s.test"]\nKey = "${HOME}"', {}, "not HOME. If you trust the file"),
        ('report = "../report.html"', {}, "outside its folder"),
        ("", {"config": "lost.toml"}, "config=lost.toml"),
        ("", {"start": "site"}, "./site"),
        ("", {"start": "./lost"}, "no such folder"),
        ("", {"start": "./sitecrawl.toml"}, "it is no HTML file"),
        ("", {"fix": "1"}, "sources"),
        ("", {"sources": "./lost"}, "no such folder"),
        ("", {"update_baseline": "1"}, "baseline=FILE"),
        ("", {"accept": "504-500"}, "status codes"),
    ],
)
def test_a_mistake_is_named(configured, toml, given, said):
    with pytest.raises(UsageError) as caught:
        configured(toml, **{"start": "s.test"} | given)
    assert said in str(caught.value) and "hunter" not in str(caught.value)


def test_each_pattern_of_a_list_keeps_its_meaning():
    given = ["(?i)/draft", "(x){2,3}", r"/(\d)\1", re.compile("pdf # files", re.I | re.X), "/Up"]
    exclude = arguments.parse(arguments.LINKS, {"exclude": given}).exclude
    paths = ["/DRAFT", "/xx", "/11", "/PDF", "/Up", "/up", "/x", "/12"]
    assert list(filter(exclude.search, paths)) == paths[:5]


def test_a_repeated_option_adds(site, tmp_path):
    site.update({"/": a("/one", "/two", "/three"), ...: "x"})
    done = run([*SITECRAWL, "check", site.url, "--exclude", "/one", "--exclude", "/two"], tmp_path)
    assert (done.returncode, done.stdout, site.asked) == (0, "", ["/", "/three"])
    site.forget()
    scrapy_crawl("extlinks", "-aexclude=/one", "-aexclude=/three", start=site.url)
    assert site.asked == ["/", "/two"]


def test_a_header_stays_with_its_host(site, other, make_site, tmp_path):
    third = make_site()
    site["/"], other["/in"], third["/"] = a(other.url + "in"), redirect(third.url), "x"
    (tmp_path / "c.toml").write_text(f'[headers."127.0.0.1:{other.port}"]\nAuthorization = "abc"')
    sitecrawl.links(site.url, check=True, config=tmp_path / "c.toml")
    sent = [{seen.headers.get("Authorization") for seen in one.seen} for one in (site, other, third)]
    assert sent == [{None}, {"abc"}, {None}]


def test_a_secret_is_written_nowhere(site, tmp_path):
    site["/"] = lambda seen: Served(a("/lost"), headers={"X-Token": seen.headers.get("X-Token", "")})
    (tmp_path / "sitecrawl.toml").write_text(
        f'[headers."127.0.0.1:{site.port}"]\nX-Token = "${{SITECRAWL_TOKEN}}"'
    )
    words = [
        "save",
        site.url,
        "-v",
        "--warc=a.warc",
        "--report=r.html",
        "-oi.jl",
        "-sSITECRAWL_OUTCOME=o.json",
    ]
    done = run([*SITECRAWL, *words], tmp_path, {"SITECRAWL_TOKEN": "hunter2"})
    assert done.returncode == 0 and site.seen[-1].headers["X-Token"] == "hunter2"
    assert "hunter2" not in done.stdout + done.stderr
    assert [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()] == []
