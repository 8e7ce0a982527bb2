"""`remove`: taking addresses, or whole runs, out of a copy so that none of its files has a trace of them.

Each step leaves a whole copy, and the same command does whatever a kill has left undone:

1. The addresses are put on the list of skips, so that no save brings them back.
2. One commit hides them from every run.
3. The folder is relinked, and then their files are deleted.
4. Their rows are deleted, and then the bodies that no capture has.
5. The search index is deleted, and the manifest is written anew, without its free pages.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sitecrawl.download.partial import PartialFolder
from sitecrawl.model import patterns
from sitecrawl.model.errors import UsageError, writing
from sitecrawl.model.outcome import DONE, INTERRUPTED
from sitecrawl.saving import removal_plan, skipping
from sitecrawl.saving.removal_plan import Plan, Removal
from sitecrawl.storage import disk, layout, text_index
from sitecrawl.storage.erasing import HIDDEN
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import SavedSite, Store
from sitecrawl.storage.skips import Skip, SkipList
from sitecrawl.views.archive import history
from sitecrawl.views.folder.writer import Folder

_RUNS = re.compile(r"(?P<first>\d{1,9})(?:[-–](?P<last>\d{1,9}))?")


# Addresses.


def addresses(folder: Path, typed: str, confirmed: bool) -> Removal:
    """Return what a pattern takes from a copy. Take it only if that is `confirmed`."""
    site_layout, pattern = skipping.site_for(folder, typed)
    if not confirmed:
        with SavedSite(site_layout) as site:
            return _plan(site, pattern).removal

    with Store(site_layout) as store:
        plan = _plan(store, pattern)
        size_before = _size(site_layout)
        _skip_from_now_on(site_layout, pattern, plan)
        _drop_notes(store, plan)

        store.eraser.hide(plan.takes)
        store.manifest.commit()

        _delete_files(store, plan)
        store.eraser.erase_hidden()
        store.manifest.commit()
        _leave_no_trace(store)
    return replace(plan.removal, done=True, freed=max(0, size_before - _size(site_layout)))


def _plan(site: SavedSite, pattern: str) -> Plan:
    """Raise if nothing matches, which is most likely a slip, unless an earlier removal may be unfinished."""
    plan = removal_plan.plan(site, pattern)
    earlier = SkipList(site.layout).find(pattern)
    is_known = plan.removal.urls or any(plan.takes(record.url) for record in site.manifest.records())
    if (
        not is_known
        and not any(map(plan.takes, site.manifest.addresses()))
        and not (earlier and earlier.removed)
    ):
        advice = "" if "*" in pattern else " For a whole folder, end the pattern with /*"
        raise UsageError(f"{site.layout.name} has nothing at {pattern}, so nothing was removed.{advice}")
    return plan


def _skip_from_now_on(site_layout: Layout, pattern: str, plan: Plan) -> None:
    skips = SkipList(site_layout)
    earlier = skips.find(pattern)
    marks = [] if "*" in pattern else [patterns.mark(pattern)]
    marks += earlier.marks if earlier else ()
    marks += map(patterns.mark, sorted(plan.same_pages | plan.own_files))
    bodies = sorted(plan.bodies.union(earlier.bodies if earlier else ()))
    shown = pattern if "*" in pattern else None
    skips.put(pattern, Skip(shown, removed=True, marks=list(dict.fromkeys(marks)), bodies=bodies))


def _drop_notes(store: Store, plan: Plan) -> None:
    """Take the addresses out of the small files beside the manifest."""
    site_layout = store.layout
    with writing(site_layout.state):
        layout.drop_wanted(site_layout, plan.takes)

        if site_layout.partial.is_dir():
            partials = PartialFolder(site_layout.partial, site_layout.staging)
            for record in store.manifest.records():
                if plan.takes(record.url):
                    partials.download(record.requested).drop()

        for result in site_layout.jobs.glob("*/result.json"):  # a job of the app's that has ended
            _clear_job(result.parent)

        for job in (site_layout.out / layout.STATE / "_jobs").glob("*.json"):
            with suppress(ValueError):  # it is no outcome
                if plan.takes(json.loads(job.read_bytes()).get("start") or ""):
                    job.unlink()


def _clear_job(folder: Path) -> None:
    """Delete a job, whose log may name any address. That a refresh has failed must stay known."""
    is_a_refresh = json.loads((folder / "order.json").read_bytes())["kind"] == "refresh"
    has_failed = json.loads((folder / "result.json").read_bytes())["exit_code"] not in (DONE, INTERRUPTED)
    if is_a_refresh and has_failed:
        disk.write_whole(folder / "log.txt", "Error: the last refresh did not work. Try again, to see why.")
    else:
        disk.remove_tree(folder)


def _delete_files(store: Store, plan: Plan) -> None:
    """Delete the hidden files. One that the user has edited goes too, where `prune` would set it aside."""
    with writing(store.layout.root):
        for path in plan.removal.edited:
            disk.remove(str(path))
            with suppress(OSError):  # until a folder is not empty
                os.removedirs(path.parent)

        for file in store.manifest.files(HIDDEN):
            on_disk = store.layout.at(file.path)
            if disk.sha256_of(on_disk) not in (None, file.sha256):
                disk.remove(on_disk)
    Folder(store).update()


# Runs.


def runs(folder: Path, typed: str, confirmed: bool) -> Removal:
    """Return which runs a list such as "1-3,5" takes from a copy. Take them only if that is `confirmed`."""
    sites = history.saved_sites(folder)
    if len(sites) > 1:
        names = " ".join(str(site.root) for site in sites)
        raise UsageError(f"each site numbers its own runs, so name one in place of {folder}: {names}")

    [site_layout] = sites
    if not confirmed:
        with SavedSite(site_layout) as site:
            return _plan_runs(site, typed)

    with Store(site_layout) as store:
        removal = _plan_runs(store, typed)
        size_before = _size(site_layout)
        store.eraser.discard_runs(removal.runs)
        store.manifest.commit()
        _leave_no_trace(store)
    return replace(removal, done=True, freed=max(0, size_before - _size(site_layout)))


def _plan_runs(site: SavedSite, typed: str) -> Removal:
    """A run that is gone already is passed over, so that the same command can finish what a kill has left."""
    ranges = []
    for word in re.sub(r"\s*([-–])\s*", r"\1", typed).replace(",", " ").split() or [""]:
        found = _RUNS.fullmatch(word)
        numbers = range(int(found["first"]), int(found["last"] or found["first"]) + 1) if found else None
        if not numbers:
            raise UsageError(f"invalid runs {typed!r}: give their numbers from history, as in 1-3 or 2,5")
        ranges.append(numbers)

    *earlier, last = (run.id for run in site.manifest.runs())
    if any(numbers[-1] >= last for numbers in ranges):
        advice = f"Its earlier runs end with run {earlier[-1]}" if earlier else "It has no earlier one"
        raise UsageError(f"run {last} is the last of {site.layout.name}, and cannot be removed. {advice}")

    chosen = [number for number in earlier if any(number in numbers for numbers in ranges)]
    return Removal(site.layout.name, runs=chosen, warc_files=removal_plan.warc_files(site))


# Both.


def _leave_no_trace(store: Store) -> None:
    store.wait_for_readers()
    store.remove_spare_bodies()
    with writing(store.layout.state):
        text_index.delete(store.layout)
    store.compact()


def _size(site_layout: Layout) -> int:
    """Return the bytes of a site's folder and of all that is stored for it."""
    total = 0
    for top in (site_layout.root, site_layout.state):
        for parent, _, names in os.walk(top):
            total += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return total
