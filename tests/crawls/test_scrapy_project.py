"""What a Scrapy developer expects: stock commands, components that drop and edit, settings and stats."""

import asyncio
import json
import re

import pytest
import scrapy
from scrapy import signals
from scrapy.exceptions import IgnoreRequest

import sitecrawl
from tests.support.loopback import Served, a
from tests.support.running import (
    SCRAPY,
    contents,
    crawl_command,
    left_out,
    rows,
    run,
    scrapy_crawl,
    until,
)
from tests.support.systems import WINDOWS, interruptible, needs

EVERY_FILE = {"index.html", "a.html", "b.html", "deep.html"}


@pytest.fixture(autouse=True)
def pages(site):
    site.update({"/": a("/a", "/b"), "/a": "<h1>A</h1>" + a("/deep"), "/b": "B", "/deep": "Deep"})


def stats_of(done):
    return dict(re.findall(r"'([\w/]+)': '?([\w.]+)", done.stderr.partition("Dumping Scrapy stats")[2]))


def test_stock_commands_and_a_generated_spider(site, checkout):
    there = {"cwd": checkout, "env": {"PYTHONPATH": ""}}
    assert run([*SCRAPY, "fetch", site.url + "b"], **there).stdout.strip() == "B"
    assert (
        run([*SCRAPY, "shell", site.url + "a", "-c", "response.css('h1::text').get()"], **there).stdout
        == "A\n"
    )
    assert run([*SCRAPY, "genspider", "mine", site.url], **there).returncode == 0
    spider = checkout / "sitecrawl/spiders/mine.py"
    source = re.sub(r"allowed_domains = .*", "", spider.read_text("utf-8"))
    spider.write_text(
        source.replace("pass", "yield {'url': response.url}; yield from response.follow_all(css='a')")
    )
    assert run([*SCRAPY, "crawl", "mine", "-O", "mine.jl"], **there).returncode == 0
    assert len(rows(checkout / "mine.jl")) == 4
    assert "/a>" in run([*SCRAPY, "parse", "--spider=mine", "--nocolour", site.url], **there).stdout


def test_parse_shows_what_our_callback_yields_and_crawls_no_further(site):
    site["/"] += a("https://o.test/")
    done = run([*SCRAPY, "parse", "--spider=extlinks", "--nocolour", "-a", f"start={site.url}", site.url])
    assert "'url': 'https://o.test/'" in done.stdout and "/a>" in done.stdout and site.asked == ["/"]


def test_a_subclass_with_its_own_settings_outside_the_project(site, out, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sitecrawl.spiders import savesite\n"
        "class Mine(savesite.SaveSite):\n"
        "    name, custom_settings = 'mine', {'DEPTH_LIMIT': 1, 'ITEM_PIPELINES': {}}\n"
    )
    done = run([*SCRAPY, "runspider", "mine.py", f"-astart={site.url}", f"-aout={out}"], tmp_path)
    assert set(contents(out)) == EVERY_FILE - {"deep.html"} and "3 new" in done.stderr


def is_b(thing):
    return (thing.url if isinstance(thing, scrapy.Request) else thing["url"]).endswith("/b")


def spider_middleware(change):
    class Middleware:
        async def process_spider_output(self, response, result):
            async for thing in result:
                if (changed := change(thing, response)) is not None:
                    yield changed

    return {"SPIDER_MIDDLEWARES": {Middleware: 500}}


def component(setting, **methods):
    return {setting: {type("Component", (), {k: staticmethod(v) for k, v in methods.items()}): 540}}


def on_signal(which, handler):
    def from_crawler(crawler):
        crawler.signals.connect(handler, which)
        return handler

    return component("EXTENSIONS", from_crawler=from_crawler)


def ignore_b(request):
    if is_b(request):
        raise IgnoreRequest


def ignore_response(response):
    ignore_b(response.request)


def shout(item):
    item["url"] = item["url"].upper()
    return item


DROPS = {
    "downloader middleware": (component("DOWNLOADER_MIDDLEWARES", process_request=ignore_b), "filtered"),
    "signal": (on_signal(signals.request_scheduled, ignore_b), "filtered"),
    "spider input": (component("SPIDER_MIDDLEWARES", process_spider_input=ignore_response), "filtered"),
    "request": (spider_middleware(lambda thing, _: None if is_b(thing) else thing), "filtered"),
    "item": (spider_middleware(lambda t, _: None if isinstance(t, dict) and is_b(t) else t), "dropped"),
    "all of a response": (
        spider_middleware(lambda t, response: None if is_b(response.request) else t),
        "dropped",
    ),
}


