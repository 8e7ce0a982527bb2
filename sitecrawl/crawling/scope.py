"""Which URLs belong to the crawl.

The site is the start's host, over http or https. Another port (80 and 443 aside) is another site, and
so is a subdomain, unless an argument says otherwise.
"""

from sitecrawl.config import CrawlConfig
from sitecrawl.evidence import actions
from sitecrawl.model import aliases, file_kinds, limits, urls
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.kinds import ASSETS, Kind
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Hint
from sitecrawl.model.urls import Url
from sitecrawl.parsing.secrets import BLANK
from sitecrawl.quirks.trackers import is_tracker
from sitecrawl.storage.skips import SkipList


class Scope:
    """Says which URLs a crawl may request, from its arguments."""

    def __init__(
        self, config: CrawlConfig, *, fetches_assets: bool = True, skips: SkipList | None = None
    ) -> None:
        arguments = config.arguments
        host = urls.host(config.start)
        self.start = config.start
        self.rules = aliases.AliasRules(aliases.dropped(arguments.drop_params))
        self.signed_in = config.signed_in
        self.skips_actions = config.signed_in and arguments.actions == "skip"
        self.takes_foreign_assets = fetches_assets and arguments.assets == "all"
        self.kinds = file_kinds.Choice(arguments.only, arguments.without)
        self.skips = skips  # of the saved site
        self._arguments = arguments
        self._filter = config.url_filter
        self._hosts = {host, *(arguments.hosts or ())}
        self._domain = host.removeprefix("www.") if arguments.scope == "subdomains" else None
        self._folder = urls.target(urls.folder(config.start))

    def is_site(self, url: str) -> bool:
        host = urls.host(url)
        is_in_domain = self._domain is not None and f".{host}".endswith(f".{self._domain}")
        return (is_in_domain or host in self._hosts) and urls.is_web(url)

    def follow_start(self, url: Url) -> bool:
        """Follow a redirect of the start. Return whether it stays on the site."""
        if urls.host(url) == urls.twin(urls.host(self.start)):
            self._hosts.add(urls.host(url))
        stays_in_folder = self.start.endswith("/") and urls.target(url).startswith(self._folder)
        if not stays_in_folder:
            self._folder = urls.target(urls.folder(url))
        return self.is_site(url)

    def clean(self, url: Url) -> Url:
        """Return the identity of a URL of the site: without the parts that are known to change nothing."""
        return self.rules.strip(url) if self.rules.may_apply_to(url) and self.is_site(url) else url

    def without_dropped(self, url: Url) -> Url:
        return self.rules.without_dropped(url) if "?" in url and self.is_site(url) else url

    def spelling(self, address: str, written: str) -> str | None:
        """Return how to request an address that a link spells in another way, if that differs at all."""
        spelling = self.without_dropped(Url(written))
        return spelling if spelling != address and BLANK not in spelling else None

    def offsite(self, url: str, kind: Kind) -> SkipReason | None:
        """Return why the host of a URL may not be asked for it, if it may not."""
        if not urls.is_web(url):
            return SkipReason.NOT_WEB
        if kind in (Kind.PROBE, Kind.ROBOTS) or self.is_site(url):
            return None
        if kind is Kind.OUTSIDE and self._arguments.outside:
            return None
        if kind in ASSETS and (self._arguments.complete or self._arguments.outside) and is_tracker(url):
            return SkipReason.TRACKER
        if kind in ASSETS:
            return None if self.takes_foreign_assets else SkipReason.OTHER_HOST_ASSET
        named = self._arguments.sitemap
        if kind is Kind.SITEMAP and isinstance(named, str) and urls.host(named) == urls.host(url):
            return None
        return SkipReason.OTHER_HOST

    def skipped(self, url: str) -> SkipReason | None:
        """Return why the site's list of skips bars a URL, if it does."""
        return self.skips.reason(url) if self.skips else None

    def barred(self, url: str) -> SkipReason | None:
        """Return why a skip, `exclude` or the URL filter bars a URL, if one does."""
        if reason := self.skipped(url):
            return reason
        if self._arguments.exclude and urls.matches(self._arguments.exclude, url):
            return SkipReason.EXCLUDED
        try:
            return SkipReason.FILTERED if self._filter and not self._filter(url) else None
        except Exception as error:
            raise CrawlError(f"the URL filter failed on {url}: {error!r}") from error

    def refuses(self, url: str, kind: Kind, hint: str | None = None) -> SkipReason | None:
        """Return why a reference of this kind is not followed to `url`, if it is not.

        `scope=path` and `include` choose among pages, so they let a link through whose `hint` says
        that it is a page's download.
        """
        if kind is Kind.MALFORMED:
            return SkipReason.MALFORMED
        if (kind in ASSETS or kind is Kind.GUESS) and not self.kinds.requests(url, kind):
            return self.skipped(url) or SkipReason.OTHER_KIND
        if reason := self.offsite(url, kind) or self.barred(url):
            return reason
        if len(url) > limits.URL_LENGTH:
            return SkipReason.TOO_LONG

        # A picture or a stylesheet does not act, but what a script loads may.
        may_act = self.signed_in and (kind not in ASSETS or kind is Kind.LOADED)
        if kind is Kind.LOGOUT or (may_act and self.logs_out(url)):
            return SkipReason.LOGOUT
        is_an_article = hint in (Hint.ARTICLE, Hint.LISTED)
        if may_act and self.skips_actions and self.is_site(url) and actions.acts(url, is_an_article):
            return SkipReason.ACTION

        return self.narrowed_out(url) if kind is Kind.LINK and hint != Hint.DOWNLOAD else None

    def narrowed_out(self, url: str) -> SkipReason | None:
        """Return why `scope` or `include` leaves out a page, if either does."""
        scope = self._arguments.scope
        if scope == "page" or (scope == "path" and not self._under_folder(url)):
            return SkipReason.OUTSIDE_PATH
        if self._arguments.include and not urls.matches(self._arguments.include, url):
            return SkipReason.NOT_INCLUDED
        return None

    def as_shown(self, url: Url, kind: Kind, hint: str | None) -> Url:
        """Return a link's address, without its tokens if it is one that a signed-in crawl never requests."""
        if not self.signed_in or "?" not in url or not self.is_site(url):
            return url
        is_marked = hint == Hint.ACTION and self.skips_actions
        if is_marked or self.refuses(url, kind, hint) in (SkipReason.ACTION, SkipReason.LOGOUT):
            return Url(actions.without_tokens(url))
        return url

    def logs_out(self, url: str) -> bool:
        return self.signed_in and self.is_site(url) and actions.logs_out(url)

    def _under_folder(self, url: str) -> bool:
        if urls.host(url) in (self._arguments.hosts or ()):
            return True
        return (urls.target(url).partition("?")[0] + "/").startswith(self._folder)
