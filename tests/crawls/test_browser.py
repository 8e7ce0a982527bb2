"""Copies in a real browser: moved to another folder, with the site gone."""

import shutil
from urllib.parse import unquote

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import SITECRAWL, contents, left_out, run, serving
from tests.support.sprawl import prose

SHOWN_IMAGES = "[...document.images].map(image => image.naturalWidth)"
COLOUR = "getComputedStyle(document.querySelector('h1')).color"


@pytest.fixture
def visit(site, save, out, browser, tmp_path):
    """Saves the site and opens the copy. At the end, no request may have failed or left the disk."""
    strays = []

    def saved(**arguments):
        front = save(**arguments).front_page.relative_to(out)
        moved = shutil.move(out, tmp_path / "moved to #1 é")
        page = browser.new_page()
        page.on("requestfailed", lambda request: strays.append(request.url))
        page.on("request", lambda request: request.url.startswith("http") and strays.append(request.url))
        page.goto((moved / front).as_uri())
        return page

    yield saved
    assert strays == []


def test_what_loaded_live_loads_from_the_copy(site, other, visit):
    site["/"] = redirect("/en/home")
    site["/en/home"] = f"""<!doctype html><base href="/assets/">
        <meta http-equiv="Content-Security-Policy" content="default-src http:">
        <link rel=stylesheet href="style?v=2" integrity="sha256-AAAA" crossorigin><h1>Title</h1>
        <img src="a b"><img src="A B"><img srcset="x,y.gif 1x"><img src="{other.url}far"><img src=moved>
        <picture><source srcset="/p?w=1&amp;h=2"><img></picture><img src="drawing">
        <iframe srcdoc="<img src=&quot;inner.gif&quot;>"></iframe><script src="app"></script>"""
    site["/assets/style?v=2"] = Served('@import "/deep/er/two.css";', type="text/css")
    site["/deep/er/two.css"] = r'h1{color:rgb(1,2,3);background:image-set("../b\(1\).gif" 1x)}'
    site["/assets/drawing"] = Served(
        "<svg xmlns='http://www.w3.org/2000/svg' width='1' height='1'/>", type="image/svg+xml"
    )
    site["/assets/app"] = Served("document.title = 'ran'", type="text/javascript")
    site["/assets/moved"] = redirect("/elsewhere.php", 302)
    site[...] = other[...] = Served(GIF, type="image/gif")
    page = visit(assets="all")
    assert (page.evaluate(SHOWN_IMAGES), page.evaluate(COLOUR), page.title()) == (
        [1] * 7,
        "rgb(1, 2, 3)",
        "ran",
    )
    assert page.frames[1].evaluate(SHOWN_IMAGES) == [1]


def test_each_link_opens_its_own_page(site, visit):
    targets = [
        "/a",
        "/a/",
        "/a/b",
        "/A",
        "/a?x=1",
        "/a?x=2",
        "/a.html",
        "/100%25",
        "/日本語",
        "/con",
        "/" + "n" * 300,
    ]
    site.update({"/": a(*targets, "/old"), "/old": redirect("/older#part"), "/older": redirect("/a")})
    site[...] = lambda seen: f"<title>{seen.target}</title>"
    page, titles = visit(), []
    for link in page.evaluate("[...document.links].map(link => link.href)"):
        page.goto(link)
        titles.append(unquote(page.title()))
    assert titles == [*map(unquote, targets), "/a"] and page.url.endswith("#part")


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("gb2312", "gbk", "中文網頁"),
        ("shift_jis", "cp932", "日本語①"),
        ("windows-1251", "cp1251", "Привет"),
        ("utf-16le", "utf-16-le", "双字节"),
        ("utf-8", "utf-8", "naïve"),
    ],
)
def test_text_reads_the_same_without_its_header(site, visit, label, codec, words):
    markup = f"<h1>{words}</h1><script src=/s.js></script>"
    site["/"] = Served(markup.encode(codec), type=f"text/html; charset={label}")
    site["/s.js"] = Served("document.title = 'é'".encode("latin-1"), type="text/javascript; charset=latin1")
    page = visit()
    assert (page.inner_text("h1"), page.title()) == (words, "é")


