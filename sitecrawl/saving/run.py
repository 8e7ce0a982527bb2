"""One run of a save: what it takes over from the runs before, and what it stores as it goes.

A fact holds until a later run replaces it. The fact `unfinished` is the `passes.shape` of an open pass,
None once the pass is finished, and {"refused": True} if the copy is unfinished but no run may go on with it.
"""

from dataclasses import asdict

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model import aliases
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.records import Resumption
from sitecrawl.model.urls import Url
from sitecrawl.saving import passes
from sitecrawl.storage.site import Store
from sitecrawl.views.folder.writer import Folder


class SaveRun:
    """A run that has begun. None of its rows is committed until the start page is in."""

    def __init__(self, store: Store, crawl: Crawl, warc_id: str | None) -> None:
        config = crawl.config
        self.crawl = crawl
        self.store = store
        self.manifest = store.manifest
        self.warc_id = warc_id  # of the WARC file that it writes

        shape = passes.shape(config, warc_id, crawl.scope.signed_in)
        self.resumes = self._decide_on_resuming(shape)
        self.login = passes.login(config)
        # What one visitor was told is unchanged may differ for another.
        has_same_login = self.login == (self.manifest.fact("login") or "")
        self.trusts_validators = has_same_login and not config.arguments.refetch
        self._recall_facts()

        self.number = self.manifest.begin_run(config.start)
        self.is_first = self.manifest.runs()[0].id == self.number
        self.manifest.set_facts(
            self.number,
            unfinished=shape,
            signed_in=crawl.scope.signed_in,
            rewrite=config.arguments.rewrite,
            invocation=asdict(config.invocation),
        )
        self._exchange_rules()

        self.folder = Folder(store, crawl.frontier)
        self.view = self.folder.view
        self.spellings = {} if self.resumes else self.manifest.spellings()  # those of the pass before
        self.damaged: dict[Url, Capture] = {}  # the versions whose bodies were found to be lost
        self._stored_facts: dict[str, object] = {}

    def _decide_on_resuming(self, shape: dict[str, object]) -> bool:
        """Return whether this run goes on with an unfinished pass. If it cannot, tell the user why."""
        config = self.crawl.config
        unfinished = self.manifest.fact("unfinished")
        if not unfinished or config.arguments.refetch:
            return False
        if unfinished.items() <= shape.items():
            return True

        if "start" in unfinished:  # else that pass was refused, and no run goes on with it
            others = ", ".join(name for name, value in unfinished.items() if shape.get(name) != value)
            config.notes.append(f"This run began anew, as the unfinished one differed in: {others}.")
        return False

    def _recall_facts(self) -> None:
        """Give the crawl what earlier runs have learnt. Raise if it lacks the login that they had."""
        crawl = self.crawl
        crawl.finder.prefixes.update(self.manifest.fact("prefixes") or {})
        crawl.judge.reader.novelty.volatile.update(self.manifest.fact("volatile") or ())

        login = crawl.judge.login
        login.must_be_member = not crawl.config.arguments.force and passes.has_members_pages(self.store)
        login.witness = self.manifest.fact("member") or None
        if login.must_be_member and not crawl.scope.signed_in:
            advice = "Give `cookies=FILE` again; `force=1` saves the site as a stranger sees it"
            raise CrawlError(f"the copy was saved while signed in, and this run is not. {advice}")

    def _exchange_rules(self) -> None:
        """Store the alias rules of the arguments, and give the crawl those that comparisons have shown."""
        rules = self.crawl.scope.rules
        self.manifest.add_alias_rules(rules.take_unstored(), self.number)
        rules.add(*(rule for rule in self.manifest.alias_rules() if rule.part in aliases.COMPARED))
        rules.take_unstored()  # those came from the manifest

    def take_up_pass(self) -> Resumption | None:
        """Return the unfinished pass that this run goes on with, or else begin a new one."""
        if self.resumes:
            resumption = passes.resumption(self.store)
            self.manifest.note_resumed(self.number, resumption.again)
            return resumption

        self.manifest.drop_held()
        self.manifest.begin_pass()
        self.manifest.set_facts(self.number, ledger=True)
        return None

    def store_progress(self) -> None:
        """Write the crawl's records and new rules to the manifest, to be part of the next commit."""
        self.crawl.frontier.store()
        if new_rules := self.crawl.scope.rules.take_unstored():
            self.manifest.add_alias_rules(new_rules, self.number)
            self.view.rules.add(*new_rules)
            self.folder.links.forget_all()

    def checkpoint(self) -> None:
        """Commit all that a resumed run would need."""
        self.store_progress()
        facts = self._learnt_facts()
        if facts != self._stored_facts:
            self.manifest.set_facts(self.number, **facts)
            self._stored_facts = facts
        self.manifest.commit()
        self.store.tick()

    def _learnt_facts(self) -> dict[str, object]:
        crawl = self.crawl
        facts: dict[str, object] = {
            "prefixes": dict(crawl.finder.prefixes),
            "volatile": sorted(crawl.judge.reader.novelty.volatile.items()),
        }
        login = crawl.judge.login
        if login.is_member:
            facts["member"] = login.witness
        elif not login.must_be_member:
            facts["member"] = False
        return facts
