"""The end of a save: the run is accepted or refused as a whole, and the folder is made to match."""

from collections.abc import Iterator
from itertools import chain

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import refresh
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipReason, UrlSkipped
from sitecrawl.parsing import traits
from sitecrawl.saving import pruning, summary, unchecked
from sitecrawl.saving.last_requests import LastRequests
from sitecrawl.saving.run import SaveRun
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.site import Store
from sitecrawl.views.folder.writer import Folder

# The traits of a document behind which more may lie than its links show, and the reason that says so.
_HIDING_MORE = {traits.FILTER_FORM: SkipReason.BEHIND_FORM, traits.UNLISTED_PARTS: SkipReason.FILM_PARTS}


def finish(run: SaveRun, crawl: Crawl, last_requests: LastRequests) -> Outcome:
    """End a run that got its start page. One that was cut short is accepted too, and leaves its pass open."""
    arguments = crawl.config.arguments
    is_cut_short = crawl.course.stop is not None

    minor_losses = None
    if not run.is_first and not arguments.force:
        objection, minor_losses = refresh.judge(run.store, run.number, arguments.prune, is_cut_short)
        if objection:
            _refuse(run.store, run.folder, run.number)
            advice = "The copy was left as it was. If the site really is like this now, add `force=1`"
            crawl.course.halt(
                CrawlStop(f"the site looks as if it has gone bad: {objection}. {advice}", FAILED)
            )
            return crawl.outcome(Omissions())

    prunes = arguments.prune and pruning.is_safe(crawl)
    _accept(run, crawl, prunes)
    _update_folder(run, crawl)
    run.manifest.set_unchecked(run.number, unchecked.find(run.manifest, crawl, run.number), run.resumes)

    left_out = chain(crawl.omissions(), last_requests.omissions(), _unseen(run.manifest))
    outcome = crawl.outcome(Omissions(left_out))
    summary.describe(outcome, run.store, run.folder, crawl, prunes)
    if minor_losses:
        outcome.notes.append(f"In this refresh, {minor_losses}. The history keeps the versions before.")

    run.manifest.end_run(run.number, outcome.state, outcome.counts_with_gaps)
    if not is_cut_short:
        run.manifest.set_facts(run.number, unfinished=None, login=run.login)
        run.manifest.remember_unasked()
        outcome.notes += _discard_old_runs(run.manifest, arguments.keep)
    run.manifest.commit()
    run.store.sync()
    if not run.is_first and not is_cut_short:
        run.store.remove_spare_bodies()
    return outcome


def _accept(run: SaveRun, crawl: Crawl, prunes: bool) -> None:
    """Let the run's captures replace the earlier ones, in one commit."""
    if not run.is_first:
        run.store.sync()  # no file is replaced on the strength of a body that a power cut could take
    run.manifest.accept_run(run.number)
    run.manifest.forget_earlier_pass()
    if prunes:
        run.folder.assign_files()
        pruning.prune(run.view, crawl, run.number)
    run.manifest.commit()


def _update_folder(run: SaveRun, crawl: Crawl) -> None:
    """Write the files that are due, and put those that cannot be written in the ledger."""
    run.folder.update()
    for url, why in run.folder.installer.unwritten.items():
        record = crawl.frontier.get(url) or crawl.enqueue(url, Kind.ASSET, 1)
        crawl.frontier.leave_out(record, UrlSkipped(SkipReason.NOT_WRITTEN, why))
    crawl.frontier.store()


def _unseen(manifest: Manifest) -> Iterator[Omission]:
    """Yield the saved documents behind which more may lie than their links show."""
    for trait, reason in _HIDING_MORE.items():
        for file in manifest.files(f"NOT retired AND instr(traits, '{trait}')"):
            yield Omission(file.capture.url, reason.code, "", None)


def _discard_old_runs(manifest: Manifest, keep: int | None) -> list[str]:
    """Keep only the last `keep` runs. Return a note for the user if any were discarded."""
    runs = manifest.runs()
    if not keep or len(runs) <= keep:
        return []
    first_kept = runs[-keep].id
    manifest.discard_runs_before(first_kept)
    return [f"The runs before run {first_kept} were discarded (`keep={keep}`)."]


def refuse_bad_killed_runs(store: Store) -> list[str]:
    """Judge the runs that were killed since the last that ended. Return a note if they are refused.

    Their new files are already in the folder, and a resumed run would accept the captures that they hold.
    """
    runs = store.manifest.runs()
    last_ended = max((run.id for run in runs if run.ended), default=None)
    if not last_ended or last_ended == runs[-1].id:
        return []

    first_killed = last_ended + 1
    objection = refresh.judge(store, first_killed, prunes=False, cut_short=True).objection
    if not objection:
        return []
    _refuse(store, Folder(store), first_killed)
    return [f"An unfinished run was discarded, as the site looked as if it had gone bad then: {objection}."]


def _refuse(store: Store, folder: Folder, run: int) -> None:
    """Undo a run and any after it."""
    manifest = store.manifest
    folder.delete(manifest.files_since(run))
    manifest.discard_runs_from(run)
    manifest.restore_earlier_pass()
    # No run goes on with this pass. The copy stays unfinished if it was.
    if manifest.fact("unfinished"):
        manifest.set_facts(manifest.runs()[-1].id, unfinished={"refused": True})
    manifest.commit()
    store.remove_spare_bodies()