def test_modules_and_urls_that_scripts_build_work_when_served(site, save, out, browser):
    site["/"] = """<script type=importmap>{"imports": {"lib/": "/vendor/"}}</script>
        <script type=module>import {name} from "/js/a.js"; document.title = name</script>""" + a(
        "/api/data?id=1"
    )
    site["/js/a.js"] = """const {b} = await import("lib/b.js");
        export const name = b + await (await fetch("/api/" + "data?id=1")).json()"""
    site["/vendor/b.js"], site["/api/data?id=1"] = (
        "export const b = 'got '",
        Served('"it"', type="application/json"),
    )
    assert "sitecrawl serve" in " ".join(save().notes)
    site.forget()
    with serving(out) as address:
        page = browser.new_page()
        page.goto(address)
        page.wait_for_function("document.title")
    assert (page.title(), site.seen) == ("got it", [])


SHELL = "<!doctype html><div id=app></div><script src=/app.js></script>"


def test_render_saves_what_scripts_built(site, visit):
    site.update({"/": SHELL, "/two": "two", "/i.gif": GIF, "/data.json": '"Built"'})
    site["/app.js"] = """fetch("/data.json").then(answer => answer.json()).then(words => {
        app.innerHTML += `<h1>${words}</h1><img src=/i.gif><a href=/two>on</a>`;
        document.head.appendChild(document.createElement("style")).sheet.insertRule("h1{color:rgb(1,2,3)}")})"""
    page = visit(render=True)
    assert (page.locator("h1").all_inner_texts(), page.evaluate(SHOWN_IMAGES)) == (["Built"], [1])
    assert (page.evaluate(COLOUR), page.evaluate("document.scripts.length")) == ("rgb(1, 2, 3)", 0)
    page.click("a")
    assert page.inner_text("body") == "two" and site.asked.count("/i.gif") == 1


def test_a_tab_that_is_used_again_keeps_only_its_cache(site, save, out, chromium):
    site.update({"/": SHELL + a("/two"), "/two": SHELL + a("/three"), "/three": SHELL})
    site["/app.js"] = """const left = localStorage.length + sessionStorage.length + document.cookie + name;
        localStorage.a = sessionStorage.a = name = document.cookie = "a=1";
        onpagehide = () => fetch("/gone", {method: "POST", keepalive: true});
        document.head.appendChild(document.createElement("script")).src = "/part" + 6 * 7;
        app.innerHTML = `<a href="/found/${left}">on</a>`"""
    site["/part42"], site[...] = Served("app.append('Built')", type="text/javascript"), "plain"
    save(render=True)
    assert [target for target in site.asked if target.startswith(("/found", "/gone"))] == ["/found/0"]
    assert all(b"Built" in contents(out)[name] for name in ("index.html", "two.html", "three.html"))


def test_scripts_may_post_to_another_host_of_the_site(site, other, save, out, chromium):
    site["/"], other[...] = SHELL, Served('"Answer"', type="application/json")
    site["/app.js"] = f"""const headers = {{"content-type": "application/json"}};
        fetch("{other.url}api", {{method: "POST", headers, body: "[1]"}})
            .then(answer => answer.json()).then(words => app.append(words))"""
    front = save(render=True, assets="all").front_page
    assert "Answer" in front.read_text("utf-8")


def test_what_a_worker_fetches_is_saved(site, save, out, chromium):
    site.update({"/": SHELL, "/part42": Served("Worked", type="text/plain")})
    site["/app.js"] = """const worker = new Worker("/worker.js");
        worker.onmessage = ({data}) => app.append(data);
        (function wait() { app.innerText || fetch("/app.js").then(wait) })()"""
    site["/worker.js"] = "fetch('/part' + 6 * 7).then(answer => answer.text()).then(postMessage)"
    save(render=True)
    assert contents(out)["part42.txt"] == b"Worked" and "/favicon.ico" not in site.asked


def test_the_browser_obeys_scope_and_robots(site, other, chromium):
    site.update({"/": SHELL, "/robots.txt": "User-agent: *\nDisallow: /secret", "/go": redirect(other.url)})
    site["/app.js"] = f"""for (const url of ["/secret", "/go", "{other.url}api"]) fetch(url);
        new WebSocket("ws://127.0.0.1:{other.port}/"); navigator.sendBeacon("{other.url}beacon");
        app.innerHTML = '<a href="{other.url}added">x</a><iframe src="{other.url}frame"></iframe>'"""
    assert [row.url for row in sitecrawl.links(site.url, render=True).items] == [other.url + "added"]
    assert other.seen == [] and "/secret" not in site.asked


