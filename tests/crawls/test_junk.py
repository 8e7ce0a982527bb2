"""Sites that a server program makes: junk, sessions, time stamps and preferences."""

import re
import time
import uuid
from urllib.parse import urlencode, urlsplit

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents, left_out, path_of, scrapy_crawl
from tests.support.saved_pages import assert_saved_once
from tests.support.sprawl import nofollow, prose, query


def wiki(seen):
    """Forty pages, each with tools that link to further tools without end."""
    asked = query(seen)
    name, action = asked.get("page", "p0"), asked.get("do")
    tools = [f"/w.php?page={name}&do={do}&back={asked.get('back', '')}x" for do in ("edit", "login", "info")]
    if action:
        return f"<h1>{action} {name}</h1>{prose(action)}<textarea>{prose(name)}</textarea>" + nofollow(*tools)
    return prose(name) + a(*(f"/w.php?page=p{n}" for n in range(40))) + nofollow(*tools)


def test_a_wiki_ends_whole_and_a_refresh_keeps_to_its_samples(site, save, out):
    site.update({"/": a("/w.php?page=p0"), ...: wiki})
    result = save()
    assert all(f"w.php@page=p{n}.html" in contents(out) for n in range(40)) and len(site.asked) < 320
    assert {omission.detail for omission in result.left_out if omission.reason == "junk"}
    assert save().counts["new"] == 0
    site.forget()
    assert sitecrawl.links(site.url).counts["pages"] >= 41
    assert {f"/w.php?page=p{n}" for n in range(40)} <= set(site.asked)
    assert len(site.asked) < 320


def test_filters_end_and_every_product_is_found(site):
    def shop(seen):
        if "item" in seen.target:
            return f"Item {seen.target}"
        chosen = query(seen)
        page = int(chosen.pop("page", 0))
        free = [name for name in ("colour", "size", "brand", "fit") if name not in chosen]
        filters = [
            "/shop?" + urlencode(chosen | {name: value}) for name in free for value in ("ab", "cd", "ef")
        ]
        onward = ["/shop?" + urlencode(chosen | {"page": page + 1})] * (page < 14)
        return f"Showing {' '.join(chosen.values())}" + a(*filters, *onward, f"/item/{page}")

    site.update({"/": a("/shop"), ...: shop})
    sitecrawl.crawl(site.url)
    assert {f"/item/{n}" for n in range(15)} <= set(site.asked) and len(site.asked) < 400


@pytest.mark.parametrize("empty", [0, 15])
def test_hints_lose_no_content_even_if_the_first_samples_have_none(site, empty):
    head = '<meta name=robots content="noindex">'
    site["/"] = head + nofollow(*(f"/index.php?t={n}" for n in range(10, 110)))
    site[...] = lambda seen: head + ("Deleted" if int(query(seen)["t"]) < 10 + empty else prose(seen.target))
    assert sitecrawl.crawl(site.url).left_out == []
    assert sorted(site.asked) == sorted(["/", *(f"/index.php?t={n}" for n in range(10, 110))])


@pytest.mark.parametrize(
    "brings", ["<img src=/{}.png>", "<a href=/only/{}>on</a>", "<a href=http://o.test/{}>out</a>"]
)
def test_a_new_picture_or_link_is_content(site, save, brings):
    site["/"] = nofollow(*(f"/view?n={n}" for n in range(10, 50)))
    site[...] = lambda seen: brings.format(query(seen)["n"]) if "view" in seen.target else prose(seen.target)
    assert "junk" not in left_out(save()).values()


def test_repeats_are_named_lead_to_their_page_and_are_never_pruned(site, save, out):
    site["/"] = a(*(f"/post{n}" for n in range(12)))
    site[...] = lambda seen: (
        prose(path := urlsplit(seen.target).path)
        + nofollow(*(f"{path}?reply={path[5:]}{n}" for n in range(10, 15)))
    )
    done = scrapy_crawl("savesite", start=site.url, out=out)
    assert re.search(r"60 compared with a saved page.*reply=", done.stderr)
    assert_saved_once(out, [f"/post{n}" for n in range(12)], besides=["index.html"])
    assert not any(b"http:" in page for page in contents(out).values())

    files = {"index.html"}
    for post in range(12):
        files.add(f"post{post}.html")
        files.update(f"post{post}@reply={post}{n}.html" for n in range(10, 15))
    save(junk="keep")
    assert set(contents(out)) == files
    for prune in (False, True):
        assert save(prune=prune).counts["pages"] == len(files)
        assert set(contents(out)) == files


def test_content_comes_first_and_only_pages_count(site, save, out):
    feeds = "".join(f'<link rel=alternate type="application/rss+xml" href="/feed{n}">' for n in range(4))
    site["/"] = feeds + nofollow("/login") + a("/a.pdf", "/data", "/1", "/2")
    site.update(
        {"/a.pdf": b"%PDF-", "/data": Served("{}", type="application/json"), "/1": "1", "/2": "2", ...: "x"}
    )
    save(max_pages=3)
    assert set(contents(out)) == {"index.html", "a.pdf", "data.json", "1.html", "2.html"}


