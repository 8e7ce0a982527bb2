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
from sitecrawl.browser import launch
from sitecrawl.config import COMMAND, CrawlConfig, Invocation, UrlFilter
from sitecrawl.download import auth, connections, login_files
from sitecrawl.download.connections import ClientSettings
from sitecrawl.download.login_files import LoginFile
from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.parsing.secrets import Secrets
from sitecrawl.spiders import stock_settings
from sitecrawl.storage import layout
from sitecrawl.storage.site import last_saved

# The arguments that a refresh does not repeat.
_FOR_ONE_RUN = ("start", "out", "force", "refetch", "prune")
_TLS_VERSIONS = {
    "TLSv1.0": ssl.TLSVersion.TLSv1,
    "TLSv1.1": ssl.TLSVersion.TLSv1_1,
    "TLSv1.2": ssl.TLSVersion.TLSv1_2,
    "TLSv1.3": ssl.TLSVersion.TLSv1_3,
}


def crawl_config(spider: str, given: Mapping[str, object], settings: BaseSettings) -> CrawlConfig:
    """Check the arguments and settings. An argument wins over its setting, and both over the config file."""
    file = _config_file(spider, given, settings)
    start = (
        given.get("start")
        or settings["SITECRAWL_START"]
        or file.given.get("start")
        or os.environ.get("SITECRAWL_START")
    )
    folder, page = _local_start(spider, start, given.get("base_url") or file.given.get("base_url"))

    values = _beneath_the_arguments(settings, file)
    if not folder and not _is_a_preview(start):
        values.pop("base_url", None)  # the file's says nothing of a live site
    _lay_over(values, given)
    values["start"] = None if folder else start
    chosen = arguments.parse(spider, values)
    _check_combinations(chosen, folder)

    notes: list[str] = []
    first = _first_address(spider, chosen, folder, notes)
    chosen = replace(chosen, start=first)
    if settings[config.KEEP]:
        chosen = replace(chosen, keep=arguments.runs(settings[config.KEEP]))
    if chosen.report and chosen.report.is_dir():
        raise UsageError(f"invalid report={chosen.report}: it is a folder; name a file, such as report.html")
    _check_settings(settings)

    further_starts = config.read_url_list(chosen.urls, first.url) if chosen.urls else ()
    usual_headers = settings.getdict("DEFAULT_REQUEST_HEADERS")
    return CrawlConfig(
        start=first.url,
        arguments=chosen,
        url_filter=_url_filter(settings),
        detect_traps=settings.getbool("SITECRAWL_DETECT_TRAPS"),
        rules=f"{settings.getbool('ROBOTSTXT_OBEY')} {settings.getbool('SITECRAWL_ALLOW_PRIVATE')}",
        further_starts=further_starts,
        notes=notes,
        folder=folder,
        headers=file.headers,
        usual_headers={name: str(value) for name, value in usual_headers.items() if value},
        page=page,
        invocation=_invocation(given, settings, file, chosen),
        joins_run=settings.getbool(config.JOINS_RUN),
        leaves_run_open=settings.getbool(config.LEAVES_RUN_OPEN),
    )


def _config_file(spider: str, given: Mapping[str, object], settings: BaseSettings) -> config.ConfigFile:
    """Read the config file. One that was only found in the working folder is not trusted with everything."""
    if _reads_usual_config(given, settings):
        return config.read_config(config.USUAL_CONFIG, spider, is_trusted=False)
    if "config" not in given:
        return config.ConfigFile()

    path = arguments.parse(spider, {"config": given["config"]}).config
    if path:
        return config.read_config(path, spider, is_trusted=True)
    return config.ConfigFile()


def _reads_usual_config(given: Mapping[str, object], settings: BaseSettings) -> bool:
    """Only the `sitecrawl` command looks for a config file unasked."""
    return "config" not in given and bool(settings[COMMAND]) and config.USUAL_CONFIG.is_file()


