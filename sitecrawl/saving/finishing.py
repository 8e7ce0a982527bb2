"""The end of a save: the run is accepted or refused as a whole, and the folder is made to match."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import refresh
from sitecrawl.model import parts
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omission, Omissions
from sitecrawl.model.outcome import FAILED, GOOD, INTERRUPTED, CrawlStop, Outcome
from sitecrawl.model.parts import Part
from sitecrawl.model.reasons import BEYOND_A_PART, SkipReason, UrlSkipped
from sitecrawl.saving import pruning, refusing, summary, unchecked
from sitecrawl.saving.last_requests import LastRequests
from sitecrawl.saving.run import SaveRun
from sitecrawl.storage.site import Store
from sitecrawl.storage.skips import SkipList
from sitecrawl.storage.url_table import Ledger
from sitecrawl.views.archive import missing

# With these, one part leaves out what another may have.
_NOT_FOR_THIS_PART = BEYOND_A_PART | {SkipReason.SIGN_IN, SkipReason.DENIED}


def finish(run: SaveRun, crawl: Crawl, last_requests: LastRequests) -> Outcome:
    """End a save that got its start page. One that was cut short is accepted too, and its pass stays open."""
    arguments = crawl.config.arguments
    stop = crawl.course.stop
    if not stop:
        run.part.unfinished = None
        run.part.login = run.login
    if crawl.config.leaves_run_open and not (stop and stop.exit_code == INTERRUPTED):
        return _leave_open(run, crawl, last_requests)

    others = [part for part in run.parts_saved() if part.id != run.part.id]
    saved_parts = [*others, run.part]
    is_cut_short = any(part.unfinished for part in saved_parts)
    ledger = run.manifest.ledger_of(saved_parts)

    minor_losses = None
    if not run.is_first and not arguments.force:
        objection, minor_losses = refresh.judge(run.store, run.number, arguments.prune, is_cut_short)
        if objection:
            refusing.refuse(run.store, run.folder, run.number)
            advice = "The copy was left as it was. If the site really is like this now, add `force=1`"
            crawl.course.halt(
                CrawlStop(f"the site looks as if it has gone bad: {objection}. {advice}", FAILED)
            )
            return crawl.outcome(Omissions())

    to_prune = pruning.safe_parts(run.manifest, saved_parts) if arguments.prune else []
    prunes = bool(to_prune)
    _accept(run, crawl, to_prune)
    _update_folder(run, crawl)
    not_compared = unchecked.find(run.manifest, ledger, crawl.scope, run.number)
    run.manifest.set_unchecked(run.number, not_compared, any(part.resumed for part in saved_parts))

    outcome = _outcome(run, crawl, last_requests)
    summary.describe_news(outcome, run.store)
    summary.describe_folder(outcome, run.folder, crawl, prunes)
    summary.describe_waiting(outcome, run.store, SkipList(run.store.layout))
    if minor_losses:
        outcome.notes.append(f"In this refresh, {minor_losses}. The history keeps the versions before.")

    run.manifest.end_run(run.number, outcome.state, outcome.counts_with_gaps)
    run.store_part()
    if not is_cut_short:
        _forget_covered_passes(run)
        run.manifest.remember_unasked()
        _discard_old_runs(run.store, arguments.keep, outcome)
    run.manifest.commit()
    run.store.sync()
    if not run.is_first and not is_cut_short:
        run.store.remove_spare_bodies()
    return outcome


def _leave_open(run: SaveRun, crawl: Crawl, last_requests: LastRequests) -> Outcome:
    """End the save of one part, and leave the judging of its run to that of the last."""
    run.store_part()
    run.manifest.commit()
    run.store.sync()
    return _outcome(run, crawl, last_requests)


def _outcome(run: SaveRun, crawl: Crawl, last_requests: LastRequests) -> Outcome:
    left_out: Iterable[Omission] = crawl.omissions()
    if run.other_parts:
        other_ledger = run.manifest.ledger_of(run.other_parts)
        left_out = (omission for omission in left_out if not _is_settled_in(other_ledger, omission))

    outcome = crawl.outcome(
        Omissions(chain(left_out, last_requests.omissions(), missing.unseen(run.manifest)))
    )
    summary.describe_copy(outcome, run.store, crawl)
    return outcome


def _is_settled_in(other_ledger: Ledger, omission: Omission) -> bool:
    """Return whether the other parts have seen to an address that lies beyond this one."""
    if omission.skip_reason not in _NOT_FOR_THIS_PART:
        return False
    record = other_ledger.record(omission.url)
    return record is not None and not record.pending and record.reason not in _NOT_FOR_THIS_PART


def _accept(run: SaveRun, crawl: Crawl, to_prune: list[Part]) -> None:
    """Let the run's captures replace the earlier ones, in one commit."""
    if not run.is_first:
        run.store.sync()  # no file is replaced on the strength of a body that a power cut could take
    run.manifest.accept_run(run.number)
    run.manifest.forget_earlier_passes()
    if to_prune:
        run.folder.assign_files()
        pruning.prune(run.view, run.manifest.ledger_of(to_prune), crawl, run.number)
    run.manifest.commit()


def _forget_covered_passes(run: SaveRun) -> None:
    """Drop the ledger and the verdict of each part that this run has saved along with a wider one."""
    site_parts = run.manifest.parts()
    for part in site_parts:
        wider = parts.covering(part, site_parts)
        if wider and wider.run == run.number and part.run != run.number:
            run.manifest.table(part.id).clear()
            part.unfinished = None
            part.result = None
    run.manifest.set_parts(run.number, site_parts)


def _update_folder(run: SaveRun, crawl: Crawl) -> None:
    """Write the files that are due, and put those that cannot be written in the ledger."""
    run.folder.update()
    for url, why in run.folder.installer.unwritten.items():
        record = crawl.frontier.get(url) or crawl.enqueue(url, Kind.ASSET, 1)
        crawl.frontier.leave_out(record, UrlSkipped(SkipReason.NOT_WRITTEN, why))
    crawl.frontier.store()


def _discard_old_runs(store: Store, keep: int | None, outcome: Outcome) -> None:
    """Keep only the last `keep` saves, and say so if any were discarded. Imports always stay."""
    saves = [run.id for run in store.manifest.runs() if not run.source]
    if not keep or len(saves) <= keep:
        return
    store.eraser.discard_runs(saves[:-keep])
    outcome.counts["discarded"] = len(saves) - keep
    outcome.notes.append(f"The runs before run {saves[-keep]} were discarded (`keep={keep}`).")


def record(run: SaveRun, outcome: Outcome) -> None:
    """Store a part's verdict. Once its run has ended, give that the verdict of the part that fared worst."""
    if outcome.verdict:
        gaps = {name: count for name, count in outcome.counts_with_gaps.items() if name not in outcome.counts}
        run.part.result = {**outcome.verdict._asdict(), "state": outcome.state, "gaps": gaps}
        run.store_part()

    has_ended = run.manifest.runs()[-1].ended is not None
    results = [part.result for part in reversed(run.parts_saved()) if part.result]
    if has_ended and results:
        worst = max(results, key=lambda result: (result["state"] != "done", result["tone"] != GOOD))
        all_gaps = sum((Counter(result["gaps"]) for result in results), Counter[str]())
        run.manifest.end_run(run.number, worst["state"], outcome.counts | all_gaps)
        # A fact holds for later runs too, so the verdict names the run that it is of.
        run.manifest.set_facts(run.number, verdict=[run.number, worst["sentence"], worst["tone"]])
    run.manifest.commit()
