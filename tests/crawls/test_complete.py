"""`complete` and `outside`, and what a plain save says that it lacks."""

import json

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents, left_out, scrapy_crawl
from tests.support.sprawl import prose

PAGE = "<script src=/theme.js></script><p>{}</p>{}"
APP = """<script>document.addEventListener("DOMContentLoaded", () => document.body.innerHTML =
    location.pathname == "/" ? '<a href="/te' + 'a">A page about tea</a>'
    : "Steep it for three minutes")</script>"""


def test_a_template_is_rendered_once_and_an_odd_page_too(site, save, chromium):
    posts = {f"/post{n}": PAGE.format(prose(n), "") for n in range(12)}
    posts["/post7"] = PAGE.format(prose(7), "<script>new Image().src = '/' + 6 * 7 + '.gif'</script>")
    site.update({"/": a(*posts), "/theme.js": "fetch('/hi' + 't')", "/hit": "1", "/42.gif": GIF, **posts})
    result = save(complete=True)
    assert result.exit_code == 0 and "/42.gif" in site.asked
    assert result.counts["alike"] == result.counts["compared"] <= 5
    assert save(complete=True).counts["changed"] == 0


def test_more_is_loaded_to_the_end_and_a_search_box_is_typed_into(site, save, out, chromium, tmp_path):
    site["/"] = """<p id=list>Stories</p><button id=more>Load more</button>
        <input type=search oninput="fetch('/in' + 'dex')"><script>let n = 0; more.onclick = async () => {
        list.innerHTML += await (await fetch('/part' + ++n)).text(); if (n == 6) more.remove();
        if (n == 3) more.disabled = true, setTimeout(() => more.disabled = false, 1100) }</script>"""
    site.update({f"/part{n}": Served(a(f"/story{n}"), type="text/plain") for n in range(1, 7)})
    site[...] = lambda seen: prose(seen.target)
    assert save(complete=True).exit_code == 0
    assert {"/story6", "/index"} <= set(site.asked) and b"story6.html" in contents(out)["index.html"]
    assert sitecrawl.export(out, tmp_path / "public").pages >= 7


@pytest.mark.parametrize("asking", ["'/words?n=1'", "'/words', {method: 'POST'}"])
def test_what_a_plain_server_cannot_give_is_exported_as_it_was_built(
    site, save, out, chromium, tmp_path, asking
):
    site["/"] = f"<p id=p></p><script>fetch({asking}).then(r => r.text()).then(t => p.append(t))</script>"
    site[...] = Served("Oolong and jasmine", type="text/plain")
    assert save(complete=True).exit_code == 0
    sitecrawl.export(out, tmp_path / "public")
    assert "Oolong" in (tmp_path / "public/index.html").read_text("utf-8")


def test_an_apps_routes_are_kept_although_its_host_knows_none(site, save, out, chromium):
    site["/"] = APP
    assert save(complete=True).exit_code == 0
    assert b"Steep it" in contents(out)["tea.html"] and b"<script" not in contents(out)["tea.html"]


def test_an_app_in_webassembly_is_waited_for_until_it_shows_itself(site, save, out, chromium):
    site["/"] = """<p id=p>Loading</p><script>
        WebAssembly.instantiate(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
        setTimeout(async () => p.append(await (await fetch('/la' + 'te')).text()), 2600)</script>"""
    site["/late"] = Served(" is over, and here is the app", type="text/plain")
    assert save(render=True).exit_code == 0 and b"here is the app" in contents(out)["index.html"]


def test_a_page_that_differs_is_named_and_shown(site, out, chromium, tmp_path):
    site["/"] = """<p id=p></p><script>
        if (location.hostname == '127.0.0.1') p.append('only the server knows')</script>"""
    done = scrapy_crawl("savesite", start=site.url, out=out, complete=1, report=tmp_path / "report.html")
    assert done.returncode == 3 and "on 0 of 1 page tried" in done.stderr and "0 of 4 words" in done.stderr
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/jpeg") == 2
    assert sitecrawl.history(out)[0].state == "faults"


