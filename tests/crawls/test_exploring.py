"""What the browser reaches by pressing and waiting, what it admits that it did not, and what it compares."""

import os
import sys

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a
from tests.support.running import contents, is_whole, left_out, run, scrapy_crawl
from tests.support.sprawl import prose
from tests.support.systems import KILL

SHOW = """<div id=pane></div><script>
    const show = async part => pane.textContent = await (await fetch('/pa' + 'rt/' + part)).text()</script>"""
# Each control is for the parts that its entry names.
CONTROLS = {
    "2021 2022 2023": "".join(f"<button onclick='show({n})'>Year {n}</button>" for n in (2021, 2022, 2023)),
    "own": "<span id=own>Own</span><script>own.addEventListener('mousedown', () => show('own'))</script>",
    "tea milk": """<ul id=menu><li>tea<li>milk</ul>
        <script>menu.addEventListener('click', event => show(event.target.textContent))</script>""",
    "far": """<b class=far>Far</b>
        <script>document.addEventListener('click', e => e.target.closest('.far') && show('far'))</script>""",
    "northeast northwest southeast southwest": """
        <p onchange=show(first.value+second.value)><select id=first><option>north<option>south</select>
        <select id=second><option>east<option>west</select></p>""",
    "inner": """<button onclick="this.insertAdjacentHTML('afterend', '<i onclick=show(`inner`)>In</i>')">
        Open</button>""",
    "slow1 slow2": """<script>let timer; const soon = n => {
        clearTimeout(timer); timer = setTimeout(show, 200, 'slow' + n) }</script>
        <a href=# onclick=soon(1)>A</a> <a href=# onclick=soon(2)>B</a>""",
    "leaf3 leaf4 leaf5": """<script>let leaf = 0</script>
        <button onclick="this.title = ++leaf; leaf > 2 && leaf < 6 && show('leaf' + leaf)">Next</button>""",
    "one two": """<ol id=list><li>one<li>two</ol>
        <script>list.onclick = event => { show(event.target.textContent); list.remove() }</script>""",
    "spring1 autumn1": """<button id=spring>Spring</button><button id=autumn>Autumn</button><p id=races></p>
        <script>for (const season of [spring, autumn]) season.onclick = () => {
        races.innerHTML = '<b>Race</b>'; races.firstChild.onclick = () => show(season.id + 1) }</script>""",
    "step6": """<script>let step = 0</script><p id=guide></p>
        <button class=next onclick="guide.textContent = ++step; step == 6 && show('step6')">On</button>""",
    "notch2 notch3": "<input type=range min=1 max=3 value=1 oninput=show('notch'+this.value)>",
    "box": """<div style=height:99px;overflow:auto onscroll=show('box')><p style=height:600px>News</div>""",
    "late": "<script>setTimeout(show, 20000, 'late')</script>",
}


def serve_parts(site):
    site[...] = lambda seen: Served(prose(seen.target), type="text/plain")


def parts_asked(site):
    return {target.removeprefix("/part/") for target in site.asked if target.startswith("/part/")}


def unreached(result):
    return {(row.url.rpartition("/")[2], row.reason): row.detail for row in result.left_out}


def test_whatever_takes_a_click_is_pressed(site, save, out, chromium):
    ways = """<p onclick="location = '/by' + 'script'">Go</p>
        <p onclick="window.open('/by' + 'window')">Open</p>
        <p onclick="history.pushState(0, '', '/by' + 'router')">Route</p><p onclick=history.back()>Back</p>"""
    site["/"] = SHOW + ways + "".join(CONTROLS.values())
    serve_parts(site)
    result = save(render=True)
    assert parts_asked(site) == set(" ".join(CONTROLS).split())
    assert {"/byscript", "/bywindow", "/byrouter"} <= set(site.asked)
    assert is_whole(result) and prose("/part/late")[3:30].encode() in contents(out)["index.html"]


def test_a_control_that_brings_something_is_pressed_on_the_templates_other_pages(site, save, chromium):
    button = "<button onclick='show(location.pathname.slice(2))'>Contacts</button>"
    records = {f"/r{n}": f"<p>{prose(n)}</p>{SHOW}{button * (n > 1)}" for n in range(6)}
    site.update({"/": a(*records), **records})
    serve_parts(site)
    assert save(complete=True).exit_code == 0 and parts_asked(site) == set("2345")


