"""From the command line and the config file to a crawl's configuration."""

import re
from pathlib import Path

import pytest
from scrapy.settings import Settings

from sitecrawl import arguments
from sitecrawl.model.errors import UsageError
from sitecrawl.spiders import configure
from sitecrawl.spiders.extlinks import ExtLinks
from sitecrawl.spiders.savesite import SaveSite
from tests.support.running import PROJECT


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
        re.search(r"```toml\n(.*?)```", (PROJECT / "docs/ci.md").read_text(), re.S)[1]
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


@pytest.mark.parametrize(
    ("stock", "given", "name", "value"),
    [
        ({"DEPTH_LIMIT": 1}, {}, "max_depth", 1),
        ({"DEPTH_LIMIT": "0"}, {}, "max_depth", None),
        ({"DEPTH_LIMIT": 1}, {"max_depth": 2}, "max_depth", 2),
        ({"DOWNLOAD_MAXSIZE": 999}, {}, "max_size", 999),
        ({"DOWNLOAD_MAXSIZE": 999}, {"max_size": "1M"}, "max_size", 2**20),
    ],
)
def test_an_argument_wins_over_scrapys_setting(stock, given, name, value):
    settings = Settings(stock)
    SaveSite.update_settings(settings)
    config = configure.crawl_config(arguments.SAVE, {"start": "s.test", **given}, settings)
    assert getattr(config.arguments, name) == value
