"""From Scrapy's settings and a spider's arguments to the plain description of a crawl."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from sitecrawl import arguments, compat
from sitecrawl.crawling import url_list
from sitecrawl.crawling.config import CrawlConfig
from sitecrawl.crawling.scope import UrlFilter
from sitecrawl.download import credentials
from sitecrawl.download.client import ClientSettings
from sitecrawl.download.cookies import Cookie
from sitecrawl.errors import UsageError
from sitecrawl.parsing import urls
from sitecrawl.spiders import stock_settings
from sitecrawl.storage.site import last_saved


def crawl_config(spider: str, given: Mapping[str, object], settings: BaseSettings) -> CrawlConfig:
    """Check the arguments and settings. An argument wins over the setting that stands for it."""
    stock = stock_settings.as_arguments(settings)
    start = given.get("start") or settings["SITECRAWL_START"] or os.environ.get("SITECRAWL_START")
    given = {name: value for name, value in given.items() if value not in (None, "") or name not in stock}
    chosen, notes = arguments.parse(spider, {**stock, **given, "start": start}), []
    if not chosen.start and spider == arguments.LINKS and (saved := last_saved(chosen.out)):
        chosen = replace(chosen, start=urls.Start(saved, None))
        notes.append(f"No start was given, so this is the site last saved in {chosen.out}: {saved}")
    if not chosen.start:
        raise UsageError("no start was given. Usage: `run=URL`")
    if chosen.report and chosen.report.is_dir():
        raise UsageError(f"invalid report={chosen.report}: it is a folder; name a file, such as report.html")
    try:
        client_settings(settings), settings.getint("RETRY_TIMES")
        rules = " ".join(
            str(settings.getbool(name)) for name in ("ROBOTSTXT_OBEY", "SITECRAWL_ALLOW_PRIVATE")
        )
        detect_traps = settings.getbool("SITECRAWL_DETECT_TRAPS")
    except ValueError as error:
        raise UsageError(f"a setting is invalid: {error}") from None
    further = url_list.read(chosen.urls, chosen.start.url) if chosen.urls else ()
    return CrawlConfig(chosen.start.url, chosen, _url_filter(settings), detect_traps, rules, further, notes)


def _url_filter(settings: BaseSettings) -> UrlFilter | None:
    if not (named := settings["SITECRAWL_URL_FILTER"]):
        return None
    try:
        function: UrlFilter = load_object(named)
    except (ImportError, NameError, ValueError, TypeError) as error:
        raise UsageError(f"invalid SITECRAWL_URL_FILTER={named}: {error}") from None
    return function


def client_settings(settings: BaseSettings) -> ClientSettings:
    return ClientSettings(
        max_wait=settings.getfloat("SITECRAWL_MAX_WAIT"),
        allow_private=settings.getbool("SITECRAWL_ALLOW_PRIVATE"),
        tls=partial(compat.tls_context, settings),
    )


def cookies(config: CrawlConfig) -> list[Cookie]:
    if not config.arguments.cookies:
        return []
    hosts = urls.hostname(config.start), urls.twin(urls.hostname(config.start))
    found = credentials.read_cookies(config.arguments.cookies, hosts)
    if not any(cookie.is_for(host) for cookie in found for host in hosts):
        config.notes.append(
            f"{config.arguments.cookies} has no unexpired cookie for {urls.hostname(config.start)}."
        )
    return found
