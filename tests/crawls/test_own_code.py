"""The user's own code: item pipelines, URL filters, and the Python API."""

import asyncio
import re

import pytest
from scrapy.exceptions import CloseSpider, DropItem

import sitecrawl
from tests.support.loopback import GIF, Served, a
from tests.support.running import by_path, contents, left_out, scrapy_crawl


@pytest.fixture(autouse=True)
def pages(site):
    site["/"] = (
        "<title>Home</title><meta name=author content=Me><p>Hello" + a("draft", "./b?") + "<img src=i.gif>"
    )
    site.update({"/draft": a("/below"), "/b?": "B", "/below": "Below", "/i.gif": GIF})


class DropDrafts:
    def process_item(self, item):
        if item["url"].endswith("draft"):
            raise DropItem("a draft")
        return item


class StopAtBelow:
    def process_item(self, item):
        if item["body"] == b"Below":
            raise CloseSpider("found what we came for")
        return item


class Crash:
    def process_item(self, item):
        return item["nonsense"]


class Forgetful:
    def process_item(self, item):
        pass


@pytest.mark.parametrize(
    ("pipeline", "code", "said", "missing"),
    [
        ("DropDrafts", 0, "a draft", {"draft.html"}),
        ("StopAtBelow", 0, "Stopped: found what we came for", {"below.html"}),
        ("Crash", 1, "KeyError('nonsense')", {"index.html", "below.html", "draft.html"}),
        ("Forgetful", 1, "must return the item", {"index.html", "below.html", "draft.html"}),
        ("Unknown", 2, "Unknown", {"index.html", "below.html", "draft.html"}),
    ],
)
def test_a_pipeline_adds_to_ours(site, out, pipeline, code, said, missing):
    setting = f'-sITEM_PIPELINES={{"tests.crawls.test_own_code.{pipeline}": 300}}'
    done = scrapy_crawl("savesite", setting, start=site.url, out=out)
    assert done.returncode == code and said in done.stderr
    assert {"index.html", "below.html", "draft.html"} - set(contents(out)) == missing


def test_what_a_step_sees(site, out):
    seen = {}
    result = sitecrawl.crawl(site.url, steps=[lambda page: seen.update({page.url: (page, page.body)})])
    (home, body), (b, _) = seen[site.url], seen[site.url + "b?"]
    assert (home.title, home.meta, body) == ("Home", {"author": "Me"}, site["/"].encode())
    assert (b.text, b.depth, b.referrer, b.original_link) == ("B", 1, site.url, "./b?")
    assert (len(result.items), "/i.gif" in site.asked) == (4, False)


def test_steps_drop_and_stop(site, save, out):
    async def step(page):
        await asyncio.sleep(0)
        if page.url.endswith("draft"):
            raise sitecrawl.Drop("a draft")
        if page.depth == 2:
            raise sitecrawl.Stop("deep enough")

    result = save(steps=[step], concurrency=1)
    assert (result.stopped, result.exit_code) == ("deep enough", 0)
    assert left_out(result) == {"/draft": "dropped", "/below": "not_yet"}
    assert f'href="{site.url}draft"'.encode() in result.front_page.read_bytes()


def test_a_url_filter_is_asked_before_any_request(site, save):
    result = save(url_filter=lambda url: "draft" not in url)
    assert left_out(result) == {"/draft": "filtered"} and "/draft" not in site.asked


def test_arguments_take_python_values(site, save):
    result = save(exclude=re.compile("DRAFT", re.IGNORECASE), hosts=["a.test", "b.test"], max_size=2**20)
    assert set(by_path(result, "path")) == {"/", "/b?", "/i.gif"}


def test_errors_are_raised_with_their_cause(site, save):
    with pytest.raises(sitecrawl.UsageError, match="did you mean max_pages"):
        save(max_page=1)
    with pytest.raises(sitecrawl.CrawlError, match="404"):
        save(site.url + "nothing")
    for broken in ({"steps": [lambda page: 1 / 0]}, {"url_filter": lambda url: 1 / 0}):
        with pytest.raises(sitecrawl.CrawlError) as raised:
            save(**broken)
        assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert save().counts["pages"] == 4


def test_in_a_running_loop_and_side_by_side(site, out, capfd):
    async def notebook():
        both = await asyncio.gather(sitecrawl.save_async(site.url, out=out), sitecrawl.crawl_async(site.url))
        return *both, sitecrawl.links(site.url, internal=True)

    assert [len(result.items) for result in asyncio.run(notebook())] == [5, 4, 3]
    assert capfd.readouterr() == ("", "")


def test_a_cancelled_save_lets_go_of_the_copy(site, save, out):
    async def cancel():
        task = asyncio.create_task(sitecrawl.save_async(site.url, out=out))
        while "/below" not in site.asked and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    site["/below"] = Served(after=60)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    site["/below"] = "Below"
    assert save().counts["pages"] == 4 and site.asked.count("/") == 1
