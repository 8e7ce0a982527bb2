"""Every address that a save meets has one fate, and the verdict claims no more than was seen."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.loopback import Served, a, redirect
from tests.support.mixed_sites import MixedSite
from tests.support.running import NO_RETRIES, SITECRAWL, contents, left_out, path_of, run
from tests.support.sprawl import links, prose, query

WORDPRESS = '<meta name=generator content="WordPress 6.5">'
LOGIN = "<h1>Log in</h1><form method=post><input name=u><input type=password></form>"


def fate(out, target):
    [found] = sitecrawl.fates(target, out)
    return found.fate, found.reason, found.same_as and path_of(found.same_as)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SITES", 4))))
def test_each_content_page_of_a_mixed_site_is_saved_or_has_a_row(site, save, out, seed):
    mixed = MixedSite(site, seed)
    for _ in range(2):
        result = save(max_pages=1500)
        saved = b"".join(contents(out).values())
        missing = {address for address, text in mixed.content.items() if text.encode() not in saved}
        assert missing == mixed.barred and fate(out, "/private/diary") == ("left_out", "robots", None)
        assert b"Page not found" not in saved and "max_pages" not in left_out(result).values()
        assert verify(sites(out)[0]).damage == []
    assert [change.url for change in sitecrawl.changes(out) if change.change != "changed"] == []


def test_each_address_can_say_what_became_of_it(site, save, out):
    site["/robots.txt"] = "User-agent: *\nDisallow: /private"
    site["/"] = WORDPRESS + a("/a", "/private", "/gone", "/a?replytocom=3", "/old", "/away", "/wp-login.php")
    site.update({"/a": prose("a") + a("/deep"), "/old": redirect("/a"), "/away": redirect("http://o.test/")})
    save(max_depth=1)
    expected = {
        "/a": ("saved", None, None),
        "/a?replytocom=3": ("same", None, "/a"),
        "/a?utm_source=x": ("same", None, "/a"),
        "/old": ("same", None, "/a"),
        "/private": ("left_out", "robots", None),
        "/gone": ("left_out", "not_found", None),
        "/away": ("left_out", "other_host", None),
        "/wp-login.php": ("left_out", "junk", None),
        "/deep": ("waiting", "max_depth", None),
        "/never-met": ("unknown", None, None),
    }
    assert {target: fate(out, target) for target in expected} == expected

    typed = f" 127.0.0.1:{site.port}/deep#part "
    row = json.loads(run([*SITECRAWL, "status", out, "--url", typed, "--json"]).stdout)
    assert (row["url"], row["referrer"], row["way"]) == (
        site.url + "deep",
        site.url + "a",
        [site.url, site.url + "a"],
    )
    assert (
        "Waiting: past the depth limit (raise --max-depth N)"
        in run([*SITECRAWL, "status", out, "--url", typed]).stdout
    )
    assert "2 saved, 2 the same as another" in run([*SITECRAWL, "status", out]).stdout


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("DELETE FROM urls WHERE url LIKE '%/gone'", "/gone, which"),
        ("UPDATE urls SET original = original || 'x' WHERE state = 'same'", "which is not saved"),
        ("UPDATE urls SET state = 'done' WHERE url LIKE '%/gone'", "has no stored version"),
        ("UPDATE urls SET reason = NULL WHERE url LIKE '%/gone'", "with no reason"),
    ],
)
def test_verify_finds_a_ledger_that_does_not_balance(site, save, out, damage, said):
    site.update({"/": WORDPRESS + a("/a?replytocom=3", "/gone"), "/a": prose("a")})
    save()
    assert verify(sites(out)[0]).damage == []
    with closing(sqlite3.connect(sites(out)[0].manifest)) as db, db:
        db.execute(damage)
    [found] = verify(sites(out)[0]).damage
    assert found.startswith("the ledger does not balance") and said in found


@pytest.mark.parametrize(
    ("head", "link"),
    [
        (WORDPRESS, "/a/?replytocom=3"),
        (WORDPRESS, "/a/?add-to-cart=12"),
        ("<title>Index of /</title>", "/a/?C=M&O=D"),
        ('<link rel=stylesheet href="/load.php?modules=site">', "/a/?uselang=de"),
    ],
)
def test_a_page_that_is_linked_only_as_a_repeat_is_saved(site, save, out, head, link):
    site.update({"/": head + links(link), "/a/": prose("a")})
    assert save().counts["merged"] == 1
    assert contents(out)["a/index.html"] == prose("a").encode() and link not in site.asked
    assert b'href="a/index.html"' in contents(out)["index.html"]


def test_a_repeat_whose_original_is_not_there_is_requested_itself(site, save, out):
    site.update({"/": WORDPRESS + links("/a?replytocom=3"), "/a?replytocom=3": prose("a")})
    save()
    assert fate(out, "/a?replytocom=3") == ("saved", None, None)
    assert b'href="a@replytocom=3.html"' in contents(out)["index.html"]


def test_the_links_of_a_topic_to_its_own_posts_make_no_files(site, save, out):
    def topic(seen):
        number = int(query(seen).get("t") or int(query(seen)["p"]) // 10)
        posts = range(10 * number, 10 * number + 10)
        return "".join(f'<div id="p{n}">{prose(n)}{links(f"view.php?p={n}#p{n}")}</div>' for n in posts)

    site.update({"/": links(*(f"/view.php?t={n}" for n in range(1, 21))), ...: topic})
    for _ in range(2):
        counts = save().counts
        assert (counts["pages"], counts["merged"]) == (21, 200)
    assert b'href="view.php@t=2.html#p23"' in contents(out)["view.php@t=2.html"] and len(site.asked) < 120


def test_soft_404s_are_looked_for_in_every_folder(site, save, out):
    posts = {f"/{letter}{letter}/post": prose(letter) for letter in "abcdefghijklmnopqrstuvwxyz"}
    site.update({"/": links(*posts), **posts})
    save()
    before = contents(out)
    site.update(dict.fromkeys([*posts, ...], "<h1>Page not found</h1>"))
    counts = save().counts
    assert (counts["new"], counts["gone"]) == (0, 26) and contents(out) == before


@pytest.mark.parametrize("form", ["/login?next=/members/", "/gate", "http://sso.test/oauth2/authorize?x=1"])
def test_a_start_that_leads_to_a_sign_in_form_saves_nothing(site, out, form):
    site.update({"/members/": redirect(form, 302), form: LOGIN + a("/"), "/": prose("public")})
    done = run([*SITECRAWL, "save", site.url + "members/", "--scope", "path", "--out", out])
    assert (done.returncode, contents(out)) == (3, {}) and "/" not in site.asked
    assert done.stderr.count("leads to a sign-in form") == 1 and "--cookies FILE" in done.stderr


@pytest.mark.parametrize("source", ["urls", "sitemap"])
def test_other_pages_stand_in_for_a_start_that_is_gone(site, save, out, tmp_path, source):
    (tmp_path / "urls.txt").write_text("/a\n/b\n")
    site.update({"/a": prose("a"), "/b": prose("b"), "/map.txt": f"{site.url}a\n{site.url}b"})
    arguments = {"urls": tmp_path / "urls.txt"} if source == "urls" else {"sitemap": site.url + "map.txt"}
    result = save(**arguments)
    assert set(contents(out)) == {"index.html", "a.html", "b.html"} and result.front_page.exists()
    assert "the start page is not there" in result.verdict and verify(sites(out)[0]).damage == []
    assert sitecrawl.export(out, tmp_path / "public").pages == 2

    del site["/a"], site["/b"]
    with pytest.raises(sitecrawl.CrawlError, match="404"):
        save(**arguments)
    assert len(sitecrawl.history(out)) == 1


def test_pages_behind_a_login_are_named_and_no_form_is_saved_in_their_place(site, save, out):
    def answer(seen):
        return LOGIN if seen.target.startswith("/gate") else redirect(f"/gate?next={seen.target}", 302)

    site.update({"/": a("/minutes/may", "/minutes/june", "/post?do=reply", "/docs/auth"), ...: answer})
    site.update({"/docs/auth": redirect("/docs/login"), "/docs/login": prose("how to log in")})
    result = save()
    assert left_out(result) == {
        "/minutes/may": "sign_in",
        "/minutes/june": "sign_in",
        "/post?do=reply": "junk",
    }
    assert set(contents(out)) == {"index.html", "docs/login.html"}
    assert "the site asks for a login for 2 pages" in result.verdict


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (LOGIN, "sign_in"),
        ("<meta http-equiv=refresh content='0;url=/login'>", "sign_in"),
        (redirect("/login", 301), "sign_in"),
        (redirect("/", 302), "redirected"),
    ],
    ids=["a form", "a forward", "a redirect for good", "a redirect elsewhere"],
)
def test_a_page_that_goes_behind_a_login_keeps_its_file(site, save, out, answer, reason):
    site.update({"/": a("/a"), "/a": prose("a"), "/login": LOGIN})
    save()
    before = contents(out)
    site["/a"] = answer
    assert save().counts["unchecked"] == 1
    assert contents(out) == before and fate(out, "/a") == ("left_out", reason, None)


def tracker(site, address="/issues/{}"):
    """Seventy issues, of which it lists only the open ones."""
    site.update({address.format(n): prose(n) for n in range(1, 71) if n != 17})
    site["/"] = links(*map(address.format, (10, 14, 21, 25, 33, 38, 40)))


@pytest.mark.parametrize("address", ["/issues/{}", "/bug-{}.html", "/show?id={}"])
def test_the_gaps_in_numbered_pages_are_tried(site, save, address):
    tracker(site, address)
    result = save()
    assert (result.counts["pages"], result.left_out) == (70, []) and "nothing more to do" in result.verdict
    site.forget()
    assert save().counts["unchanged"] == 70 and address.format(17) not in site.asked


@pytest.mark.parametrize("answer", [None, "<h1>Not found</h1>", Served(status=500), redirect("/", 302)])
def test_gaps_that_are_no_pages_cost_few_requests_and_no_fault(site, save, answer):
    listed = {f"/item/{n}": prose(n) for n in [*range(1, 190, 8), 200]}
    site.update({"/": links(*listed), **listed, ...: answer})
    result = save(settings=NO_RETRIES)
    assert (result.counts["pages"], result.left_out, result.exit_code) == (26, [], 0) and len(site.asked) < 50


def test_a_member_tries_no_gap_and_no_choice_and_is_told(site, save):
    tracker(site)
    site["/"] += "<form action=/read><select name=n><option>7</select></form>"
    result = save(site.url.replace("//", "//ann:secret@"))
    assert left_out(result) == {"/read?n=7": "action", "/issues/40": "number_gaps"} and len(site.asked) == 8
    assert "pages may be missing in the gaps of 1 numbered list" in result.verdict


def test_pages_behind_a_list_that_drops_down_are_saved(site, save, out):
    site["/"] = (
        "<select><option value=/2020/04/>April</select>"
        "<form action=/read><select name=n><option>7</select></form>"
    )
    site.update({"/2020/04/": prose("April"), "/read?n=7": prose(7)})
    save()
    assert set(contents(out)) == {"index.html", "2020/04/index.html", "read@n=7.html"}
    assert b'value="2020/04/index.html"' in contents(out)["index.html"]


def test_the_parts_of_films_are_saved(site, save, out):
    site["/"] = "<video src=/v.m3u8></video><video src=/v.mpd></video>"
    site["/v.m3u8"] = Served('#EXTM3U\n#EXT-X-DEFINE:NAME="p",VALUE="hd"\n{$p}.m3u8', type="audio/mpegurl")
    site["/hd.m3u8"] = Served('#EXTM3U\n#EXT-X-DEFINE:IMPORT="p"\n{$p}/a.ts', type="audio/mpegurl")
    site["/v.mpd"] = Served(
        "<MPD><Period><Representation><BaseURL>a.mp4</BaseURL></Representation></Period></MPD>",
        type="text/xml",
    )
    site.update({"/hd/a.ts": Served(b"1", type="video/mp2t"), "/a.mp4": Served(b"2", type="video/mp4")})
    assert save().left_out == []
    assert (contents(out)["hd/a.ts"], contents(out)["a.mp4"]) == (b"1", b"2")


@pytest.mark.parametrize(
    ("page", "said"),
    [
        (Served(status=403), "the site refused 1 page (403 Forbidden)"),
        (prose(1, 900), "max_size kept out 1 file"),
        (a("/private"), "robots.txt forbids 1 URL"),
        (
            "<form><select name=a></select><select name=b></select></form>",
            "more may lie behind a form or a menu on 1 page",
        ),
        (Served('<MPD type="dynamic"/>', type="application/dash+xml"), "the parts of 1 film are missing"),
    ],
    ids=["refused", "too large", "robots", "a filter", "a stream"],
)
def test_a_verdict_names_the_one_cause_that_applies(site, save, page, said):
    site.update({"/": a("/b"), "/b": page, "/robots.txt": "User-agent: *\nDisallow: /private"})
    assert (
        save(max_size=2000).verdict
        == f"The copy may not be whole: {said}. A save with report='FILE' lists them."
    )


def test_what_a_refresh_could_not_compare_is_named(site, save, out, tmp_path):
    site.update({"/": a(*range(9)), **{f"/{n}": prose(n) for n in range(9)}})
    save()
    site.update(
        {"/1": Served(status=403), "/2": redirect("/login", 302), "/login": LOGIN, "/4": prose(4, 900)}
    )
    site["/robots.txt"] = "User-agent: *\nDisallow: /3"
    result = save(max_size=2000, exclude="/5$")
    assert result.counts["unchecked"] == 5 and "asks for a login for 1 page" in result.verdict

    causes = [
        "refused by the site",
        "behind a login",
        "forbidden by robots.txt",
        "larger than",
        "matched by exclude",
    ]
    for command in (["changes", out, "--report", tmp_path / "changes.html"], ["refresh", out]):
        said = run([*SITECRAWL, *command]).stdout
        assert [n for n, cause in enumerate(causes, 1) if f"{site.url}{n} ({cause}" not in said] == []
    report = (tmp_path / "changes.html").read_text("utf-8")
    assert report.count("not compared</span>") == 5 and 'id="verdict" class="warn"' in report

    del site["/robots.txt"]
    site.update({f"/{n}": prose(n) for n in range(9)})
    assert "unchecked" not in save().counts
    assert "5 could not be compared" in run([*SITECRAWL, "changes", out, "--to", "2"]).stdout


def test_what_a_resumed_refresh_did_not_check_again_is_named(site, save, out):
    def stop(page):
        if page["url"].endswith("/3"):
            raise sitecrawl.Stop("enough")

    site.update({"/": a(*range(30)), **{f"/{n}": prose(n) for n in range(30)}})
    save()
    save(steps=[stop], concurrency=1)
    save()
    assert f"{site.url}0 (not checked again after a resume)" in run([*SITECRAWL, "changes", out]).stdout
    assert f"{site.url}29 (not fetched yet)" in run([*SITECRAWL, "changes", out, "--to", "2"]).stdout
    assert "no page changed" in run([*SITECRAWL, "changes", out, "--from", "1"]).stdout


def test_a_refused_refresh_leaves_the_ledger_as_it_was(site, save, out):
    site.update({"/": a(*range(9), "/gone"), **{f"/{n}": prose(n) for n in range(9)}})
    save()
    site.update(dict.fromkeys(["/", *(f"/{n}" for n in range(9))], "This domain is for sale"))
    with pytest.raises(sitecrawl.CrawlError, match="gone bad"):
        save()
    assert fate(out, "/gone") == ("left_out", "not_found", None) and verify(sites(out)[0]).damage == []


def test_a_timing_in_a_json_file_is_no_change_but_a_price_is(site, save, out):
    prices = {"/a.json": 12, "/b.json": 12}
    site["/"] = a(*prices)
    site[...] = lambda seen: json.dumps({"price": prices[seen.target], "took": len(site.seen)})
    save()
    prices["/b.json"] = 14
    save()
    assert [change.url for change in sitecrawl.changes(out)] == [site.url + "b.json"]


def test_a_stop_while_a_probe_is_out_loses_no_page(site, save, out):
    site.update(
        {"/": a("/poem"), "/poem": "<h1>Not found</h1>" + prose("poem"), ...: Served("no", 404, after=30)}
    )
    assert left_out(save(max_time=1)) == {"/poem": "not_yet"}
    site[...] = None
    assert save().left_out == [] and "poem.html" in contents(out)


@pytest.mark.parametrize("switch", ["/view/small", "/?mobile=1"])
def test_a_switch_to_the_mobile_view_does_not_turn_the_rest(site, save, out, switch):
    def page(seen):
        is_mobile = "v=2" in seen.headers.get("Cookie", "")
        head = "<meta name=viewport content=width=320>Small" if is_mobile else "Wide"
        return head + a(switch, *["/team"] * (seen.target == "/slow"), "/slow")

    site[switch] = Served(status=302, headers={"Location": "/", "Set-Cookie": "v=2; Path=/"})
    site["/slow"] = lambda seen: Served(page(seen), after=0.3)
    site[...] = page
    save()
    assert contents(out)["team.html"].startswith(b"Wide")
