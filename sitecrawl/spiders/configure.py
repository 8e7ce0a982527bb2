"""From Scrapy's settings and a spider's arguments to the plain description of a crawl."""

import os
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from sitecrawl import arguments, config
from sitecrawl.config import COMMAND, CrawlConfig, Invocation, UrlFilter
from sitecrawl.download import auth, connections, cookie_sources
from sitecrawl.download.connections import ClientSettings
from sitecrawl.download.cookies import Cookie
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing.secrets import Secrets
from sitecrawl.spiders import stock_settings
from sitecrawl.storage.site import last_saved

_FOR_ONE_RUN = ("start", "out", "force", "refetch", "prune")
_TLS_VERSIONS = ("TLSv1.0", "TLSv1.1", "TLSv1.2", "TLSv1.3")


def crawl_config(spider: str, given: Mapping[str, object], settings: BaseSettings) -> CrawlConfig:
    """Check the arguments and settings. An argument wins over its setting, and both over the config file."""
    file, notes = _config_file(spider, given, settings), []
    start = (
        given.get("start")
        or settings["SITECRAWL_START"]
        or file.given.get("start")
        or os.environ.get("SITECRAWL_START")
    )
    folder, page = config.start_path(start) if start and spider == arguments.LINKS else None, None
    if folder and folder.is_file():
        published = arguments.parse(spider, {"base_url": given.get("base_url") or file.given.get("base_url")})
        folder, page = config.top_of(folder, published.base_url)
    defaults = arguments.CHECK_DEFAULTS if settings[COMMAND] == "check" else {}
    merged = {**defaults, **file.given, **stock_settings.as_arguments(settings)}
    if not folder and not _is_a_preview(start):
        merged.pop("base_url", None)  # the file's says nothing of a live site
    for name, value in given.items():
        if name not in merged or value not in (None, "") or (name, value) == ("drop_params", ""):
            merged[name] = value
    chosen = arguments.parse(spider, merged | {"start": None if folder else start})
    if folder:
        chosen = replace(chosen, start=urls.Start(chosen.base_url or config.UNPUBLISHED, None))
    _check_mending(chosen, folder)
    if chosen.update_baseline and not chosen.baseline:
        raise UsageError("`update_baseline=1` needs the file to write: add `baseline=FILE`")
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
    further = config.read_url_list(chosen.urls, chosen.start.url) if chosen.urls else ()
    return CrawlConfig(
        chosen.start.url,
        chosen,
        _url_filter(settings),
        detect_traps,
        rules,
        further,
        notes,
        folder,
        file.headers,
        {name: str(value) for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items() if value},
        page,
        _invocation(given, settings, file, chosen),
    )


def _is_a_preview(start: object) -> bool:
    with suppress(ValueError):
        return urls.is_loopback(urls.hostname(urls.parse_start(str(start)).url))
    return False


def _check_mending(chosen: arguments.Arguments, folder: Path | None) -> None:
    if (chosen.sources or chosen.fix) and not chosen.check:
        raise UsageError("`sources=` and `fix=` work on what a check finds: add `check=1`")
    if chosen.sources and not chosen.sources.is_dir():
        raise UsageError(f"invalid sources={chosen.sources}: there is no such folder")
    if chosen.fix and not (chosen.sources or folder):
        raise UsageError("`fix=1` needs files to mend: add `sources=DIR`, or check a folder")


def _invocation(
    given: Mapping[str, object], settings: BaseSettings, file: config.ConfigFile, chosen: arguments.Arguments
) -> Invocation:
    repeated = arguments.as_given({**stock_settings.as_arguments(settings), **given})
    needs = ""
    if chosen.start and chosen.start.login:
        is_in_the_file = file.given.get("start") and not (given.get("start") or settings["SITECRAWL_START"])
        needs = Invocation.CONFIG if is_in_the_file else Invocation.PASSWORD
    reads_usual = "config" not in given and settings[COMMAND] and config.USUAL_CONFIG.is_file()
    return Invocation(
        {name: value for name, value in repeated.items() if name not in _FOR_ONE_RUN},
        stock_settings.to_repeat(settings),
        str(config.USUAL_CONFIG.absolute()) if reads_usual else "",
        Invocation.CODE if stock_settings.has_own_code(settings) else needs,
    )


def _config_file(spider: str, given: Mapping[str, object], settings: BaseSettings) -> config.ConfigFile:
    if "config" in given:
        path = arguments.parse(spider, {"config": given["config"]}).config
    else:
        path = config.USUAL_CONFIG if settings[COMMAND] and config.USUAL_CONFIG.is_file() else None
    return config.read_config(path, spider, is_trusted="config" in given) if path else config.ConfigFile()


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
        tls=lambda: connections.with_roots(tls_context(settings)),
    )


def tls_context(settings: BaseSettings) -> ssl.SSLContext:
    """Return the context that Scrapy's TLS settings describe."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
        context.load_default_certs()
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    for limit, name in (
        ("minimum_version", "DOWNLOAD_TLS_MIN_VERSION"),
        ("maximum_version", "DOWNLOAD_TLS_MAX_VERSION"),
    ):
        if version := settings[name]:
            if version not in _TLS_VERSIONS:
                raise UsageError(f"invalid setting {name}={version}: use one of {', '.join(_TLS_VERSIONS)}")
            setattr(context, limit, ssl.TLSVersion[version.removesuffix(".0").replace(".", "_")])
    if ciphers := settings["DOWNLOADER_CLIENT_TLS_CIPHERS"]:
        context.set_ciphers(ciphers)
    if key_log := os.environ.get("SSLKEYLOGFILE"):
        context.keylog_filename = key_log
    return context


def secrets(config: CrawlConfig, cookies: list[Cookie]) -> Secrets:
    found, start = Secrets(), config.arguments.start
    if start and start.login:
        found.add(start.login[1])
        found.add(auth.basic(start.login).split()[1])
    hosts = [
        urls.hostname("//" + host) for host in (*urls.twins(config.start), *(config.arguments.hosts or ()))
    ]
    for cookie in cookies:
        if any(cookie.is_for(host) or cookie.domain.endswith(f".{host}") for host in hosts):
            found.add_cookie(cookie.name, cookie.value, is_private=True)
    for name, value in (*config.headers.secrets, *config.usual_headers.items()):
        found.add_header(name, value)
    return found


def cookies(config: CrawlConfig, warnings: list[str]) -> list[Cookie]:
    if not config.arguments.cookies:
        return []
    hosts = urls.hostname(config.start), urls.twin(urls.hostname(config.start))
    found = cookie_sources.read_cookies(config.arguments.cookies, hosts)
    if not any(cookie.is_for(host) for cookie in found for host in hosts):
        warnings.append(
            f"Warning: {config.arguments.cookies} has no unexpired cookie for {urls.hostname(config.start)}."
        )
    return found