def test_a_script_that_never_ends_costs_only_its_snapshot(site, save, chromium):
    site.update({"/": a("/stuck", "/fine"), "/stuck": "<script>for(;;);</script>", "/fine": "fine"})
    result = save(render=True, timeout=5)
    assert (left_out(result), result.counts["pages"]) == ({"/stuck": "not_rendered"}, 3)


def test_without_render_a_shell_gets_a_hint_and_without_chromium_advice(site, save):
    site.update({"/": SHELL, "/app.js": ""})
    assert "render" in " ".join(save().notes)
    pytest.importorskip("playwright")
    with pytest.raises(sitecrawl.CrawlError, match="apt install chromium"):
        save(render=True, settings={"SITECRAWL_CHROMIUM": "no-such-browser"})


def test_sprites_and_masks_show_from_disk(site, visit):
    icon = "<svg xmlns='http://www.w3.org/2000/svg' xmlns:x='http://www.w3.org/1999/xlink'>{}</svg>".format
    site["/"] = "<link rel=stylesheet href=/s.css><svg><use href='/icons.svg#cart'/></svg><h1>masked</h1>"
    site["/icons.svg"] = icon(
        "<symbol id='cart'><use x:href='#box'/></symbol><rect id='box' width='9' height='9'/><g id='spare'/>"
    )
    site.update(
        {"/s.css": "h1{-webkit-mask:url(/mask.svg)}", "/mask.svg": icon("<rect width='9' height='9'/>")}
    )
    page = visit()
    assert (
        page.evaluate("document.querySelector('use').getBBox().width") == 9 and "spare" not in page.content()
    )
    assert "data:image/svg+xml" in page.evaluate("getComputedStyle(document.querySelector('h1')).maskImage")


@pytest.mark.parametrize(
    "on_load", ["", "if (!/^.(two)?$/.test(location.pathname)) document.body.innerHTML = 'No such route'"]
)
def test_links_work_from_disk_in_spite_of_a_router(site, visit, on_load):
    site.update(
        {"/": "<h1>First page</h1>" + a("/two") + "<script src=/router.js></script>", "/two": "Second"}
    )
    site["/router.js"] = f"""{on_load}
        document.onclick = e => {{ e.preventDefault(); history.pushState(0, '', e.target.href) }}"""
    page = visit()
    page.click("a")
    page.wait_for_url("**/two.html")
    assert page.inner_text("body") == "Second"


def test_a_router_may_not_empty_the_article_while_the_side_bar_stays(site, visit):
    site["/"] = (
        f"<main>{prose(1, 150)}</main><aside>{prose(2, 40)}{prose(3, 30)}</aside>"
        "<script src=/router.js></script>"
    )
    site[
        "/router.js"
    ] = """document.onclick = e => { e.preventDefault(); history.pushState(0, '', e.target.href) };
        if (location.pathname != '/') document.querySelector('main').innerHTML = ''"""
    page = visit()
    page.wait_for_selector("main p")
    assert page.inner_text("main") in prose(1, 150)


def test_a_snapshot_shows_what_was_drawn_and_is_not_stuck(site, visit):
    site.update({"/text.txt": "Story", "/half.gif": GIF})
    site["/"] = """<h1></h1><canvas></canvas><p style="margin:3000px 0"><img></p><script>
        const [lazy] = document.images, body = document.body;
        new IntersectionObserver(([it]) => it.isIntersecting && (lazy.src = '/half.' + 'gif'))
            .observe(lazy);
        document.querySelector('canvas').getContext('2d').fillRect(0, 0, 9, 9);
        fetch('/text.' + 'txt').then(r => r.text())
            .then(text => document.querySelector('h1').append(text));
        fetch('/half.' + 'gif').then(r => r.blob())
            .then(it => body.appendChild(new Image).src = URL.createObjectURL(it));
        body.insertAdjacentHTML('beforeend',
            '<div style="position:fixed;inset:0">Cookies? <button>OK</button></div>');
        body.style.overflow = 'hidden'</script>"""
    page = visit(render=True)
    assert (page.inner_text("body").strip(), page.evaluate(SHOWN_IMAGES)) == ("Story", [1, 1])
    styles = (
        "[getComputedStyle(document.body).overflow, document.querySelector('canvas').style.backgroundImage]"
    )
    overflow, drawn = page.evaluate(styles)
    assert overflow == "visible" and "data:image/png" in drawn


