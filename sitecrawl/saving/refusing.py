"""Undoing a run in which the site looked as if it had gone bad."""

from sitecrawl.evidence import refresh
from sitecrawl.model.parts import ABANDONED
from sitecrawl.storage.site import Store
from sitecrawl.views.folder.writer import Folder


def refuse_bad_killed_runs(store: Store) -> list[str]:
    """Judge the runs that were killed since the last that ended. Return a note if they are refused.

    Their new files are already in the folder, and a resumed run would accept the captures that they hold.
    """
    runs = store.manifest.runs()
    last_ended = max((run.id for run in runs if run.ended), default=None)
    if not last_ended or last_ended == runs[-1].id:
        return []

    first_killed = min(run.id for run in runs if run.id > last_ended)
    objection = refresh.judge(store, first_killed, prunes=False, cut_short=True).objection
    if not objection:
        return []
    refuse(store, Folder(store), first_killed)
    return [f"An unfinished run was discarded, as the site looked as if it had gone bad then: {objection}."]


def refuse(store: Store, folder: Folder, run: int) -> None:
    """Undo a run and any after it."""
    manifest = store.manifest
    refused_parts = {part.id for part in manifest.parts() if part.run >= run}
    folder.delete(manifest.files_since(run))
    manifest.discard_runs_from(run)
    manifest.restore_earlier_passes()

    # No run goes on with these passes. A part stays unfinished if it was.
    site_parts = manifest.parts()
    for part in site_parts:
        if part.unfinished and part.id in refused_parts:
            part.unfinished = ABANDONED
    manifest.set_parts(manifest.runs()[-1].id, site_parts)
    manifest.commit()
    store.remove_spare_bodies()
