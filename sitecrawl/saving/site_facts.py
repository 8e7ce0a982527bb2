"""Asking what the copy needs to know of the site as a whole, once all its pages are in."""

from collections import Counter
from itertools import islice

from sitecrawl.crawling.crawl import Crawl
from sitecrawl.evidence import shapes, stand_ins
from sitecrawl.evidence.fingerprint import Fingerprint, risen
from sitecrawl.evidence.json_values import differing_fields
from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing import traits
from sitecrawl.saving.run import SaveRun

# Changed documents that are read for counters. A site that counts visits shows it on its first pages.
_MOST_SEARCHED = 100
# Risen numbers in one part of the site that are worth a second visit. Fewer may well be edits.
_FEWEST_RISES = 3


async def learn(run: SaveRun, crawl: Crawl) -> None:
    """Send a few probes, and store what they show as facts."""
    await _find_shell(run, crawl)
    await _find_counters(run, crawl)
    await _find_ticking_fields(run, crawl)


async def _find_shell(run: SaveRun, crawl: Crawl) -> None:
    """Learn whether an app's server answers any address with the app's shell."""
    manifest = run.manifest
    front = crawl.course.front
    page = manifest.held(front) or run.view.document(front)
    if not page or not page.has(traits.SHELL):
        return
    if not page.has(traits.ROUTER) and not manifest.has_router():
        return

    made_up = stand_ins.made_up_like(Url(urls.folder(front) + "route"))
    if crawl.scope.barred(made_up):
        return
    answer = await crawl.prober.probe(made_up, Kind.MADE_UP)
    if answer.response and answer.response.status < 500:
        is_the_shell = answer.page is not None and answer.page.is_script_shell
        manifest.set_facts(run.number, shell=front if is_the_shell else None)


async def _find_counters(run: SaveRun, crawl: Crawl) -> None:
    """Learn whether numbers that have risen since the last run only count visits, such as ours."""
    manifest = run.manifest
    for area, (url, lines) in _pages_with_risen_numbers(run).items():
        record = crawl.frontier.get(url)
        again = await crawl.prober.probe(record.requested if record else url)
        forms = risen(lines, Fingerprint(again.page).lines) if again.page else []
        if forms:
            counters = manifest.fact("counters") or {}
            counters[area] = sorted({*counters.get(area, ()), *forms})
            manifest.set_facts(run.number, counters=counters)


async def _find_ticking_fields(run: SaveRun, crawl: Crawl) -> None:
    """Learn which fields of the site's JSON files have another value on every visit, as a timing has."""
    manifest = run.manifest
    ticking = set(manifest.fact("ticking") or ())
    tried: set[str] = set()
    changed = manifest.captures(f"held AND media_type = '{media.JSON}'")
    for new in islice(changed, _MOST_SEARCHED):
        old = run.view.document(new.url)
        if not old or new.is_large or not crawl.scope.is_site(new.url):
            continue
        body = run.store.read(new) or b""
        fields = differing_fields(run.store.read(old) or b"", body)
        if not fields or fields <= ticking | tried:
            continue

        tried |= fields
        again = await crawl.prober.probe(new.url)
        if again.body:
            ticking |= fields & (differing_fields(body, again.body.read()) or set())
    if ticking:
        manifest.set_facts(run.number, ticking=sorted(ticking))


def _pages_with_risen_numbers(run: SaveRun) -> dict[str, tuple[Url, list[str]]]:
    """Return a page and its lines for each part of the site in which several numbers have risen."""
    rises = Counter[str]()
    examples: dict[str, tuple[Url, list[str]]] = {}
    for new in islice(run.manifest.held_documents(), _MOST_SEARCHED):
        old = run.view.document(new.url)
        if not old or not old.is_page or not new.is_page:
            continue
        before = run.store.document(old)
        now = run.store.document(new)
        if not before or not now:
            continue

        lines = Fingerprint(now).lines
        if forms := risen(Fingerprint(before).lines, lines):
            area = shapes.area(new.url)
            rises[area] += len(forms)
            examples.setdefault(area, (new.url, lines))
    return {area: example for area, example in examples.items() if rises[area] >= _FEWEST_RISES}