def test_known_software_gives_its_orphans_and_not_its_tools(site, save, out):
    sign = "<link rel=stylesheet href=/w/lib/exe/css.php>"
    site.update(
        {"/": sign + a("/w/doku.php?id=a&do=edit", "/w/doku.php?id=a&rev=17"), "/w/lib/exe/css.php": ""}
    )
    site.update(
        {"/w/doku.php?do=index": a("/w/doku.php?id=a&idx=ns"), "/w/doku.php?id=a&idx=ns": a("/orphan")}
    )
    site["/orphan"] = "found"
    assert set(left_out(save()).values()) == {"junk"} and "orphan.html" in contents(out)


def test_a_swelling_queue_is_named_with_the_skip_that_ends_it(site, save, out):
    site[...] = lambda seen: a(*(f"/?sort={uuid.uuid4().int % 10**9}" for _ in range(30)))
    [pattern] = re.findall(r"sitecrawl skip '(.*?)'", " ".join(save(junk="keep", max_pages=5).notes))
    sitecrawl.skip(pattern, out)
    assert save(junk="keep").counts["new"] == 0


@pytest.mark.parametrize(
    "form",
    [
        "/{name}?PHPSESSID={id}",
        "/{name};jsessionid={id}",
        "/{name}?visit={id}",
        "/{id}/{name}",
        "/{name}?_={now}",
    ],
)
def test_session_ids_and_stamps_make_no_new_url_and_are_still_sent(site, save, out, form):
    def page(seen):
        if seen.target != "/" and not re.search(r"\w{13}", seen.target):
            return Served(status=403)
        values = {"id": "a1" + uuid.uuid4().hex, "now": time.time_ns() // 10**6}
        return a(*(form.format(name=name, **values) for name in ("", "one", "two", "three")))

    site[...] = page
    for _ in range(2):
        assert save().left_out == [] and set(contents(out)) == {
            "index.html",
            "one.html",
            "two.html",
            "three.html",
        }
    assert b'href="two.html"' in contents(out)["one.html"]


def test_a_hash_that_names_content_is_no_session_id(site):
    users = [f"/user?id=a1{uuid.uuid4().hex}" for _ in range(3)]
    site.update({"/": a(*users), ...: lambda seen: a(*(f"{seen.target[:43]}&tab={tab}" for tab in "abcd"))})
    site.update({f"{user}&tab={tab}": prose(user + tab) for user in users for tab in "abcd"})
    tabs = [f"{user}&tab={tab}" for user in users for tab in "abcd"]
    found = [path_of(item["url"]) for item in sitecrawl.crawl(site.url).items]
    assert sorted(found) == sorted(["/", *users, *tabs])


@pytest.mark.parametrize("switch", ["/?lang=de", "/choose/de", "/in-session?language=de"])
def test_a_language_link_does_not_turn_the_rest(site, save, out, switch):
    german = set()

    def choose(seen):
        german.add(seen.headers.get("Cookie"))
        return Served("Hallo", headers={} if "session" in switch else {"Set-Cookie": "c=de; Path=/"})

    def team(seen):
        cookie = seen.headers["Cookie"]
        return "Deutsch" if "c=de" in cookie or ("session" in switch and cookie in german) else "English"

    site["/"] = Served(a(switch, "/slow"), headers={"Set-Cookie": "session=1"})
    site.update({switch: choose, "/slow": Served(a("/team"), after=0.3), "/team": team})
    save()
    assert contents(out)["team.html"] == b"English"


@pytest.mark.parametrize(
    ("cookie", "front_with_it", "is_kept"),
    [
        ("view=small", "<html lang=en><link rel=stylesheet href=/mobile.css>Welcome", False),
        ("pref=2", "<html lang=de><link rel=stylesheet href=/wide.css>Willkommen", False),
        ("view=adult", "<html lang=en><link rel=stylesheet href=/wide.css>Welcome", True),
        ("strong_language=ok", "<html lang=en><link rel=stylesheet href=/inside.css>Come<p>right<p>in", True),
    ],
)
def test_a_cookie_is_withheld_only_if_it_changes_the_language_or_skin(
    site, save, cookie, front_with_it, is_kept
):
    front = "<html lang=en><link rel=stylesheet href=/wide.css>Welcome"
    site["/"] = lambda seen: (front_with_it if "Cookie" in seen.headers else front) + a(f"/set?{cookie}")
    site.update({f"/set?{cookie}": Served(a("/next"), headers={"Set-Cookie": cookie}), "/next": "next"})
    save()
    assert ["Cookie" in seen.headers for seen in site.seen if seen.target == "/next"] == [is_kept]


def test_each_product_on_a_host_speaks_for_its_own_links(site, save):
    blog = "<link rel=stylesheet href=/wp-includes/a.css>"
    wiki = '<link rel=stylesheet href="/w/load.php?modules=site">'
    site.update({"/": blog + a("/wiki/Tea", "/wp-login.php", "/plain"), ...: lambda seen: prose(seen.target)})
    site["/wiki/Tea"] = wiki + a("/w/index.php?title=Tea&oldid=1", "/w/index.php?title=Tea&oldid=2")
    site["/plain"] = "Never edit /wp-includes/." + a("/plain/embed/", "/w/index.php?title=Tea&oldid=2")
    assert left_out(save()) == {"/wp-login.php": "junk", "/w/index.php?title=Tea&oldid=1": "junk"}
    assert {"/?sitemap=index", "/w/index.php?title=Special:AllPages&hideredirects=1&namespace=15"} <= set(
        site.asked
    )


@pytest.mark.parametrize(("status", "exit_code"), [(500, 3), (403, 0)])
def test_an_index_that_fails_is_a_fault_unless_it_is_switched_off(site, save, status, exit_code):
    site.update({"/": "<link rel=stylesheet href=/lib/exe/css.php>", "/lib/exe/css.php": ""})
    site["/doku.php?do=index"] = Served(status=status)
    result = save(settings={"RETRY_TIMES": 0})
    assert (result.exit_code, len(result.left_out)) == (exit_code, bool(exit_code))


def test_the_sort_orders_of_a_file_listing_lead_to_the_listing(site, save, out):
    site["/"] = "<title>Index of /</title>" + a("?C=N;O=D", "?C=M;O=A", "a.txt")
    site["/a.txt"] = "text"
    save()
    assert site.asked == ["/", "/a.txt"] and contents(out)["index.html"].count(b'href="index.html"') == 2


def test_downloads_and_programs_get_fitting_names(site, save, out):
    def named(name, media_type="application/octet-stream"):
        return Served(b"PK", type=media_type, headers={"Content-Disposition": f"attachment; {name}"})

    files = {
        "/get.php?id=1": (named('filename="../prices.xlsx"'), "prices.xlsx"),
        "/get.php?id=2": (named("filename=x; filename*=UTF-8''men%C3%BC.pdf", "text/html"), "menü.pdf"),
        "/.htaccess": (Served("Deny", type="text/plain"), ".htaccess.txt"),
    }
    site.update({"/": a(*files)} | {target: served for target, (served, _) in files.items()})
    result = save()
    assert set(contents(out)) == {"index.html", *(name for _, name in files.values())}
    assert any("spreadsheetml" in item.media_type for item in result.items)


def test_the_folder_has_an_index_and_only_one(site, save, out):
    site.update({"/docs/": a("index.html"), "/docs/index.html": a("index.html")})
    site.etags = True
    save(site.url + "docs/")
    assert (
        set(contents(out)) == {"index.html", "docs/index.html"}
        and b"url=docs/index.html" in contents(out)["index.html"]
    )
    site.forget()
    assert save(site.url + "docs/").counts["unchanged"] == 2 and site.bodies_sent == []
    site.update({"/": "top", "/docs/": a("/", "index.html"), "/docs/index.html": a("/", "index.html")})
    save(site.url + "docs/")
    assert set(contents(out)) == {"index.html", "docs/index.html"} and contents(out)["index.html"] == b"top"


def test_all_assets_takes_other_hosts_documents_but_not_their_pages(site, other, save, out):
    site.update({"/": a(other.url + "big.gif", other.url + "page", "/get", "/go")})
    site.update({"/get": redirect(other.url + "blob?sig=a%2fb", 302), "/go": redirect(other.url + "partner")})
    other.update(
        {"/big.gif": GIF, "/blob?sig=a%2fb": Served(b"%PDF-", type="application/pdf"), ...: "a page"}
    )
    save(assets="all")
    assert sorted(name.rpartition(".")[2] for name in contents(out)) == ["gif", "html", "pdf"]
    assert "/page" not in other.asked and other.seen[-1].headers["Accept"].startswith("image/")


def test_further_starts(site, save, out, tmp_path):
    site.update({"/": "front", "/a": a("/c"), "/b": "B", "/c": "C", "/d": "D"})
    lines = f"# mine\r\n{site.url}a\r\n\r\n /b \r\n127.0.0.1:{site.port}/d\r\nhttp://o.test/\r\n"
    (tmp_path / "more.txt").write_text(lines, "utf-16")
    assert list(left_out(save(urls=tmp_path / "more.txt")).values()) == ["other_host"]
    assert set(contents(out)) == {"index.html", "a.html", "b.html", "c.html", "d.html"}
    (tmp_path / "more.txt").write_text("/a\nhttp://[")
    with pytest.raises(sitecrawl.UsageError, match="line 2"):
        save(urls=tmp_path / "more.txt")
