"""`prune=1`: taking out of the folder's view what the site no longer has. The history keeps it."""

from functools import lru_cache

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.parts import Part
from sitecrawl.model.reasons import NARROWING, SkipCategory, SkipReason
from sitecrawl.model.records import Selection
from sitecrawl.model.urls import Url
from sitecrawl.storage import layout
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.url_table import Ledger
from sitecrawl.storage.view import SiteView

# Links whose ends are remembered. It bounds memory, and holds the menus that every page repeats.
_REMEMBERED_LINKS = 10_000


def safe_parts(manifest: Manifest, saved: list[Part]) -> list[Part]:
    """Return those of a run's parts that no limit has cut short. After a stop or a fault, none is safe."""
    if any(part.unfinished for part in saved) or _has(manifest.ledger_of(saved), SkipCategory.FAULT):
        return []
    return [part for part in saved if not _has(manifest.table(part.id), SkipCategory.LIMIT)]


def _has(ledger: Ledger, category: SkipCategory) -> bool:
    return any(reason.category is category for reason in ledger.reasons())


def prune(view: SiteView, ledger: Ledger, crawl: Crawl, run: int) -> None:
    """Prune what the site says is gone, the files that others have replaced, and unused assets.

    `ledger` is that of the parts to prune.
    """
    manifest = view.site.manifest
    for record in ledger.records(Selection.NOT_DONE):
        # A redirect that leads nowhere is the server's mistake, and no word that a page has moved.
        end = ledger.chain(record.url)[-1]
        if end.reason is SkipReason.REDIRECT_LOOP or end.redirect:
            continue
        if record.change == "gone" or record.reason is SkipReason.NOT_FOUND:
            manifest.prune(record.url, run, but_the_latest=True)

    manifest.prune_retired(run)

    for url in _unreferenced(view, _unmet_assets(view, crawl)):
        manifest.prune(url, run, but_the_latest=False)


def _unmet_assets(view: SiteView, crawl: Crawl) -> set[Url]:
    """Return the saved assets that no document of any part has led to, and that are not wanted."""
    manifest = view.site.manifest
    guessed_all = crawl.config.arguments.guess and not manifest.reasons() & NARROWING
    unmet = set()
    for capture in manifest.documents():
        if capture.kind in PAGES or (capture.kind == Kind.GUESS and not guessed_all):
            continue
        record = manifest.record(capture.url)
        if not record or not record.referrer:
            unmet.add(capture.url)

    wanted = {crawl.scope.clean(url) for url, _ in layout.read_wanted(view.site.layout)}
    return unmet - wanted


def _unreferenced(view: SiteView, assets: set[Url]) -> set[Url]:
    """Return those of some assets that no document which stays refers to, even by way of another of them."""
    if not assets:
        return set()

    @lru_cache(_REMEMBERED_LINKS)
    def end_of(link: Url) -> Url:
        return view.resolve(link).url

    unreferenced = set(assets)
    for capture in view.site.manifest.documents():
        if capture.url in unreferenced:
            continue
        to_read = [capture]
        while to_read:
            links = to_read.pop().link_columns()[0]
            for url in unreferenced.intersection(map(end_of, links)):
                unreferenced.remove(url)
                if asset := view.document(url):
                    to_read.append(asset)
    return unreferenced
