"""Workers change no result, whatever becomes of them."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from scrapy.http import Response

import sitecrawl
from sitecrawl import workers
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder import relink, verify
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import PROJECT, contents, crawl_command, until
from tests.support.systems import KILL, has_ended

SPRITE = '<svg xmlns="http://www.w3.org/2000/svg"><symbol id="i"><path d="M0 0"/></symbol></svg>'
PAGES = {
    "/": a("/hub"),
    "/hub": a("/plain", "/old", "/gone", "/based/", "/mapped", "/latin", "/icons", "/q?x=1", "/routed"),
    "/plain": "<title>Plain</title><meta name=author content=Ann><img src=/a.gif>" + a("/gone", "mailto:a@b"),
    "/old": redirect("/plain#top"),
    "/based/": "<base href=/lib/><script src=s.js></script>" + a("../plain"),
    "/lib/s.js": Served(b"alert('\xe9')", type="text/javascript; charset=iso-8859-1"),
    "/mapped": '<script type=importmap>{"imports":{"l/":"/lib/"}}</script>'
    '<script type=module>import "l/m.js"</script>',
    "/lib/m.js": "export default 1",
    "/latin": Served(b"caf\xe9<a href=/plain>p</a>", type="text/html; charset=iso-8859-1"),
    "/icons": '<svg><use href="/s.svg#i"/></svg><form method=post action=/plain></form>',
    "/s.svg": SPRITE,
    "/q?x=1": "<p>Some words" + a("/q?x=2"),
    "/q?x=2": "<p>Other words<script src=/lib/s.js integrity=sha256-x></script>",
    "/routed": "<p>Routed<script>addEventListener('click', e => history.pushState(0, 0, e))</script>",
    "/a.gif": GIF,
}


def process_ids():
    return lambda thing: (thing, os.getpid())


def test_work_is_shared_and_its_results_come_in_order(eager_workers):
    things, processes = zip(*workers.each(process_ids, ((n, 1) for n in range(900))), strict=True)
    assert things == tuple(range(900)) and len(set(processes)) == 2


def test_calls_and_results_may_be_larger_than_a_pipe(eager_workers):
    things = [bytes([n]) * 3_000_000 for n in range(6)]
    assert [thing for thing, _ in workers.each(process_ids, ((one, 1) for one in things))] == things
    assert len(eager_workers) == 5


def test_a_worker_ends_with_the_work(eager_workers):
    results = workers.each(process_ids, ((n, 1) for n in range(100_000)))
    worker = next(process for _, process in results if process != os.getpid())
    results.close()
    assert has_ended(worker)


def test_the_work_of_a_worker_that_dies_is_done_here(eager_workers):
    done = []
    for thing, process in workers.each(process_ids, ((n, 1) for n in range(3000))):
        done.append(thing)
        if thing == 1:
            os.kill(process, KILL)
    assert done == list(range(3000))


def saved(site, out):
    result = sitecrawl.save(site.url, out=out, text=True)
    fields = ("title", "meta", "text", "path", "sha256", "error")
    items = {item["url"]: [item[field] for field in fields] for item in result.items}
    return contents(out), items, result.counts, result.exit_code


@pytest.mark.parametrize("trouble", [None, "no interpreter", "it fails", "it prints"])
def test_workers_change_no_save(site, tmp_path, request, monkeypatch, trouble):
    site.update(PAGES)
    alone = saved(site, tmp_path / "alone")
    replies = request.getfixturevalue("eager_workers")
    if trouble == "no interpreter":
        monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    elif trouble:
        hook = "raise SystemExit(1)" if trouble == "it fails" else "print('Hello', flush=True)"
        monkeypatch.setattr(workers, "_PROGRAM", hook + workers._PROGRAM)
    assert saved(site, tmp_path / "shared") == alone
    has_a_worker = trouble in (None, "it prints")
    assert sum(replies) > 15 if has_a_worker else not replies


def test_a_repair_with_workers_gives_the_same_folder(site, save, out, eager_workers):
    site.update(PAGES)
    save()
    before, [layout] = contents(out), sites(out)
    for path in before:
        (layout.root / path).unlink()
    eager_workers.clear()
    assert f"{len(before)} files rebuilt" in next(verify.repair(layout))
    assert contents(out) == before and any(eager_workers) and not os.listdir(layout.staging)


def test_a_full_disk_keeps_the_files_that_were_made(site, save, out, monkeypatch):
    site.update({"/": a(*range(9)), ...: lambda seen: a("/", seen.target)})
    save()
    [layout], room, real = sites(out), iter(range(6)), relink.stage
    shutil.rmtree(layout.root)

    def stage(*arguments):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(relink, "stage", stage)
    with pytest.raises(sitecrawl.CrawlError, match="No space"):
        next(verify.repair(layout))
    assert len(contents(out)) == 6 and not os.listdir(layout.staging)


def test_a_page_that_a_worker_writes_is_there_for_the_next_pipeline(site, save, out, eager_workers):
    site.update(PAGES)
    FileWatcher.out, FileWatcher.found = out, []
    save(settings={"ITEM_PIPELINES": {f"{__name__}.FileWatcher": 3000}})
    assert len(FileWatcher.found) > 10 and all(FileWatcher.found) and any(eager_workers)


class FileWatcher:
    def process_item(self, item):
        if item["path"]:
            self.found.append((self.out / item["path"]).is_file())
        return item


class Editor:
    def process_response(self, request, response):
        return Response(
            response.url, response.status, response.headers, response.body.replace(b"/gone", b"/added")
        )


def test_a_page_that_a_middleware_edits_after_its_scan_is_scanned_again(site, save, out, eager_workers):
    site.update(PAGES | {"/added": "<p>Added"})
    save(settings={"DOWNLOADER_MIDDLEWARES": {f"{__name__}.Editor": 1}})
    assert "/gone" not in site.asked and b'href="added.html"' in contents(out)["plain.html"]


def is_running(process):
    with suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text("utf-8").split()[2] != "Z"
    return False


@pytest.mark.skipif(workers._cores() < 2 or sys.platform != "linux", reason="it needs two cores and /proc")
def test_no_worker_outlives_a_kill(site, save, out):
    site.update({"/": a(*range(40), "last"), "/last": Served(after=100)})
    site.update({f"/{n}": f"<p>{'word ' * 20_000}{n}" + a("/") for n in range(40)})
    with subprocess.Popen(crawl_command("savesite", start=site.url, out=out), cwd=PROJECT) as process:
        try:
            [worker] = until(
                lambda: Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text("utf-8").split()
            )
        finally:
            process.kill()
    until(lambda: not is_running(worker))
    site["/last"] = "<p>Last"
    assert save().counts["pages"] == 42 and verify.verify(*sites(out)).damage == []


def test_the_work_is_done_here_if_no_thread_can_start(eager_workers, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(workers.threading.Thread, "start", refuse)
    results = list(workers.each(process_ids, ((n, 1) for n in range(3))))
    assert results == [(n, os.getpid()) for n in range(3)]


def test_a_worker_imports_nothing_from_the_working_folder(eager_workers, monkeypatch, tmp_path):
    for name in ("pickle", "signal"):
        (tmp_path / f"{name}.py").write_text("open('was_run', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])

    processes = {process for _, process in workers.each(process_ids, ((n, 1) for n in range(3)))}
    assert len(processes) == 2
    assert not (tmp_path / "was_run").exists()
