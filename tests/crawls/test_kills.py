"""Kills at random points of saves, refreshes and migrations.

KILLS=1000 in the environment makes a long run.
"""

import itertools
import os
import random
import shutil
from collections import Counter

import sitecrawl
from sitecrawl.storage.layout import sites, under
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views.folder.verify import verify
from tests.crawls.test_format import PAGES, START, online, unpack  # noqa: F401
from tests.support.killing import SORTS, fork_until_killed
from tests.support.loopback import GIF, a
from tests.support.running import contents
from tests.support.systems import KILLED, WINDOWS

OPTIONAL = [f"{START}{n}" for n in range(4)] + [f"{START}{n}.gif" for n in range(2)]
# Without fork, each kill costs the start of a Python.
USUAL_KILLS = 5 if WINDOWS else 20


def history(out):
    """The body of each URL, as of each run that has ended."""
    found = {}
    for layout in under(out):
        with SavedSite(layout) as site:
            for run in (run for run in site.manifest.runs() if run.ended):
                for url in [*PAGES, *OPTIONAL]:
                    one = SiteView(site, run.id).find(url)
                    found[run.id, url] = one and site.read(one.capture)
                    assert not one or found[run.id, url] is not None
    return found


def edit(site, chance):
    """Change the pages, and drop at most one."""
    for url in OPTIONAL:
        word = "".join(chance.choices("abcdef", k=9))
        if url not in site or chance.random() < 0.5:
            site[url] = GIF + word.encode() if url.endswith("gif") else f"<h1>{word}</h1>{a('/')}"
    del site[chance.choice(OPTIONAL)]
    site[START] = PAGES[START] + a(*range(4)) + "<img src=0.gif><img src=1.gif>"


def test_every_earlier_run_survives_a_kill(site, out, online):  # noqa: F811
    chance, wanted, kills = random.Random(14), int(os.environ.get("KILLS", USUAL_KILLS)), Counter()
    sorts = itertools.cycle(SORTS)
    with fork_until_killed() as save_until_killed:
        for number in range(wanted):
            shutil.rmtree(out, ignore_errors=True)
            if number % 3 < 2:
                unpack(1 + number % 3, out)
            for _ in range(3):
                edit(site, chance)
                before = history(out)
                for sort in itertools.islice(sorts, 2):
                    step = chance.randint(1, {"migration": 40, "deletion": 4}.get(sort, 14))
                    code = save_until_killed(step, sort, START, out=str(out), prune=True)
                    assert code in (0, KILLED)
                    kills[sort] += code != 0
                    assert history(out).items() >= before.items()
                assert sitecrawl.save(START, out=out).exit_code == 0
                assert history(out).items() >= before.items()
                [layout] = sites(out)
                assert verify(layout).damage == [] and not os.listdir(layout.staging)
                assert not layout.edited.exists(), "a file of our own was taken for an edited one"
                with SavedSite(layout) as saved:
                    assert {file.path for file in saved.manifest.files()} == set(contents(out))
            if kills.total() >= wanted and all(map(kills.get, SORTS)):
                return
    raise AssertionError(f"some sort of step no longer occurs: {kills}")
