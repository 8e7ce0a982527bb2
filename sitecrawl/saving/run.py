"""One run of a save: what it takes over from the runs before, and what it stores as it goes.

A save is of one part of a site. In a refresh, the saves of all its parts share a run: each but the last
leaves it open, with its new versions held, and the last judges and accepts them together.
"""

from dataclasses import asdict

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.model import aliases, parts
from sitecrawl.model.captures import Capture
from sitecrawl.model.errors import CrawlError
from sitecrawl.model.parts import ABANDONED, Part
from sitecrawl.model.records import Resumption, State
from sitecrawl.model.urls import Url
from sitecrawl.saving import passes
from sitecrawl.storage.site import Store
from sitecrawl.views.folder.writer import Folder

# The arguments that choose what a copy holds. A limit is none, as people mean to drop that.
_CHOOSING = ("scope", "hosts", "include", "exclude", "only", "without", "assets", "complete", "render")


class SaveRun:
    """A run that has begun. None of its rows is committed until the start page is in."""

    def __init__(self, store: Store, crawl: Crawl, warc_id: str | None) -> None:
        config = crawl.config
        self.crawl = crawl
        self.store = store
        self.manifest = store.manifest
        self.warc_id = warc_id  # of the WARC file that it writes

        known_parts = self.manifest.parts()
        self.part = parts.with_start(known_parts, config.start)
        self.other_parts = [part for part in known_parts if part is not self.part]
        self.table = self.manifest.table(self.part.id)
        members_parts = [part for part in self.other_parts if passes.has_members_pages(store, part)]
        self._members_ledger = self.manifest.ledger_of(members_parts) if members_parts else None

        runs = self.manifest.runs()
        self._joins = config.joins_run and bool(runs) and runs[-1].ended is None
        # It only ends the run, since the save of a later part has failed to.
        self._has_had_its_turn = self._joins and self.part.run == runs[-1].id

        shape = passes.shape(config, warc_id, crawl.scope.signed_in)
        self.resumes = self._has_had_its_turn or self._decide_on_resuming(shape)
        self.login = passes.login(config)
        # What one visitor was told is unchanged may differ for another.
        earlier_logins = {part.login for part in known_parts}
        has_same_login = self.login == self.part.login if self.part.run else earlier_logins <= {self.login}
        self.trusts_validators = has_same_login and not config.arguments.refetch
        self._recall_facts()

        self.number = runs[-1].id if self._joins else self.manifest.begin_run(config.start)
        self.is_first = not runs or runs[0].id == self.number
        self._note_dropped_arguments()
        self._begin_part(shape)
        self._exchange_rules()

        self.folder = Folder(store, crawl.frontier)
        self.view = self.folder.view
        self.spellings = {} if self.resumes else self.table.spellings()  # those of the pass before
        self.damaged: dict[Url, Capture] = {}  # the versions whose bodies were found to be lost
        self._stored_facts: dict[str, object] = {}

    def _decide_on_resuming(self, shape: dict[str, object]) -> bool:
        """Return whether this run goes on with an unfinished pass. If it cannot, tell the user why."""
        config = self.crawl.config
        unfinished = self.part.unfinished
        if not unfinished or not self.part.can_resume or config.arguments.refetch:
            return False
        if unfinished.items() <= shape.items():
            return True

        others = ", ".join(name for name, value in unfinished.items() if shape.get(name) != value)
        config.notes.append(f"This run began anew, as the unfinished one differed in: {others}.")
        return False

    def _recall_facts(self) -> None:
        """Give the crawl what earlier runs have learnt. Raise if it lacks the login that they had."""
        crawl = self.crawl
        crawl.finder.prefixes.update(self.manifest.fact("prefixes") or {})
        crawl.judge.reader.novelty.volatile.update(self.manifest.fact("volatile") or ())
        crawl.judge.guard.acting.update(self.manifest.fact("acting") or {})

        login = crawl.judge.login
        has_members_pages = passes.has_members_pages(self.store, self.part)
        login.must_be_member = has_members_pages and not crawl.config.arguments.force
        login.witness = self.part.member if isinstance(self.part.member, str) else None
        if login.must_be_member and not crawl.scope.signed_in:
            advice = "Give `cookies=FILE` again; `force=1` saves the site as a stranger sees it"
            raise CrawlError(f"the copy was saved while signed in, and this run is not. {advice}")

    def _note_dropped_arguments(self) -> None:
        """A save replaces its part's arguments, which surprises whoever only meant to add one."""
        config = self.crawl.config
        earlier = (self.part.invocation or {}).get("arguments", {})
        dropped = [name for name in _CHOOSING if name in earlier and name not in config.invocation.arguments]
        if dropped:
            names = " and ".join(f"`{name}=`" for name in dropped)
            config.notes.append(
                f"The save before had {names}, and this one has not. Refreshes repeat this one."
            )

    def _begin_part(self, shape: dict[str, object]) -> None:
        """Store the part with the arguments of this run, which replace its earlier ones."""
        config = self.crawl.config
        arguments = config.arguments
        part = self.part
        if not self._has_had_its_turn:
            part.resumed = self.resumes
        part.run = self.number
        part.invocation = asdict(config.invocation)
        part.unfinished = shape
        part.signed_in = self.crawl.scope.signed_in
        part.result = None

        has_limit = arguments.max_pages or arguments.max_depth is not None
        part.is_whole_site = not (has_limit or arguments.scope in ("path", "page") or arguments.include)

        self.store_part()
        signed_in = any(part.signed_in for part in self.manifest.parts())
        self.manifest.set_facts(self.number, signed_in=signed_in, rewrite=arguments.rewrite)

    def store_part(self) -> None:
        self.manifest.put_part(self.number, self.part)

    def parts_saved(self) -> list[Part]:
        """Return the parts that this run has saved so far."""
        return [part for part in self.manifest.parts() if part.run == self.number]

    def belongs_to_a_member(self, url: Url) -> bool:
        """Return whether another part has saved a URL for a member, whose version this run must leave."""
        crawl = self.crawl
        if not self._members_ledger or crawl.judge.login.is_member or crawl.config.arguments.force:
            return False
        record = self._members_ledger.record(url)
        return record is not None and record.state is State.DONE

    def _exchange_rules(self) -> None:
        """Store the alias rules of the arguments, and give the crawl those that comparisons have shown."""
        rules = self.crawl.scope.rules
        self.manifest.add_alias_rules(rules.take_unstored(), self.number)
        rules.add(*(rule for rule in self.manifest.alias_rules() if rule.part in aliases.COMPARED))
        rules.take_unstored()  # those came from the manifest

    def take_up_pass(self) -> Resumption | None:
        """Return the unfinished pass that this run goes on with, or else begin a new one."""
        if self.resumes:
            resumption = passes.resumption(self.store, self.table)
            if not self._has_had_its_turn:
                self.manifest.note_resumed(self.number, self.part, resumption.again)
            return resumption

        if not self._joins:
            self._drop_killed_passes()
        self.table.begin_pass()
        self.manifest.set_facts(self.number, ledger=True)
        return None

    def _drop_killed_passes(self) -> None:
        """Forget what killed runs hold. The other parts that they saved must then begin anew too."""
        self.manifest.drop_held()
        killed = {run.id for run in self.manifest.runs() if run.ended is None}
        for part in self.other_parts:
            if part.run in killed:
                part.unfinished = ABANDONED
                part.result = None
        self.manifest.set_parts(self.number, [*self.other_parts, self.part])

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
        crawl = self.crawl
        facts: dict[str, object] = {
            "prefixes": dict(crawl.finder.prefixes),
            "volatile": sorted(crawl.judge.reader.novelty.volatile.items()),
            "acting": dict(crawl.judge.guard.acting) or None,
        }
        if facts != self._stored_facts:
            self.manifest.set_facts(self.number, **facts)
            self._stored_facts = facts

        self._store_membership()
        self.manifest.commit()
        self.store.tick()

    def _store_membership(self) -> None:
        login = self.crawl.judge.login
        member = self.part.member
        if login.is_member:
            member = login.witness
        elif not login.must_be_member:
            member = False

        if member != self.part.member:
            self.part.member = member
            self.store_part()