def _local_start(spider: str, start: object, base_url: object) -> tuple[Path | None, str | None]:
    """Return the folder that a link check starts from, if it does, and the one page in it that was named."""
    path = config.start_path(start) if start and spider == arguments.LINKS else None
    if path and path.is_file():
        return config.top_of(path, arguments.parse(spider, {"base_url": base_url}).base_url)
    return path, None


def _is_a_preview(start: object) -> bool:
    """Return whether a start is on this machine, as a site's preview is before it is published."""
    with suppress(ValueError):
        return urls.is_loopback(urls.hostname(urls.parse_start(str(start)).url))
    return False


def _beneath_the_arguments(settings: BaseSettings, file: config.ConfigFile) -> dict[str, object]:
    """Return the values of the command's defaults, the config file and the settings. The later ones win."""
    values: dict[str, object] = {}
    if settings[COMMAND] == "check":
        values.update(arguments.CHECK_DEFAULTS)
    values.update(file.given)
    values.update(stock_settings.as_arguments(settings))
    return values


def _lay_over(values: dict[str, object], given: Mapping[str, object]) -> None:
    """Add the given arguments. An empty one replaces nothing, but an empty `drop_params` means "none"."""
    for name, value in given.items():
        says_something = value not in (None, "") or (name, value) == ("drop_params", "")
        if says_something or name not in values:
            values[name] = value


def _first_address(
    spider: str, chosen: arguments.Arguments, folder: Path | None, notes: list[str]
) -> urls.Start:
    """Return where the crawl starts. If the user did not say, add a note on where that is."""
    if folder:
        return urls.Start(chosen.base_url or config.UNPUBLISHED, None)
    if chosen.start:
        return chosen.start

    saved = last_saved(chosen.out) if spider == arguments.LINKS else None
    if not saved:
        raise UsageError("no start was given. Usage: `run=URL`")
    notes.append(f"No start was given, so this is the site last saved in {chosen.out}: {saved}")
    return urls.Start(saved, None)


def _check_combinations(chosen: arguments.Arguments, folder: Path | None) -> None:
    if (chosen.sources or chosen.fix) and not chosen.check:
        raise UsageError("`sources=` and `fix=` work on what a check finds: add `check=1`")
    if chosen.sources and not chosen.sources.is_dir():
        raise UsageError(f"invalid sources={chosen.sources}: there is no such folder")
    if chosen.fix and not (chosen.sources or folder):
        raise UsageError("`fix=1` needs files to mend: add `sources=DIR`, or check a folder")
    if chosen.click and not (chosen.render or chosen.complete):
        raise UsageError("`click=` presses things in a browser: add `render=1`")
    if chosen.update_baseline and not chosen.baseline:
        raise UsageError("`update_baseline=1` needs the file to write: add `baseline=FILE`")


def _check_settings(settings: BaseSettings) -> None:
    """Read each setting that components read later, so that a bad one is refused before any work."""
    try:
        client_settings(settings)
        settings.getint("RETRY_TIMES")
        settings.getbool("ROBOTSTXT_OBEY")
        settings.getbool("SITECRAWL_DETECT_TRAPS")
    except ValueError as error:
        raise UsageError(f"a setting is invalid: {error}") from None


def _invocation(
    given: Mapping[str, object], settings: BaseSettings, file: config.ConfigFile, chosen: arguments.Arguments
) -> Invocation:
    """Describe this run so that a refresh can repeat it."""
    needs = ""
    if stock_settings.has_own_code(settings):
        needs = Invocation.CODE
    elif chosen.start and chosen.start.login:
        is_in_the_file = file.given.get("start") and not (given.get("start") or settings["SITECRAWL_START"])
        needs = Invocation.CONFIG if is_in_the_file else Invocation.PASSWORD

    as_given = arguments.as_given({**stock_settings.as_arguments(settings), **given})
    repeated = {name: value for name, value in as_given.items() if name not in _FOR_ONE_RUN}
    usual_config = str(config.USUAL_CONFIG.absolute()) if _reads_usual_config(given, settings) else ""
    return Invocation(repeated, stock_settings.to_repeat(settings), usual_config, needs)