def test_what_was_not_reached_is_in_the_ledger(site, save, chromium):
    pages = {
        "/risky": "<button onclick=show('gone')>Delete this</button>",
        "/endless": "<script>let n = 0</script><button onclick=show(n++)>Another</button>",
        "/feed": """<p style=height:2000px><script>onscroll = () =>
            document.body.insertAdjacentHTML('beforeend', '<p style=height:500px>')</script>""",
        "/socket": "<script>new WebSocket(`ws://${location.host}/live?key=1`)</script>",
        "/post": "<button onclick=\"fetch('/ask', {method: 'POST'})\">Ask</button>",
        "/map": """<canvas id=map width=600 height=400></canvas>
            <script>map.onpointermove = event => event.buttons && show(event.clientX)</script>""",
        "/chart": "<canvas width=600 height=400></canvas>",
    }
    site.update(
        {"/": a(*pages), **{path: f"<p>{prose(path)}</p>{SHOW}{page}" for path, page in pages.items()}}
    )
    serve_parts(site)
    result = save(render=True)
    rows = unreached(result)
    assert rows.keys() == {
        *(("risky", "not_pressed"), ("endless", "not_pressed"), ("feed", "scroll_limit")),
        *(("socket", "live_channel"), ("post", "live_channel"), ("map", "tiles")),
    }
    assert "Delete this" in rows["risky", "not_pressed"] and rows["socket", "live_channel"].endswith("/live")
    assert (
        "may not be whole" in result.verdict and "gone" not in parts_asked(site) and "/ask" not in site.asked
    )

    # The rows outlast a save that uses no browser, and the user can lift one.
    assert unreached(save()).keys() == rows.keys()
    result = save(site.url + "risky", render=True, click="button")
    assert "gone" in parts_asked(site) and ("risky", "not_pressed") not in unreached(result)


def test_a_bad_selector_is_refused(site, save, chromium):
    site["/"] = "<script></script>"
    with pytest.raises(sitecrawl.UsageError, match="give a CSS selector"):
        save(render=True, click="a[")
    with pytest.raises(sitecrawl.UsageError, match="add render"):
        save(click="a")


def test_a_cover_that_stays_from_disk_is_seen_and_mended_on_its_whole_template(site, save, out, chromium):
    cover = (
        "<div id=cover style='position:fixed;inset:0;background:#fff'></div><script src=/lift.js></script>"
    )
    pages = {f"/p{n}": f"<p>{prose(n)}</p>{cover}" for n in range(3)}
    site.update({"/": a(*pages), **pages, "/lift.js": "if (location.protocol != 'file:') cover.remove()"})
    result = save(complete=True)
    assert result.counts["alike"] == result.counts["compared"] == 2
    assert [b"cover" in contents(out)[f"p{n}.html"] for n in range(3)] == [False] * 3
    assert run([sys.executable, "-m", "sitecrawl", "verify", out]).returncode == 0


def test_every_page_that_lacks_a_file_is_named(site, out, chromium, tmp_path):
    pages = {f"/p{n}": f"<p>{prose(n)}</p><img src=/media/a.gif>" for n in range(4)}
    site.update({"/": a(*pages) + "<img src=/media/a.gif><img src=/lost.gif>", "/media/a.gif": GIF, **pages})
    site["/robots.txt"] = "User-agent: *\nDisallow: /media/"
    saved = scrapy_crawl("savesite", start=site.url, out=out, complete=1, report=tmp_path / "report.html")
    verified = run([sys.executable, "-m", "sitecrawl", "verify", "--browser", out])
    assert "on 0 of 1 page" in saved.stderr and saved.stderr.count("it lacks 1 file") == 5
    assert all(site.origin + path in verified.stdout for path in pages) and verified.returncode == 3
    assert (tmp_path / "report.html").read_text("utf-8").count('"/media/a.gif"') >= len(pages)


def test_a_killed_browser_is_replaced(site, save, chromium, tmp_path):
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\necho $$ >> {tmp_path}/ids\nexec {chromium} "$@"\n')
    launcher.chmod(0o755)
    killed = []

    def kill_once(seen):
        if not killed:
            killed.append(int((tmp_path / "ids").read_text("utf-8")))
            os.kill(killed[0], KILL)
        return Served("Oolong", type="text/plain")

    pages = {f"/p{n}": f"<p>{prose(n)}</p>{SHOW}<script>show({n})</script>" for n in range(6)}
    site.update({"/": a(*pages), **pages, "/part/0": kill_once})
    serve_parts(site)
    result = save(render=True, settings={"SITECRAWL_CHROMIUM": str(launcher)})
    assert left_out(result) == {} and parts_asked(site) == set("012345")
    assert len((tmp_path / "ids").read_text("utf-8").split()) == 2
