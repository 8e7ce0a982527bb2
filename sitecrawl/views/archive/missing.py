"""What a copy lacks, by reason."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from sitecrawl.model import omissions
from sitecrawl.model.omissions import Omission
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import Selection
from sitecrawl.parsing import traits
from sitecrawl.storage.manifest import Manifest

# The traits of a document behind which more may lie than its links show, and the reason that says so.
_HIDING_MORE = {traits.FILTER_FORM: SkipReason.BEHIND_FORM, traits.UNLISTED_PARTS: SkipReason.FILM_PARTS}


def by_reason(manifest: Manifest) -> dict[SkipReason, list[Omission]]:
    """Return the ledger's rows of what was left out, and of what may lie behind a saved document."""
    found = defaultdict[SkipReason, list[Omission]](list)
    for omission in chain(omissions.among(manifest.records(Selection.NOT_DONE)), unseen(manifest)):
        found[omission.skip_reason].append(omission)
    return dict(found)


def unseen(manifest: Manifest) -> Iterator[Omission]:
    """Yield the saved documents behind which more may lie than their links show."""
    for trait, reason in _HIDING_MORE.items():
        for file in manifest.files(f"NOT retired AND instr(traits, '{trait}')"):
            yield Omission(file.capture.url, reason.code, "", None)

    for file in manifest.files("NOT retired AND instr(traits, '=')"):
        for reason, detail in traits.unreached_in(file.capture.traits or "").items():
            yield Omission(file.capture.url, reason.code, detail, None)
