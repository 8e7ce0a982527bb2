"""Choosing the files that `prune` deletes: what the site no longer has, junk, and unused assets."""

import time

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model.captures import PRUNED, Capture
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.reasons import NARROWING, SkipReason
from sitecrawl.model.urls import Url
from sitecrawl.storage import layout
from sitecrawl.storage.site import SavedSite
from sitecrawl.views.folder import SiteFolder


def prune(site: SavedSite, folder: SiteFolder, crawl: Crawl, run: int) -> int:
    """Delete those files, forget the redirects that are gone, and return the number of files."""
    gone, junk = [], []
    for record in crawl.records():
        end = crawl.chain(record.url)[-1]
        # A redirect that leads nowhere is the server's mistake, and no word that a page has moved.
        if end.reason is SkipReason.REDIRECT_LOOP or end.redirect:
            continue
        if record.reason is SkipReason.NOT_FOUND:
            folder.set_redirect(record.url, None)
        if record.change == "gone":
            gone.append(record.url)
        elif record.reason is SkipReason.JUNK and record.url in folder.link_map.paths:
            junk.append(record.url)
    retired = [url for url in folder.link_map.paths if "#" in url]
    unused = _unused(site, folder, crawl, {*gone, *junk, *retired})
    for url in (*junk, *unused):
        site.manifest.add_capture(Capture(url, run, time.time(), PRUNED))
    return folder.delete([*gone, *junk, *retired, *unused])


def _unused(site: SavedSite, folder: SiteFolder, crawl: Crawl, leaving: set[Url]) -> set[Url]:
    """Return the assets that this pass was not led to, and that no file which stays refers to."""
    guessed_all = crawl.config.arguments.guess and not crawl.reasons() & NARROWING
    unused = {
        file.url
        for file in site.manifest.files()
        if file.kind not in PAGES
        and (guessed_all or file.kind != Kind.GUESS)
        and not ((record := crawl.record(file.url)) and record.referrer)
    } - leaving
    unused -= {crawl.scope.clean(url) for url, _ in layout.read_wanted(site.layout)}
    by_path = {folder.link_map.paths[url]: url for url in unused}
    staying = [url for url in folder.link_map.paths if url not in unused and url not in leaving]
    while staying and unused:
        file = folder.file(staying.pop())
        for link in file.outlinks() if file else ():
            if (url := by_path.get((folder.link_map.of(link.url) or "").partition("#")[0])) in unused:
                unused.remove(url)
                staying.append(url)
    return unused