def test_without_chromium_nothing_is_requested(site, save):
    pytest.importorskip("playwright")
    with pytest.raises(sitecrawl.CrawlError, match=r"apt install chromium.*assets='all' needs no browser"):
        save(complete=True, settings={"SITECRAWL_CHROMIUM": "no-such-program"})
    assert not site.seen


def test_outside_pages_are_saved_one_click_deep(site, other, save, out):
    site["/"] = a(other.url + "old", other.url + "private")
    other.update({"/robots.txt": "User-agent: *\nDisallow: /private", "/old": redirect("/paper")})
    other.update({"/paper": "Cited <img src=/figure.gif>" + a("/further"), "/figure.gif": GIF})
    assert left_out(save(outside=True)) == {"/private": "robots"}
    assert other.asked == ["/old", "/paper", "/figure.gif"] and b"paper.html" in contents(out)["index.html"]


def test_a_plain_save_follows_what_scripts_name_outright(site, save, out):
    site["/"] = "<script src=menu.js></script>"
    site["/menu.js"] = f"show({json.dumps(['tea.html#top', 'lost.html', 'notes/start.md'])})"
    site.update({"/tea.html": redirect("/tea"), "/tea": a("/green"), "/green": "Green"})
    site.update(
        {"/notes/start.md": Served("[On](next) ![](a.gif)", type="text/markdown"), "/notes/a.gif": GIF}
    )
    site["/notes/next.md"] = Served("The end", type="text/markdown")
    assert left_out(save()) == {}
    assert {"green.html", "notes/next.md", "notes/a.gif"} <= contents(out).keys()


def test_a_host_that_answers_any_address_with_its_front_page_adds_no_page(site, save):
    site[...] = "<p>Welcome</p><script>load('part.html')</script>"
    assert save().counts["pages"] == 1


def test_a_page_that_a_script_names_is_dropped_only_if_a_made_up_one_is_the_same(site, other, save):
    for one in (site, other):
        one.update(
            {"/": "<script>load('lost.html')</script>Welcome", "/lost.html": "<h1>Not found</h1>Sorry"}
        )
    other[...] = other["/lost.html"]
    assert save().counts["pages"] == 2
    assert (result := save(other.url)).counts["pages"] == 1 and result.left_out == []


def test_scripts_keep_their_query_and_a_hidden_mail_address_its_link(site, save, out):
    hidden = '<a href="/cdn-cgi/l/email-protection#0a1b">mail</a>'
    site.update({"/": "<script src=/w.js?id=7></script>" + hidden, ...: Served("x", type="text/javascript")})
    front = save().front_page.read_text("utf-8")
    assert ".js?id=7" in front and hidden in front


@pytest.mark.parametrize(
    ("markup", "said"),
    [
        ("<link rel=stylesheet href=//far.test/s.css>Hello", "1 page lacks a stylesheet"),
        ("<link rel=stylesheet href=/theme/s.css>Hello", "1 page lacks a stylesheet"),
        ("<div id=error-ui>It failed. <a href=.>Reload</a></div><script>a()</script>", "will stay empty"),
        ("<link rel=prefetch href=/a.js>" * 30 + "<script>a()</script>", "will stay empty"),
        ("<h1>Tea</h1><script>document.title = 'x'</script>", "nothing more to do"),
        (f"{prose(1)}<script>fetch(name)</script>", "may ask for more"),
        (f"{prose(1)}<script src=https://www.googletagmanager.com/gtag/js></script>", "other hosts"),
        (f"{prose(1)}<script>document.body.className = 'dark'</script>", "nothing more to do"),
    ],
)
def test_the_first_line_says_what_a_reader_would_miss(site, out, markup, said):
    site.update({"/": markup, "/robots.txt": "User-agent: *\nDisallow: /theme/"})
    lines = scrapy_crawl("savesite", start=site.url, out=out).stderr
    assert said in lines and ("complete=1" in lines) is (said != "nothing more to do")