@pytest.mark.parametrize(("settings", "reason"), DROPS.values(), ids=DROPS)
def test_a_drop_costs_that_url_alone_and_is_reported(site, save, out, settings, reason):
    site["/"] += a(*(f"/{n}" for n in range(40)))  # more than are handed to Scrapy at once
    site[...] = "more"
    result = save(settings=settings, concurrency=2)
    assert (result.exit_code, left_out(result), len(contents(out))) == (0, {"/b": reason}, 43)


EDITS = {
    "a pipeline edits": component("ITEM_PIPELINES", process_item=shout),
    "a pipeline replaces": component("ITEM_PIPELINES", process_item=lambda item: {"name": item.pop("url")}),
    "a middleware edits": spider_middleware(lambda t, _: shout(t) if isinstance(t, dict) else t),
    "a middleware copies": spider_middleware(
        lambda t, _: shout(dict(t)) if isinstance(t, dict) else t.copy()
    ),
    "a signal edits": on_signal(signals.item_scraped, lambda item: item.clear()),
}


@pytest.mark.parametrize("settings", EDITS.values(), ids=EDITS)
def test_an_edited_item_is_still_saved_or_listed(site, save, out, settings):
    assert (save(settings=settings).left_out, set(contents(out))) == ([], EVERY_FILE)
    assert sitecrawl.links(site.url, internal=True, settings=settings).counts["rows"] == 3


def test_middlewares_get_typed_responses_and_may_edit_both_ways(site, save, out):
    def process_request(request):
        return request.replace(url=site.url + "deep") if is_b(request) else None

    def process_response(request, response):
        heading = response.css("h1::text").get()
        return response.replace(body=response.body + b"seen") if heading else response

    site["/robots.txt"] = ""
    save(
        settings=component(
            "DOWNLOADER_MIDDLEWARES", process_request=process_request, process_response=process_response
        )
    )
    assert contents(out)["a.html"].endswith(b"seen") and contents(out)["b.html"] == b"Deep"


def test_a_middleware_may_add_a_request_of_its_own(site, save, out):
    site["/extra"] = "Extra"
    swap = spider_middleware(lambda t, _: scrapy.Request(site.url + "extra") if is_b(t) else t)
    assert left_out(save(settings=swap)) == {"/b": "filtered"} and contents(out)["extra.html"] == b"Extra"


class Panic(BaseException):
    pass


def panic(*_, **__):
    raise Panic


def cancelled(item):
    raise asyncio.CancelledError


FAILURES = {
    "downloader middleware": component("DOWNLOADER_MIDDLEWARES", process_request=lambda request: panic()),
    "spider input": component("SPIDER_MIDDLEWARES", process_spider_input=lambda response: panic()),
    "spider output": spider_middleware(panic),
    "pipeline": component("ITEM_PIPELINES", process_item=lambda item: panic()),
    "cancelled": component("ITEM_PIPELINES", process_item=cancelled),
    "downloaded signal": on_signal(signals.response_downloaded, panic),
    "open_spider": component("ITEM_PIPELINES", open_spider=lambda: 1 / 0),
    "unknown component": {"ITEM_PIPELINES": {"no.such.Pipeline": 1}},
    "url filter": {"SITECRAWL_URL_FILTER": panic},
}


@pytest.mark.parametrize("settings", FAILURES.values(), ids=FAILURES)
def test_no_failure_hangs_or_keeps_the_lock(save, out, settings):
    with pytest.raises((sitecrawl.CrawlError, ImportError, ZeroDivisionError)):
        save(settings=settings)
    assert save().counts["pages"] == 4


