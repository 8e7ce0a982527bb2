"""Which addresses of a site's latest run need a person, for a refresh that nobody watches."""

from sitecrawl.evidence.refresh import are_many
from sitecrawl.model.reasons import SkipCategory, SkipReason
from sitecrawl.model.records import Selection
from sitecrawl.model.unchecked import REDIRECTED, Unchecked
from sitecrawl.storage.site import SavedSite

# The reasons for which a saved address is out of reach, other than by the user's own choice.
_OUT_OF_REACH = {
    REDIRECTED,
    SkipReason.DENIED.code,
    SkipReason.SIGN_IN.code,
    SkipReason.ROBOTS.code,
    SkipReason.PRIVATE.code,
    SkipReason.REDIRECT_LOOP.code,
}


def find(site: SavedSite, unchecked: list[Unchecked]) -> list[Unchecked]:
    """Return what has failed, the saved addresses that are out of reach, and those that are gone if many are.

    `unchecked` is what the run could not compare. A few pages that are gone are a site's everyday news.
    """
    manifest = site.manifest
    run, _, started, *_ = manifest.runs()[-1]
    ledger = manifest.ledger_of(part for part in manifest.parts() if part.run == run)

    found = {entry.url: entry for entry in unchecked if entry.reason in _OUT_OF_REACH}
    gone = []
    for record in ledger.records(Selection.NOT_DONE):
        if record.reason and record.category is SkipCategory.FAULT:
            found[record.address] = Unchecked(record.address, record.reason.code, record.detail, run)
        elif record.reason is SkipReason.NOT_FOUND and record.change == "gone":
            answers = manifest.answers(record.url)
            if answers and answers[0].fetched >= started:
                gone.append(Unchecked(record.url, record.reason.code, record.detail, run))

    if gone and are_many(len(gone), checked=sum(1 for _ in manifest.file_sizes())):
        return [*found.values(), *gone]
    return list(found.values())
