"""`--refresh-every`: refreshing the sites that are due, for as long as the app runs."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from sitecrawl.app import jobs, orders, standing
from sitecrawl.app.runner import AT_ONCE
from sitecrawl.app.standing import SiteStanding
from sitecrawl.model.errors import SitecrawlError

# Seconds between two looks for sites that are due, at most.
_LONGEST_PAUSE = 10.0


async def keep_fresh(out: Path, interval: float) -> None:
    while True:
        with suppress(SitecrawlError, OSError):  # a full disk may have room by the next look
            await asyncio.to_thread(_refresh_due, out, interval)
        await asyncio.sleep(min(interval / 2, _LONGEST_PAUSE))


def _refresh_due(out: Path, interval: float) -> None:
    """Start no more than can run, so that what the user starts does not wait behind a whole library."""
    room = AT_ONCE - sum(job.is_active for job in jobs.of_library(out))
    due = [site for site in standing.of_library(out) if _is_due(site, interval)]
    for site in sorted(due, key=_last_tried)[: max(room, 0)]:
        jobs.start(jobs.prepare(site.layout), orders.refresh(site.layout))


def _is_due(site: SiteStanding, interval: float) -> bool:
    """A site that was only imported may be long gone, and is left alone."""
    was_saved = site.entry is not None and site.entry.last_saved is not None
    return was_saved and not site.is_busy and time.time() - _last_tried(site) >= interval


def _last_tried(site: SiteStanding) -> float:
    assert site.entry and site.entry.last_saved
    run = site.entry.last_saved
    tries = [job.made for job in site.jobs if job.order.kind in jobs.SAVING]
    return max((run.ended or run.started).timestamp(), *tries, 0)