def test_hash_routes_can_be_read_from_disk(site, visit):
    site["/"] = """<a href="#/more">on</a><main></main><script>(onhashchange = () =>
        fetch((location.hash.slice(1) || '/home') + '.md').then(r => r.text())
        .then(text => document.querySelector('main').innerHTML = text))()</script>"""
    site.update({"/home.md": "Home", "/more.md": "<a href='#/last'>More</a>", "/last.md": "Last"})
    page = visit(render=True)
    for words in ("on", "More"):
        page.get_by_text(words, exact=True).locator("visible=true").click()
    page.get_by_text("Last", exact=True).locator("visible=true").wait_for()
    assert page.inner_text("body").split() == ["on", "Last"]


def test_a_script_loads_its_parts_from_the_base_that_the_page_states(site, visit):
    site["/"] = """<base href=/static/><img src=a.gif><a href=/two>two</a>
        <script>document.write('<script src="part.js"><' + '/script>')</script>"""
    site.update({"/static/a.gif": GIF, "/static/part.js": "document.title = 'whole'", "/two": "Second"})
    page = visit()
    assert (page.title(), page.evaluate(SHOWN_IMAGES)) == ("whole", [1])
    page.click("a")
    assert page.inner_text("body") == "Second"


@pytest.mark.parametrize("signed_in", [False, True])
def test_exploring_finds_late_files_and_sends_nothing(site, save, out, chromium, signed_in):
    page = """<h1>A page with enough to read</h1><script>get = name => fetch('/late/' + name);
        fetch('/on-load', {method: 'POST'})</script>
        <a href=/two onmouseover="get('hover')">two</a><input onfocus="get('focus')">
        <button role=tab onclick="get('tab'); fetch('/post', {method: 'POST'});
            document.forms[0].submit()">Tab</button>
        <form action=/sent><button onclick="get('submit')">Go</button></form>"""
    site.update({"/": page, "/two": page, ...: Served("x", type="text/plain")})
    save(site.url.replace("//", "//me:secret@" if signed_in else "//"), render=True)
    late = sorted({target[6:] for target in site.asked if target.startswith("/late/")})
    assert late == (["focus"] if signed_in else ["focus", "hover", "tab"])
    assert "late/focus.txt" in contents(out)
    sent = {seen.target for seen in site.seen if seen.method == "POST" or "sent" in seen.target}
    assert sent == (set() if signed_in else {"/on-load"})
    assert b"<script>" in contents(out)["index.html"]  # it needs no snapshot


def test_no_service_worker_takes_hold_under_serve(site, save, out, browser):
    site.update({"/": "<p>A page with a worker</p><script>name = '/sw.js'</script>", "/sw.js": "// nothing"})
    save()
    with serving(out) as address:
        page = browser.new_page()
        page.goto(address)
        assert page.evaluate("fetch('/sw.js').then(answer => answer.status)") == 200
        assert (
            page.evaluate("navigator.serviceWorker.register('/sw.js').then(() => 'held', () => 'no')") == "no"
        )


def test_the_browser_report_of_a_damaged_copy_is_not_green(site, save, out, chromium, tmp_path):
    site.update({"/": a("/notes.txt"), "/notes.txt": "Notes"})
    save().front_page.with_name("notes.txt").unlink()
    done = run([*SITECRAWL, "verify", out, "--browser", "--report", tmp_path / "report.html"])
    assert done.returncode == 3 and 'id="verdict" class="bad"' in (tmp_path / "report.html").read_text(
        "utf-8"
    )


def test_verify_finds_what_is_missing_and_the_next_save_fetches_it(site, save, out, chromium, tmp_path):
    site["/"] = "<img src=/lost.gif><script>fetch('/part/' + 6 * 7).then(r => r.json()); broken.live</script>"
    site["/part/42"] = Served("42", type="application/json")
    save()
    site.forget()
    done = run([*SITECRAWL, "verify", out, "--browser", "--report", tmp_path / "report.html"])
    assert (
        (done.returncode, site.seen) == (3, [])
        and "/part/42" in done.stdout
        and "live site too" in done.stdout
    )
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text("utf-8")
    save()
    assert run([*SITECRAWL, "verify", out, "--browser"]).returncode == 0
