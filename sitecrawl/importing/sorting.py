"""Which sites an import's answers belong to.

A host is a site if it has a page that no other host refers to. Any other host's answer belongs to each site
that refers to it. One that none does, as when a script loaded it, belongs to the site of the page before it.
"""

from collections.abc import Iterator
from contextlib import suppress

from sitecrawl.importing import responses
from sitecrawl.importing.responses import Responses
from sitecrawl.importing.spool import Answer, Spool
from sitecrawl.model import media, urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.kinds import PAGES, Kind
from sitecrawl.model.messages import REDIRECTS, HttpResponse
from sitecrawl.model.reasons import UrlSkipped
from sitecrawl.model.scratch import Scratch
from sitecrawl.model.urls import Url


def sort(spool: Spool, url: Url | None) -> list[str]:
    """Give each answer to its sites, and return their hosts. With a `url`, there is only the site of that."""
    all_hosts = spool.hosts(with_pages=False)
    page_hosts = _without_twins(spool.hosts(with_pages=True))
    if url:
        if urls.twins(url).isdisjoint(all_hosts):
            named = " ".join(page_hosts or all_hosts)
            raise UsageError(f"nothing there is from {urls.host(url)}, which --url names. It has: {named}")
        page_hosts = [urls.host(url)]

    if len(page_hosts) > 1:
        return _sort_among_sites(spool, page_hosts[0])
    sites = page_hosts or all_hosts[:1]
    for site in sites:
        spool.give_all(site)
    return sites


def _without_twins(hosts: list[str]) -> list[str]:
    """A host is the same site with and without "www."."""
    kept: list[str] = []
    for host in hosts:
        if host not in kept and urls.twin(host) not in kept:
            kept.append(host)
    return kept


def _sort_among_sites(spool: Spool, first_host: str) -> list[str]:
    references = Scratch[list[tuple[Url, Kind]]]()  # to what the spool has, by the URL that makes them
    reader = Responses(spool)
    for answer in spool.in_order():
        found = [(url, kind) for url, kind in _references(answer, reader, spool) if spool.has(url)]
        references.add(answer.url, found)
        for url, _ in found:
            if urls.host(url) not in urls.twins(answer.url):
                spool.note_referred(url)

    sites = _without_twins([first_host, *spool.hosts_with_own_pages()])
    site_of = {host: site for site in sites for host in (site, urls.twin(site))}

    def give(site: str, first: Url) -> None:
        """Give a site an address and all that it needs. The pages of another site stay that site's."""
        to_give = [first]
        while to_give:
            url = to_give.pop()
            if not spool.give(site, url):
                continue
            for found in references.values(url):
                to_give += (
                    link for link, kind in found if kind not in PAGES or urls.host(link) not in site_of
                )

    for answer in spool.in_order():
        if site := site_of.get(urls.host(answer.url)):
            give(site, answer.url)

    current = sites[0]
    for answer in spool.in_order():
        if answer.is_page:
            current = site_of.get(urls.host(answer.url), current)
        if not spool.is_given(answer.url, sites):
            give(current, answer.url)
    return sites


def _references(answer: Answer, reader: Responses, spool: Spool) -> Iterator[tuple[Url, Kind]]:
    """Yield what a document or a redirect leads to. Any fault of it is named when it is stored."""
    media_type = media.stated(HttpResponse(answer.status, answer.headers, None).content_type)
    is_document = responses.has_body(answer) and media_type in media.DOCUMENTS
    if not is_document and answer.status not in REDIRECTS:
        return
    with suppress(UrlSkipped):
        fetched = reader.fetched(answer, Kind.LINK)
        yield from ((link.url, link.kind) for link in fetched.links)

        # A redirect to a page does not make that any less a site's own, as when a site has moved.
        target = fetched.record.redirect
        if target and not any(other.is_page for other in spool.of_url(target)):
            yield target, Kind.ASSET
