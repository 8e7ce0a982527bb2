"""The end of a save: trusting the run or not, then publishing, pruning, relinking and syncing."""

import json

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import refresh
from sitecrawl.mirror import pruning, summary
from sitecrawl.model.captures import Redirect
from sitecrawl.model.kinds import Kind
from sitecrawl.model.omissions import Omissions
from sitecrawl.model.outcome import FAILED, CrawlStop, Outcome
from sitecrawl.model.reasons import SkipCategory, SkipReason, UrlSkipped
from sitecrawl.model.records import Hint, Selection
from sitecrawl.storage.store import Store
from sitecrawl.views.folder import SiteFolder


class RunEnd:
    """Made before a run changes anything, so that it can put things back."""

    def __init__(self, store: Store, folder: SiteFolder, crawl: Crawl) -> None:
        self._store, self._manifest, self._folder, self._crawl = store, store.manifest, folder, crawl
        self._facts, self._redirects = store.manifest.facts(), dict(folder.link_map.redirects)
        self._earlier_runs = store.manifest.runs()

    def finish(self, run: int, login: str) -> Outcome:
        crawl, site = self._crawl, self._store.site
        doubts = self._earlier_runs and not crawl.config.arguments.force
        if doubts and (seen := refresh.objection(site, crawl, run)):
            return self._refuse(run, seen)
        self._folder.publish()
        self._report_unplaced()
        whole = all(
            reason.category not in (SkipCategory.FAULT, SkipCategory.LIMIT) for reason in crawl.reasons()
        )
        prunes = crawl.config.arguments.prune and not crawl.stop and whole
        pruned = pruning.prune(site, self._folder, crawl, run) if prunes else None
        self._lead_junk_to_originals()
        self._folder.relink()
        self._report_unplaced()
        self._folder.write_front_page()
        outcome = crawl.outcome()
        summary.describe(outcome, site, self._folder, crawl, pruned)
        if not crawl.stop:
            self._manifest.set_facts(unfinished=None, login=login)
        crawl.store_records()
        self._manifest.end_run(run, outcome.state, outcome.counts)
        discards = self._keep_runs(outcome)
        self._manifest.commit()
        self._store.flush()
        if self._folder.replaced or discards or any(one.ended is None for one in self._earlier_runs[-1:]):
            self._store.remove_spare_bodies()
        return outcome

    def _refuse(self, run: int, seen: str) -> Outcome:
        self._folder.roll_back(self._redirects)
        self._manifest.discard_run(run)
        self._manifest.set_facts(**dict.fromkeys(self._manifest.facts()) | self._facts)
        # No run goes on with this pass. The copy stays unfinished if it was.
        self._manifest.set_facts(unfinished=self._facts.get("unfinished") and json.dumps({"refused": True}))
        self._manifest.commit()
        self._store.flush()
        self._store.remove_spare_bodies()
        advice = "The copy was left as it was. If the site really is like this now, add `force=1`"
        self._crawl.halt(CrawlStop(f"the site looks as if it has gone bad: {seen}. {advice}", FAILED))
        return self._crawl.outcome(Omissions())

    def _report_unplaced(self) -> None:
        self._store.flush()
        for url, why in self._folder.take_unplaced().items():
            record = self._crawl.record(url) or self._crawl.enqueue(url, Kind.ASSET, 1)
            self._crawl.skip(record, UrlSkipped(SkipReason.NOT_WRITTEN, why))

    def _keep_runs(self, outcome: Outcome) -> bool:
        """Discard the runs past `keep`, after a run that reached its end. Return whether there were any."""
        keep, runs = self._crawl.config.arguments.keep, self._manifest.runs()
        if not keep or len(runs) <= keep or self._crawl.stop:
            return False
        self._manifest.discard_runs_before(runs[-keep].id)
        outcome.notes.append(f"The runs before run {runs[-keep].id} were discarded (`keep={keep}`).")
        return True

    def _lead_junk_to_originals(self) -> None:
        """Make links to a dropped repeat lead to the page that it repeats."""
        if not (junk := self._crawl.junk):
            return
        self._manifest.set_facts(junk=junk.dropped())
        if SkipReason.JUNK not in self._crawl.reasons():
            return
        for record in (r for r in self._crawl.records(Selection.LEFT_OUT) if r.reason is SkipReason.JUNK):
            original = record.referrer if record.hint == Hint.SHORTLINK else junk.original_of(record.url)
            if original and self._folder.link_map.of(original):
                self._folder.set_redirect(record.url, Redirect(original, "", permanent=False))
