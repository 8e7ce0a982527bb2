"""What a save asks for once no link is left to follow, one phase at a time."""

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.mirror import traits
from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.reasons import NARROWING, SkipCategory
from sitecrawl.model.records import State
from sitecrawl.model.urls import Url
from sitecrawl.storage import layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.folder import SiteFolder

MADE_UP_PATH = "sitecrawl/no-such-page"


class LastRequests:
    """The closing phases of one run."""

    def __init__(self, site: SavedSite, folder: SiteFolder, resumed: bool) -> None:
        self._site, self._manifest, self._folder, self._resumed = site, site.manifest, folder, resumed
        self._phases = iter(
            (self._request_damaged, self._request_wanted, self._request_made_up, self._request_strays)
        )

    def queue_next(self, crawl: Crawl) -> bool:
        """Queue the requests of the next phase. Return False if no phase is left."""
        if phase := next(self._phases, None):
            phase(crawl)
        return phase is not None

    def _request_damaged(self, crawl: Crawl) -> None:
        """Request again what an earlier run of this pass saved, if it has been lost or edited since."""
        files = self._manifest.files() if self._resumed else ()
        for url in (file.url for file in files if not self._site.is_intact(file)):
            if (
                (record := crawl.record(url))
                and record.state is State.DONE
                and not self._manifest.next_file(url)
            ):
                crawl.fetch_again(record)

    def _request_wanted(self, crawl: Crawl) -> None:
        """Request what the copy's pages have asked for in vain, unless the site has said that it lacks it."""
        for url, kind in layout.read_wanted(self._site.layout):
            latest = self._manifest.latest_capture(url)
            if not (latest and latest.status >= 400) and not crawl.scope.refuses(url, kind):
                crawl.enqueue(crawl.scope.clean(url), kind, 1)

    def _request_made_up(self, crawl: Crawl) -> None:
        """Learn whether an app's server answers any address with the app's shell."""
        front = crawl.chain(crawl.config.start)[-1].url
        if (
            (file := self._folder.file(front))
            and file.has(traits.SHELL)
            and (file.has(traits.ROUTER) or self._folder.link_map.has_router)
        ):
            crawl.enqueue(Url(urls.folder(front) + MADE_UP_PATH), Kind.MADE_UP, 0)

    def _request_strays(self, crawl: Crawl) -> None:
        """Request the saved URLs that no link has led to, to learn whether they are gone."""
        reasons = crawl.reasons()
        if any(reason.category is SkipCategory.LIMIT for reason in reasons):
            return
        for url in (url for url in self._manifest.file_urls() if not crawl.record(url)):
            if (file := self._folder.file(url)) and not file.retired and crawl.scope.clean(url) == url:
                # Where the crawl was narrowed, an asset may belong to a page that was left out.
                kind = Kind.LINK if reasons & NARROWING else Kind(file.kind)
                if not crawl.scope.refuses(url, kind):
                    crawl.enqueue(url, Kind(file.kind), file.depth)
