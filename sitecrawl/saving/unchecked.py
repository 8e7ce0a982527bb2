"""Finding what a run could not compare with the site, from the fates of the URLs that the copy has."""

from collections.abc import Iterator

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import stand_ins
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import PERMANENT
from sitecrawl.model.reasons import SkipReason
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.unchecked import REDIRECTED, Unchecked
from sitecrawl.model.urls import Url
from sitecrawl.storage.manifest import Manifest


def find(manifest: Manifest, crawl: Crawl, run: int) -> Iterator[Unchecked]:
    """Yield the files for which this pass got neither a document nor word that they are gone."""
    for url in manifest.files_not_done():
        record = crawl.frontier.get(url)
        cause = _cause(crawl, record) if record else _cause_of_unmet(crawl, url)
        if cause:
            yield Unchecked(url, *cause, since=run)


def _cause(crawl: Crawl, record: UrlRecord) -> tuple[str, str] | None:
    """Return a reason's code and its detail."""
    if record.pending:
        return SkipReason.NOT_YET.code, ""
    if record.redirect and record.status not in PERMANENT:
        end = crawl.frontier.end_of(record).url
        reason = SkipReason.SIGN_IN.code if stand_ins.names_a_sign_in(end) else REDIRECTED
        return reason, f"it leads to {end.partition('?')[0]}"
    if record.reason in (None, SkipReason.NOT_FOUND):
        return None
    assert record.reason
    return record.reason.code, record.detail


def _cause_of_unmet(crawl: Crawl, url: Url) -> tuple[str, str] | None:
    if crawl.scope.clean(url) != url:  # it is known under another address now
        return None
    kind = Kind.LINK if crawl.scope.is_site(url) else Kind.ASSET
    reason = crawl.scope.refuses(url, kind) or SkipReason.NOT_YET
    return reason.code, ""
