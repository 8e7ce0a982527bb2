"""Kills at random points of saves, refreshes and migrations.

KILLS=1000 in the environment makes a long run.
"""

import os
import random
import shutil
import signal

import sitecrawl
from sitecrawl.storage.layout import sites, under
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.view import SiteView
from sitecrawl.views.verify import verify
from tests.crawls.test_format import PAGES, START, online, unpack  # noqa: F401
from tests.support.killing import fork_until_killed
from tests.support.loopback import GIF, a
from tests.support.running import contents

OPTIONAL = [f"{START}{n}" for n in range(4)] + [f"{START}{n}.gif" for n in range(2)]


def history(out):
    """The body of each URL, as of each run that has ended."""
    found = {}
    for layout in under(out):
        with SavedSite(layout) as site:
            for run in (run for run in site.manifest.runs() if run.ended):
                for url in [*PAGES, *OPTIONAL]:
                    one = SiteView(site, run.id).find(url)
                    found[run.id, url] = one and site.body(one.capture.sha256)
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
    chance, left = random.Random(14), int(os.environ.get("KILLS", 10))
    with fork_until_killed() as save_until_killed:
        while left > 0:
            shutil.rmtree(out, ignore_errors=True)
            if chance.random() < 0.5:
                unpack(1, out)
            for _ in range(3):
                edit(site, chance)
                before = history(out)
                for _ in range(2):
                    code = save_until_killed(chance.randint(1, 70), START, out=str(out), prune=True)
                    assert code in (0, -signal.SIGKILL)
                    left -= code != 0
                    assert history(out).items() >= before.items()
                assert sitecrawl.save(START, out=out, prune=True).exit_code == 0
                assert history(out).items() >= before.items()
                [layout] = sites(out)
                assert verify(layout).damage == [] and not os.listdir(layout.staging)
                with SavedSite(layout) as saved:
                    assert {file.path for file in saved.manifest.files()} == set(contents(out))
