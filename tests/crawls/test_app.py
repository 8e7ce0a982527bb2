"""`ui`: its screens in Chromium with real saves, and who may reach it."""

import os
import threading
import zipfile

import pytest

import sitecrawl
from sitecrawl.app import jobs
from tests.support.app import end_jobs, running_app
from tests.support.loopback import Served, a
from tests.support.papers import response, warc
from tests.support.running import contents, until
from tests.support.sprawl import prose

SCRIPT = "<script>document.title='taken'</script>"
FITS = "document.documentElement.scrollWidth <= innerWidth"
UNLABELLED = """[...document.querySelectorAll('input:not([type=hidden]), button, a, progress')]
    .filter(control => !(control.labels?.length || control.ariaLabel || control.textContent.trim())).length"""


@pytest.fixture
def app(out, tmp_path):
    with running_app(out, env=os.environ | {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}) as client:
        yield client
    end_jobs(out)


@pytest.fixture
def page(browser, app):
    """It has a phone's width, and each screen that it loads must fit that and have its labels."""
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.set_default_timeout(60_000)
    page.goto(app.address)
    return page


def shows(page, words):
    page.get_by_text(words).first.wait_for()
    assert page.evaluate(FITS) and not page.evaluate(UNLABELLED) and page.title() != "taken"


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def name_of(site):
    return f"127.0.0.1_{site.port}"


def test_a_site_is_saved_steered_searched_exported_and_cut(site, out, page):
    shop = [f"/shop/{n}" for n in range(400)]
    site["/"] = f"<title>Mill {SCRIPT.replace('<', '&lt;')}</title>" + a("/news/a", "/news/b", "/lost", *shop)
    site["/news/a"] = f"<p style=height:3000px>Top</p><p>The héron &lt;b&gt; came</p>{prose(1)}"
    site.update({"/news/b": "<title>Ada</title>Ada Smith", **{n: Served(prose(n), after=2) for n in shop}})
    steered = threading.Event()  # until then one page is held back, so that the save goes on
    site["/lost"] = lambda seen: steered.wait(120) and Served(status=404)

    shows(page, "No site is saved yet")
    page.keyboard.type("not an address\n")
    shows(page, "That is no web address")
    assert page.input_value("#address") == "not an address"
    page.fill("#address", f" 127.0.0.1:{site.port}")
    page.keyboard.press("Enter")

    shows(page, "What to save")
    page.get_by_label("Complete copy").uncheck()
    page.get_by_text("Limits and pace").click()
    page.get_by_label("Largest file").fill("huge")
    press(page, "Start saving")
    shows(page, "Use a size above 0")
    page.get_by_label("Largest file").fill("5M")
    shows(page, f"sitecrawl save {site.url} --max-size 5M --out")
    page.keyboard.press("Enter")

    press(page, "Skip /shop/*")
    press(page, "Undo the skip of /shop/*")
    press(page, "Skip /shop/*")
    shows(page, "Skipped")
    steered.set()
    shows(page, "The copy of what you asked for is whole")
    assert 0 < len(site.asked) < len(shop)

    press(page, "What is missing")
    press(page, "That you have skipped")
    press(page, "Next")
    shows(page, "Page 2")

    press(page, "Search")
    page.get_by_label("Words to search for").fill("heron")
    page.keyboard.press("Enter")
    shows(page, "The héron <b> came")
    assert page.inner_text("mark") == "héron"
    with page.context.expect_page() as opened:
        page.locator(".change a").click()
    opened.value.wait_for_function("scrollY > 1000")

    press(page, "Library")
    shows(page, "In order")
    press(page, "Mill <script>")
    page.get_by_label("Website").check()
    press(page, "Export")
    with page.expect_download() as download:
        press(page, "Download")
    assert f"{name_of(site)}-website/index.html" in zipfile.ZipFile(download.value.path()).namelist()

    press(page, "Back to the site")
    press(page, "Remove pages")
    page.fill("[name=pattern]", "/news/b")
    page.keyboard.press("Enter")
    shows(page, "1 address will go from every run")
    press(page, "Remove for good")
    shows(page, "It has been removed")
    kept = b"".join(file.read_bytes() for file in (out / ".sitecrawl/_app").rglob("*") if file.is_file())
    assert "news/b.html" not in contents(out) and b"news/b" not in kept


def test_a_skip_that_is_undone_after_the_save_leaves_a_way_on(site, save, out, app):
    site.update({"/": a("/shop/a"), "/shop/a": "Mugs"})
    save(max_depth=0)
    sitecrawl.skip("/shop/*", out)
    save()
    screen = f"site/{name_of(site)}/"
    app.post(screen + "skip", pattern="/shop/*", undo="1")
    assert "Go on saving" in app.get(screen).text and "Needs attention" in app.get().text

    app.post(screen + "start", action="refresh")
    assert "2 files" in app.wait_for(screen, "The copy is whole").text


def test_the_form_and_the_check_follow_what_was_chosen_before(site, save, out, app):
    site.update({"/": a("/shop/a", "/news"), "/shop/a": a("/shop/lost"), "/news": a("/lost")})
    save(max_size="7M")
    sitecrawl.skip("/shop/*", out)
    assert 'value="7M"' in app.get(f"save?address={site.url}").markup

    checking = app.post(f"site/{name_of(site)}/start", action="check").url
    assert "1 failing link" in app.wait_for(checking, "Open the report").text


