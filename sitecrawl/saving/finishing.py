"""The end of a save: the run is accepted or refused as a whole, and the folder is made to match."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import refresh
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import NARROWING, SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import Selection
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.saving import summary, unchecked
from sitecrawl.saving.passes import LastRequests
from sitecrawl.storage import layout
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.site import Store
from sitecrawl.storage.view import SiteView
from sitecrawl.views.folder.writer import Folder

_HIDING_MORE = {traits.FILTER_FORM: SkipReason.BEHIND_FORM, traits.UNLISTED_PARTS: SkipReason.FILM_PARTS}


def judge_killed_runs(store: Store) -> str | None:
    """Refuse the runs that were killed since the last that ended, if they found the site gone bad."""
    runs = store.manifest.runs()
    ended = max((run.id for run in runs if run.ended), default=None)
    if not ended or ended == runs[-1].id:
        return None
    if seen := refresh.judge(store, ended + 1, prunes=False, cut_short=True).objection:
        _refuse(store, Folder(store), ended + 1)
    return seen and f"An unfinished run was discarded, as the site looked as if it had gone bad then: {seen}."


def _refuse(store: Store, folder: Folder, run: int) -> None:
    manifest = store.manifest
    folder.delete(manifest.files_since(run))
    manifest.discard_runs_from(run)
    manifest.restore_earlier_pass()
    # No run goes on with this pass. The copy stays unfinished if it was.
    if manifest.fact("unfinished"):
        manifest.set_facts(manifest.runs()[-1].id, unfinished={"refused": True})
    manifest.commit()
    store.remove_spare_bodies()


def finish(store: Store, folder: Folder, crawl: Crawl, last_requests: LastRequests, login: str) -> Outcome:
    run = last_requests.run
    manifest, arguments = store.manifest, crawl.config.arguments
    is_refresh = manifest.runs()[0].id != run
    is_judged = is_refresh and not arguments.force
    seen, news = (
        refresh.judge(store, run, arguments.prune, bool(crawl.course.stop)) if is_judged else (None, None)
    )
    if seen:
        _refuse(store, folder, run)
        advice = "The copy was left as it was. If the site really is like this now, add `force=1`"
        crawl.course.halt(CrawlStop(f"the site looks as if it has gone bad: {seen}. {advice}", FAILED))
        return crawl.outcome(Omissions())
    if is_refresh:
        store.sync()  # no file is replaced on the strength of a body that a power cut could take
    manifest.accept_run(run)
    manifest.forget_earlier_pass()
    gaps = (SkipCategory.FAULT, SkipCategory.LIMIT)
    prunes = (
        arguments.prune
        and not crawl.course.stop
        and all(r.category not in gaps for r in crawl.frontier.reasons())
    )
    if prunes:
        folder.assign_files()
        _prune(folder.view, crawl, run)
    manifest.commit()
    folder.update()
    for url, why in folder.unwritten.items():
        crawl.frontier.leave_out(
            crawl.frontier.get(url) or crawl.enqueue(url, Kind.ASSET, 1),
            UrlSkipped(SkipReason.NOT_WRITTEN, why),
        )
    crawl.frontier.store()
    manifest.set_unchecked(run, unchecked.find(manifest, crawl, run), last_requests.resumed)
    rows = chain(crawl.omissions(), last_requests.omissions(), _unseen(manifest))
    outcome = crawl.outcome(Omissions(rows))
    summary.describe(outcome, store, folder, crawl, prunes)
    if news:
        outcome.notes.append(f"In this refresh, {news}. The history keeps the versions before.")
    manifest.end_run(run, outcome.state, outcome.counts_with_gaps)
    if not crawl.course.stop:
        manifest.set_facts(run, unfinished=None, login=login)
        manifest.remember_unasked()
        if arguments.keep and len(runs := manifest.runs()) > arguments.keep:
            manifest.discard_runs_before(first := runs[-arguments.keep].id)
            outcome.notes.append(f"The runs before run {first} were discarded (`keep={arguments.keep}`).")
    manifest.commit()
    store.sync()
    if is_refresh and not crawl.course.stop:
        store.remove_spare_bodies()
    return outcome


def _unseen(manifest: Manifest) -> Iterator[Omission]:
    """Yield the saved documents behind which more may lie than their links show."""
    for trait, reason in _HIDING_MORE.items():
        for file in manifest.files(f"NOT retired AND instr(traits, '{trait}')"):
            yield Omission(file.capture.url, reason.code, "", None)


def _prune(view: SiteView, crawl: Crawl, run: int) -> None:
    """Take out of the folder's view what the site no longer has, and unused assets."""
    manifest = view.site.manifest
    for record in crawl.frontier.records(Selection.NOT_DONE):
        end = crawl.frontier.chain(record.url)[-1]
        # A redirect that leads nowhere is the server's mistake, and no word that a page has moved.
        if end.reason is SkipReason.REDIRECT_LOOP or end.redirect:
            continue
        if record.change == "gone" or record.reason is SkipReason.NOT_FOUND:
            manifest.prune(record.url, run, but_the_latest=True)
    manifest.prune_retired(run)
    for url in list(_unused(view, crawl)):
        manifest.prune(url, run, but_the_latest=False)


def _unused(view: SiteView, crawl: Crawl) -> Iterator[Url]:
    """Yield the assets that this pass was not led to, and that no document which stays refers to."""
    manifest = view.site.manifest
    guessed_all = crawl.config.arguments.guess and not crawl.frontier.reasons() & NARROWING
    unused = {
        capture.url
        for capture in manifest.documents()
        if capture.kind not in PAGES
        and (guessed_all or capture.kind != Kind.GUESS)
        and not ((record := crawl.frontier.get(capture.url)) and record.referrer)
    }
    unused -= {crawl.scope.clean(url) for url, _ in layout.read_wanted(view.site.layout)}
    resolve = lru_cache(10_000)(lambda url: view.resolve(url).url)
    for capture in manifest.documents() if unused else ():
        staying = [] if capture.url in unused else [capture]
        while staying:
            for url in unused.intersection(map(resolve, staying.pop().link_columns()[0])):
                unused.remove(url)
                staying += filter(None, [view.document(url)])
    yield from unused