def chromium(config: CrawlConfig, settings: BaseSettings) -> str | None:
    """Return the browser's program, if the arguments call for one."""
    chosen = settings["SITECRAWL_CHROMIUM"] or os.environ.get("SITECRAWL_CHROMIUM")
    if config.arguments.complete:
        return launch.find(chosen, "`complete=1`", ". `assets=all` needs no browser")
    if config.arguments.render:
        return launch.find(chosen, "`render=1`")
    return None


def _url_filter(settings: BaseSettings) -> UrlFilter | None:
    named = settings["SITECRAWL_URL_FILTER"]
    if not named:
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
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE

    if oldest := _tls_version(settings, "DOWNLOAD_TLS_MIN_VERSION"):
        context.minimum_version = oldest
    if newest := _tls_version(settings, "DOWNLOAD_TLS_MAX_VERSION"):
        context.maximum_version = newest
    if ciphers := settings["DOWNLOADER_CLIENT_TLS_CIPHERS"]:
        context.set_ciphers(ciphers)
    if key_log := os.environ.get("SSLKEYLOGFILE"):
        context.keylog_filename = key_log
    return context


def _tls_version(settings: BaseSettings, name: str) -> ssl.TLSVersion | None:
    version = settings[name]
    if version and version not in _TLS_VERSIONS:
        raise UsageError(f"invalid setting {name}={version}: use one of {', '.join(_TLS_VERSIONS)}")
    return _TLS_VERSIONS.get(version)


def secrets(config: CrawlConfig, login: LoginFile) -> Secrets:
    """Gather the password, cookies and headers that no stored page may give away."""
    found = Secrets()
    start = config.arguments.start
    if start and start.login:
        _, password = start.login
        _, encoded_login = auth.basic(start.login).split()
        found.add(password)
        found.add(encoded_login)

    site_hosts = [*urls.twins(config.start), *(config.arguments.hosts or ())]
    hostnames = [urls.hostname(f"//{host}") for host in site_hosts]
    for cookie in login.cookies:
        if any(cookie.is_for(hostname) or cookie.domain.endswith(f".{hostname}") for hostname in hostnames):
            found.add_cookie(cookie.name, cookie.value, is_private=True)

    for values in login.storage.values():
        for name, value in values.items():
            found.add_stored(name, value)

    for name, value in (*config.headers.secrets, *config.usual_headers.items()):
        found.add_header(name, value)
    return found


def login_file(config: CrawlConfig, warnings: list[str]) -> LoginFile:
    """Read the user's file of cookies, and keep only the site's own storage. Warn of what seems amiss."""
    path = config.arguments.cookies
    if not path:
        return LoginFile()
    if layout.is_in_a_copy(path):
        raise UsageError(
            f"invalid cookies={path}: it lies in a copy, and so goes to whoever gets that. Move it"
        )

    found = login_files.read(path)
    site_hosts = {*urls.twins(config.start), *(config.arguments.hosts or ())}
    found.storage = {
        origin: values for origin, values in found.storage.items() if urls.host(origin) in site_hosts
    }

    hostname = urls.hostname(config.start)
    hostnames = hostname, urls.twin(hostname)
    for place, domain in found.odd.items():
        if any(f".{name}".endswith(f".{domain}") for name in hostnames):
            warnings.append(f"Warning: {place} of {path} is no cookie that can be sent, and was passed over.")

    has_a_cookie = any(cookie.is_for(name) for cookie in found.cookies for name in hostnames)
    uses_browser = config.arguments.render or config.arguments.complete
    if not has_a_cookie and not found.storage:
        warnings.append(f"Warning: {path} has no unexpired cookie for {hostname}.")
    elif not has_a_cookie and not uses_browser:
        warnings.append(f"Warning: the login in {path} works only in a browser: add `render=1`.")
    return found