@pytest.mark.parametrize(
    ("settings", "arguments", "missing"),
    [
        ({"DEPTH_LIMIT": 1}, {}, {"/deep": "max_depth"}),
        ({"DEPTH_LIMIT": 1}, {"max_depth": 2}, {}),
        ({"DOWNLOAD_MAXSIZE": 999}, {}, {"/b": "max_size"}),
        ({"DOWNLOAD_TIMEOUT": 0.4, "RETRY_TIMES": 0}, {}, {"/b": "timeout"}),
    ],
)
def test_scrapys_limits_take_effect_and_an_argument_wins(site, save, settings, arguments, missing):
    site["/b"] = Served("B" * 1000, after=30 * ("DOWNLOAD_TIMEOUT" in settings))
    assert left_out(save(settings=settings, **arguments)) == missing


def test_the_limit_per_domain_is_a_ceiling(site, save):
    site.update({"/": a(*(f"/{n}" for n in range(12))), ...: Served("x", after=0.05)})
    save(settings={"CONCURRENT_REQUESTS_PER_DOMAIN": 2})
    assert site.most_in_flight == 2


def test_autothrottle_spaces_the_requests_and_a_stop_does_not_wait_for_it(site, out):
    site["/"] = a(*(f"/{n}" for n in range(30)))
    options = ("-sAUTOTHROTTLE_ENABLED=1", "-sDOWNLOAD_DELAY=0", "-sAUTOTHROTTLE_START_DELAY=0")
    site.update({"/": Served(site["/"], after=0.3), ...: Served("x", after=0.3)})
    command = crawl_command(
        "savesite", *options, "-sAUTOTHROTTLE_TARGET_CONCURRENCY=0.005", start=site.url, out=out
    )
    site["/robots.txt"] = Served(status=404)
    with interruptible([*command, "-sROBOTSTXT_OBEY=0"]) as (crawl, press_ctrl_c):
        until(lambda: contents(out))
        press_ctrl_c() if WINDOWS else crawl.terminate()
        assert crawl.wait(25) == 130 and site.asked == ["/"]


def test_a_setting_with_no_effect_gets_a_warning(save, tmp_path):
    settings = {"HTTPCACHE_ENABLED": 1, "JOBDIR": str(tmp_path / "job"), "REDIRECT_ENABLED": "True"}
    named = re.findall(r"the setting (\w+) has no effect", " ".join(save(settings=settings).notes))
    assert sorted(named) == ["HTTPCACHE_ENABLED", "JOBDIR"] and not (tmp_path / "job").exists()
    with pytest.raises(sitecrawl.UsageError, match="DEPTH_LIMIT=deep"):
        save(settings={"DEPTH_LIMIT": "deep"})


@pytest.mark.parametrize(
    ("start", "options", "reason"),
    [
        ("", [], "finished"),
        ("nothing", [], "failed"),
        ("", ["-amax_pages=2"], "closespider_pagecount"),
        ("slow", ["-amax_time=2"], "closespider_timeout"),
        ("slow", ["-sCLOSESPIDER_ITEMCOUNT=1"], "closespider_itemcount"),
        pytest.param("", ["-O", "/dev/full:jl"], "failed", marks=needs("/dev/full")),
    ],
)
def test_the_finish_reason_is_true(site, out, start, options, reason):
    site.update({"/slow": a("/never"), "/never": Served(after=600)})
    stats = stats_of(
        scrapy_crawl("savesite", "-LINFO", *options, start=site.url + start, out=out, timeout=600)
    )
    assert stats["finish_reason"] == reason


def test_the_usual_stats(site, out):
    site["/b"] = Served(status=500)
    stats = stats_of(scrapy_crawl("savesite", "-LINFO", "-sRETRY_TIMES=1", start=site.url, out=out))
    expected = {
        "downloader/request_count": 6,
        "downloader/response_status_count/200": 3,
        "item_scraped_count": 4,
        "request_depth_max": 2,
        "retry/count": 1,
        "retry/max_reached": 1,
        "robotstxt/response_status_count/404": 1,
        "scheduler/enqueued": 5,
    }
    assert {name: json.loads(stats[name]) for name in expected} == expected


def test_extlinks_reads_sitemaps(site):
    site.update({"/robots.txt": f"Sitemap: {site.url}map.txt", "/map.txt": site.url + "orphan"})
    site["/orphan"] = a("https://o.test/")
    assert [row.url for row in sitecrawl.links(site.url).items] == ["https://o.test/"]


def test_a_page_may_end_inside_a_tag(site, save, out):
    site["/b"] = Served("<p>B<meta", type="text/html")
    assert save().left_out == [] and contents(out)["b.html"] == b"<p>B<meta"