def test_a_saved_pages_script_can_neither_read_nor_drive_the_app(site, save, out, app, page):
    site["/"] = "<p>Welcome</p>"
    save()
    page.goto(f"{app.address}site/{name_of(site)}/")
    with page.context.expect_page() as opened:
        press(page, "Open the copy")
    copy = opened.value
    copy.wait_for_selector("text=Welcome")
    assert copy.evaluate("[document.referrer, opener, document.cookie]") == ["", None, ""]

    # Even with the key.
    tries = """async ([app, site]) => {
        const read = await fetch(app).then(answer => answer.text(), () => 'unread');
        const body = new URLSearchParams({action: 'refresh'});
        await fetch(site + 'start', {method: 'POST', mode: 'no-cors', body}).catch(() => {});
        document.body.innerHTML = `<iframe src=${app}></iframe><form method=post action=${site}start>
            <button name=action value=refresh>Go</button></form>`;
        await new Promise(resolve => document.querySelector('iframe').onload = resolve);
        return read }"""
    assert copy.evaluate(tries, [app.address, f"{app.address}site/{name_of(site)}/"]) == "unread"
    assert "Library" not in copy.frames[1].content()
    with copy.expect_response(lambda answer: answer.status == 403):
        copy.get_by_role("button", name="Go").click()
    assert not jobs.of_library(out)


def test_nothing_answers_without_the_key_or_under_another_name(app):
    top = app.address.rsplit("/", 2)[0]
    refused = [
        app.get(top + "/"),
        app.get(top + "/wrong-key/search"),
        app.get(Host="elsewhere.test"),
        app.get("new", {"address": "example.test"}, Origin="http://127.0.0.1:1"),
        app.get("new", {"address": "example.test"}, Origin="null"),
    ]
    assert [answer.status for answer in refused] == [403] * 5 and app.get().status == 200
    assert [app.get(f"site/{name}/").status for name in ("..%2F..", "_app", "none")] == [404] * 3


def test_a_site_that_is_down_keeps_what_was_typed(app, closed_port, out):
    address = f"http://ann:Tr0ub4dor@127.0.0.1:{closed_port}/--out=x"
    started = app.post("save", address=address, max_pages="7", out="elsewhere", warc="x")
    answer = app.wait_for(started.url, "The save did not work")
    assert "connection refused" in answer.text.lower() and 'value="7"' in answer.markup
    assert "Needs attention" in app.get().text

    [job] = jobs.of_library(out)
    assert [word.partition("=")[0] for word in job.order.words] == ["save", "--max-pages", "--out", "--set"]
    assert b"Tr0ub4dor" not in b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())


def test_four_saves_run_at_once_and_outlive_the_app(make_site, out):
    released = threading.Event()
    sites = [make_site() for _ in range(5)]
    for site in sites:
        site["/"] = lambda seen: released.wait(120) and "Welcome"
    try:
        with running_app(out) as app:
            screens = [app.post("save", address=site.url).url for site in sites]
            until(lambda: all(site.asked for site in sites[:4]), every=0.1)
            assert "Waiting for its turn" in app.get(screens[4]).text and not sites[4].seen
        with running_app(out) as app:
            assert app.get().text.count("Saving") == 4
        released.set()
        until(lambda: [job.exit_code for job in jobs.of_library(out)] == [0] * 5, every=0.1)
    finally:
        released.set()
        end_jobs(out)


def test_a_save_from_elsewhere_is_stopped_and_gone_on_with_and_its_limit_lifted(site, save, app):
    pages = [f"/p{n}" for n in range(6)]
    site.update({"/": a(*pages), **{path: Served(prose(path), after=100) for path in pages}})
    results = []
    saving = threading.Thread(target=lambda: results.append(save(max_pages=3)))
    saving.start()
    screen = f"site/{name_of(site)}/"
    app.wait_for(screen, "1 done")
    app.post(screen + "stop")
    saving.join()
    assert results[0].stopped == "interrupted"

    site.update({path: prose(path) for path in pages})
    assert "--max" not in app.wait_for(screen, "Go on, without the limits").text
    app.post(screen + "start", action="limits")
    assert "7 files" in app.wait_for(screen, "The copy is whole").text


def test_what_is_due_is_refreshed_and_its_changes_are_shown(site, save, out):
    site["/"] = "<p>Open on Monday</p>" + a("/lost")
    save()
    site["/"] = "<p>Open on Friday</p>" + a("/lost")
    screen = f"site/{name_of(site)}/"
    with running_app(out, "--refresh-every", "1s"):
        until(lambda: len(sitecrawl.history(out)) > 1, every=0.1)
    until(lambda: not any(job.is_active for job in jobs.of_library(out)), every=0.1)

    with running_app(out) as app:
        assert "<del>Monday</del>" in app.wait_for(screen + "changes?run=2", "1 changed").markup
        assert "Run 2" in app.wait_for(screen + "runs", "Run 1").text
        assert "Open on Monday" in app.get(screen + "open?run=1").text
        app.wait_for("search?q=monday", "0 pages found")
        app.wait_for("search?q=monday&all=1", "1 version found")

        checking = app.post(screen + "start", action="check").url
        assert "1 failing link" in app.wait_for(checking, "Open the report").text
        assert "/lost" in app.get(checking + "file").markup


def test_an_archive_is_imported_and_no_name_leads_out_of_the_library(out, page, app, tmp_path):
    archive = warc(tmp_path / "old.warc.gz", response("http://old.test/", b"<title>Old mill</title>Welcome"))
    press(page, "Import")
    page.get_by_role("button", name="Import").click()
    shows(page, "Choose the files")
    page.get_by_label("Web archives").set_input_files(archive)
    page.get_by_role("button", name="Import").click()
    until(lambda: [job.exit_code for job in jobs.of_library(out)] == [0], every=0.1)
    press(page, "Back to the library")
    shows(page, "Old mill")

    upload = {"name": "../../../../../x.warc", "mimeType": "text/plain", "buffer": b"x"}
    answer = page.request.post(app.address + "import", multipart={"files": upload})
    assert answer.status == 400 and not list(tmp_path.rglob("x.warc"))
