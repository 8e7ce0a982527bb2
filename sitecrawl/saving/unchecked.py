"""Finding what a run could not compare with the site, from the fates of the URLs that the copy has."""

from collections.abc import Iterator

from sitecrawl.crawling.scope import Scope
from sitecrawl.evidence import stand_ins
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.reasons import BEYOND_A_PART, SkipReason
from sitecrawl.model.records import State, UrlRecord, end_of
from sitecrawl.model.unchecked import OTHER_PART, REDIRECTED, UNUSED, Unchecked
from sitecrawl.model.urls import Url
from sitecrawl.storage.manifest import Manifest
from sitecrawl.storage.url_table import Ledger


def find(manifest: Manifest, ledger: Ledger, scope: Scope, run: int) -> Iterator[Unchecked]:
    """Yield the files for which a run got neither a document nor word that they are gone.

    `ledger` is that of the parts that it has saved.
    """
    for url in ledger.files_not_done():
        record = ledger.record(url)
        if record and record.reason in BEYOND_A_PART and _is_done_in(manifest, url):
            record = None
        cause = _cause(ledger, record) if record else _cause_of_unmet(manifest, scope, url)
        if cause:
            yield Unchecked(url, *cause, since=run)


def _is_done_in(ledger: Ledger, url: Url) -> bool:
    record = ledger.record(url)
    return record is not None and record.state is State.DONE


def _cause(ledger: Ledger, record: UrlRecord) -> tuple[str, str] | None:
    """Return a reason's code and its detail."""
    if record.pending:
        return SkipReason.NOT_YET.code, ""
    if record.redirect and record.status not in PERMANENT:
        end = end_of(record, ledger.record).url
        reason = SkipReason.SIGN_IN.code if stand_ins.names_a_sign_in(end) else REDIRECTED
        return reason, f"it leads to {end.partition('?')[0]}"
    if record.reason in (None, SkipReason.NOT_FOUND):
        return None
    assert record.reason
    return record.reason.code, record.detail


def _cause_of_unmet(manifest: Manifest, scope: Scope, url: Url) -> tuple[str, str] | None:
    if scope.clean(url) != url:  # it is known under another address now
        return None
    if manifest.has_record(url):
        return OTHER_PART, ""
    kind = Kind.LINK if scope.is_site(url) else Kind.ASSET
    reason = scope.refuses(url, kind) or SkipReason.NOT_YET
    file = manifest.file(url)
    if reason is scope.narrowed_out(url) and file and file.capture.kind not in PAGES:
        return UNUSED, ""
    return reason.code, ""
