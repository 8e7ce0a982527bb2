"""No page is dropped or merged on a guess, and crawls end all the same."""

import os
import random
import re
import time
import uuid
from datetime import date, timedelta
from urllib.parse import urlsplit

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.storage.site import SavedSite
from tests.support import sprawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import contents, left_out, scrapy_crawl
from tests.support.sprawl import NOINDEX, links, nofollow, prose, query


@pytest.mark.parametrize("seed", range(int(os.environ.get("SITES", 9))))
def test_a_random_site_loses_no_content_and_ends(site, seed):
    content = sprawl.random_site(site, seed, sorted(sprawl.NOISE)[seed % 3])
    result = sitecrawl.crawl(site.url, max_pages=2500)
    assert content - set(site.asked) == set()
    assert {one.reason for one in result.left_out} <= {"junk", "trap", "other_host"} and len(
        site.asked
    ) < 1500


@pytest.mark.parametrize("seed", [1, 5])
def test_a_refresh_of_an_untouched_site_changes_nothing(site, save, out, seed):
    sprawl.random_site(site, seed)
    site.etags = seed == 1
    save()
    before = contents(out)
    assert save(prune=True).counts["new"] == 0 and contents(out) == before and sitecrawl.changes(out) == []


@pytest.mark.parametrize("entrance", ["/calendar/2024-05-01", "/filters"])
def test_a_resumed_save_ends_as_an_unbroken_one(site, save, out, tmp_path, entrance):
    def answer(seen):
        path = urlsplit(seen.target).path
        if not path.startswith("/post"):
            return sprawl.JUNK[entrance](seen.target)
        return prose(path) + nofollow(*(f"{path}?reply={path[5:]}{n}" for n in range(10, 15)))

    site.update({"/": links(entrance, *(f"/post{n}" for n in range(12))), ...: answer})
    save(out=tmp_path / "unbroken", concurrency=1)

    def stop(page):
        if len(site.asked) > 14:
            raise sitecrawl.Stop("enough")

    for _ in range(40):
        site.forget()
        if not save(steps=[stop], concurrency=1).stopped:
            break
    assert contents(out) == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("sort", ["one number", "picture"])
def test_a_chain_of_content_is_followed_however_long(site, sort):
    days = [f"/log/{date(1916, 1, 1) + timedelta(n)}" for n in range(300)]
    site.update(
        {day: sprawl.CONTENT[sort](day[5:]) + links(*days[n + 1 : n + 2]) for n, day in enumerate(days)}
    )
    site["/"] = links(days[0])
    assert sitecrawl.crawl(site.url).left_out == [] and days[-1] in site.asked


def series_with_an_end(site, path):
    def page(seen):
        n = int(seen.target.rpartition("/")[2])
        return f"Page {n}" + links(*(path(k) for k in (2 * n, 2 * n + 1) if k < 1200))

    site.update({"/": links(path(1)), ...: page})


@pytest.mark.parametrize("path", ["/p/{}".format, lambda n: f"/box-{n % 7}/{n}"], ids=["one", "two"])
def test_a_numbered_series_that_has_an_end_is_taken_whole(site, path):
    series_with_an_end(site, path)
    assert sitecrawl.crawl(site.url).left_out == [] and len(set(site.asked)) == 1200


def test_a_series_with_an_end_is_whole_if_it_is_resumed_after_more_pages_than_its_allowance(site, save):
    def page(seen):
        n = int(seen.target[3:])
        return f"Page {n}" + links(*(f"/p/{k}" for k in ([*range(2, 1101), 2200] if n == 1 else [n + 1100])))

    site.update({"/": links("/p/1"), **{f"/p/{n}": f"Page {n}" for n in range(1101, 2201)}, ...: page})
    save(max_total=81_500)
    assert 1010 < len(set(site.asked)) < 1100
    assert not save().left_out and {f"/p/{n}" for n in range(1102, 2201)} <= set(site.asked)


def test_a_page_that_has_led_to_content_is_content(site):
    notes = [f"/notes?plot={n}&side=north" for n in range(100)]
    site.update({"/": links("/map"), "/map": links(*notes), ...: "No notes."})
    site.update({note: prose(note) for note in (notes[0], notes[41])})
    assert sitecrawl.crawl(site.url).left_out == []


@pytest.mark.parametrize(
    ("path", "says", "rel"),
    [
        ("/notes?plot={}", "", ""),  # the site has said nothing against them
        ("/notes?plot={}", NOINDEX, "nofollow"),  # a numbered series
        ("/notes/{}", NOINDEX, "nofollow"),
        ("/?view=notes&page={}", NOINDEX, "nofollow"),
    ],
)
def test_one_witness_drops_nothing_and_two_drop_no_series(site, path, says, rel):
    site.update({"/": links(*map(path.format, range(10, 110)), rel=rel), ...: says + "No notes."})
    site[path.format(77)] = prose(77)
    assert sitecrawl.crawl(site.url).left_out == []


def test_a_repeat_whose_original_cannot_be_told_is_requested(site, save, out):
    def item(seen):
        n = re.search(r"\d+", seen.target)[0]
        return f"<link rel=canonical href=/item/{n}x>{prose(n)}"

    site["/"] = links(*(f"/item/{n}x" for n in range(30))) + nofollow(
        *(f"/item/{n}x/print" for n in range(30))
    )
    site[...] = item
    assert save().left_out == [] and b"http:" not in contents(out)["index.html"]


def test_a_link_to_a_post_leads_to_the_page_that_has_it(site, save, out):
    def topic(seen):
        number, post = int(seen.target.split("/")[2]), int(query(seen).get("post", 0)) % 100
        shown = [100 * number + n for n in range(post // 5 * 5, post // 5 * 5 + 5)]
        return "".join(f'<p id="p{n}">{prose(n)}' + links(f"/t/{number}/?post={n}#p{n}") for n in shown)

    site.update({"/": links(*(f"/t/{n}/" for n in range(1, 21)), "/t/7/?post=713#p713"), ...: topic})
    assert set(left_out(save()).values()) == {"junk"} and len(site.asked) < 45
    pages = contents(out)
    assert b'id="p713"' in pages["t/7/index@post=713.html"] and not any(
        b"http:" in page for page in pages.values()
    )


def test_a_plain_link_takes_back_the_sites_word(site):
    site["/"] = links("/slow", *(f"/{n}" for n in range(20)))
    site["/slow"] = Served(prose("slow") + links("/11?view=print"), after=0.5)
    site[...] = lambda seen: prose(path := urlsplit(seen.target).path) + nofollow(f"{path}?view=print")
    assert set(left_out(sitecrawl.crawl(site.url)).values()) == {"junk"} and "/11?view=print" in site.asked


def test_the_links_of_redirects_that_are_marked_nofollow_are_all_listed(site):
    site["/"] = nofollow(*(f"/go?to=shop{n}x" for n in range(30)))
    site[...] = lambda seen: redirect(f"http://{query(seen)['to']}.test/", 302)
    assert len(sitecrawl.links(site.url).items) == 30


@pytest.mark.parametrize(
    "address",
    [
        "/board?cb={n}000",
        "/topic?t={now}",
        "/read?book={book}&chapter={n}",
        "/read/{book}/{n}",
        "/a?sid={n}abcd",
    ],
)
def test_a_name_or_a_look_merges_nothing(site, save, address):
    def shelf(book):
        values = {"book": f"{book}1b2c3d4e5f60718293a"}
        return [address.format(n=f"{book}{n}", now=now - int(book) * 9 - n, **values) for n in range(4)]

    now = int(time.time())
    site.update({"/": links("/1", "/2"), "/1": links(*shelf("1")), "/2": links(*shelf("2"))})
    site[...] = lambda seen: prose(seen.target)
    assert save().counts["pages"] == 11


def test_a_link_to_a_random_page_is_no_session_id(site, save):
    def front(seen):
        book = random.choice([one for one in books if one not in shown])
        shown.append(book)
        return links("/all") + "".join(
            f'<a href="/read?book={book}&ch={n}">{book[:3]} {n}</a>' for n in (1, 2)
        )

    books, shown = [f"{n}{n}{n}{uuid.uuid4().hex}a" for n in range(5)], []
    site.update({"/": front, "/all": links(*(f"/read?book={book}&ch=1" for book in books))})
    site[...] = lambda seen: prose(seen.target)
    assert save().counts["pages"] == 8


def test_a_featured_page_is_no_session_id_whatever_its_parameter_is_called(site, save):
    stories = [f"/story?sid={1000 + n}" for n in range(6)]
    site["/"] = lambda seen: f'<a href="{stories[len(site.asked) % 6]}">Featured</a>' + links("/all")
    site.update({"/all": links(*stories), ...: lambda seen: prose(seen.target)})
    assert save().counts["pages"] == 8


def test_a_lone_cache_buster_is_ignored_once_both_values_gave_the_same(site, save, out):
    site["/"] = lambda seen: f'<a href="/news?rnd={uuid.uuid4().hex}">News</a>' + links("/a", "/b")
    site[...] = lambda seen: prose(urlsplit(seen.target).path) + sprawl.NOISE["timing"]()
    save()
    assert set(contents(out)) == {"index.html", "news.html", "a.html", "b.html"}


def test_a_link_to_the_present_merges_no_other_time(site, save):
    days = [f"/log?t={int(time.time()) + n * 86400}" for n in (-2, -1, 1, 2)]
    site["/"] = lambda seen: f'<a href="/log?t={int(time.time())}">Latest</a>' + links("/all")
    site.update({"/all": links(*days), ...: lambda seen: prose(seen.target)})
    assert save().counts["pages"] == 7


def test_filters_that_lead_to_content_get_more_samples(site, save, out):
    def find(seen):
        make, year = (query(seen).get(name) for name in ("make", "year"))
        if not year:
            return links(*(f"/find?make={make}&year={year}" for year in range(2000, 2008)))
        return prose(make) + "<p>Found" if int(year) == 2000 + ord(make[0]) * 3 % 8 else "Nothing"

    site.update({"/": links(*(f"/find?make={letter * 4}" for letter in "abcdefghijklmnop")), ...: find})
    save()
    assert sum(b"Found" in body for body in contents(out).values()) == 16


@pytest.mark.parametrize("shown", ["<a href=/m.ics?n={n}>iCal</a>", "Showing {n}1 to {n}9 of 0"])
def test_a_series_ends_although_each_page_has_its_own_export_or_range(site, save, shown):
    def answer(seen):
        n = int(query(seen)["n"])
        if "ics" in seen.target:
            return Served(f"BEGIN:VCALENDAR\nX-WR-CALNAME:{n}\nEND:VCALENDAR", type="text/calendar")
        return shown.format(n=n) + f"<a href=/list?n={n + 1}>Next</a>"

    site.update({"/": links("/list?n=1"), ...: answer})
    assert "trap" in left_out(save(max_pages=3000)).values()


def test_a_stamp_on_a_stylesheet_merges_no_topics(site, save, out):
    topics = [f"/topic?t={1_500_000_000 + n}" for n in range(3)]
    site["/"] = lambda seen: f"<link rel=stylesheet href=/s.css?t={int(time.time())}>" + links(*topics)
    site[...] = lambda seen: "p{}" if "css" in seen.target else prose(seen.target)
    for _ in range(2):
        save()
        assert len(contents(out)) == 5 and "s.css" in contents(out)


def test_a_session_id_that_a_cookie_holds_needs_no_second_visit(site, save, out):
    token = "k" + uuid.uuid4().hex
    site[...] = Served(links(f"/a;s={token}", f"/b?visit={token}"), headers={"Set-Cookie": f"s={token}"})
    save()
    assert set(contents(out)) == {"index.html", "a.html", "b.html"} and len(site.asked) == 3


def test_a_session_id_that_a_redirect_adds_is_no_part_of_the_name(site, save, out):
    site["/"] = lambda seen: redirect(f"/(S(a1{uuid.uuid4().hex}))/home", 302)
    site[...] = lambda seen: links("about")
    for _ in range(2):
        save()
        assert set(contents(out)) == {"index.html", "home.html", "about.html"}


def test_a_clock_is_no_change_but_a_price_is(site, save, out):
    prices = dict.fromkeys(range(8), 12)
    site["/"] = lambda seen: links(*prices) + sprawl.NOISE["timing"]()
    site[...] = lambda seen: f"<p>Price: {prices[int(seen.target[1:])]}</p>" + sprawl.NOISE["timing"]()
    save()
    prices[3] = 14
    save()
    assert [(change.removed, change.added) for change in sitecrawl.changes(out)] == [(["12"], ["14"])]


def test_a_counter_hides_no_price_in_its_line(site, save, out):
    price = 12
    site["/"] = lambda seen: (
        links(*range(8))
        + f"{prose(seen.target)}<p>{price} euros, viewed {(n := len(site.seen))} times in {n}ms"
    )
    site[...] = site["/"]
    save()
    price = 99
    save()
    assert [change.added[0][:2] for change in sitecrawl.changes(out)] == ["99"] * 9
    save()
    assert sitecrawl.changes(out) == []


def test_a_count_of_the_crawls_own_visits_is_no_change(site, save, out):
    topics, prices = [f"/topic/{n}" for n in range(4)], [12, 13, 14]
    site["/"] = links("/forum/all", "/shop/all")
    site["/forum/all"] = lambda seen: "".join(f"<p>{site.asked.count(one)}</p>{links(one)}" for one in topics)
    site["/shop/all"] = lambda seen: "".join(f"<p>{price}" for price in prices)
    site[...] = lambda seen: prose(seen.target)
    save()
    prices = [15, 16, 17]
    save()
    assert [change.url for change in sitecrawl.changes(out)] == [site.url + "shop/all"]


def test_a_shape_that_only_fails_is_not_retried_for_long(site, save):
    site.update({f"/row/{n}": prose(n) + links(f"/blob?id={n}") for n in range(80)})
    site.update({"/": links(*(f"/row/{n}" for n in range(80))), ...: Served(status=500)})
    result = save()
    assert (result.exit_code, len(result.left_out)) == (3, 80) and sum(
        "blob" in one for one in site.asked
    ) < 130


def test_pages_wait_behind_downloads_once_their_like_have_brought_nothing(site, save):
    site["/"] = links(*(f"/blame/{n}" for n in range(400)), "/releases")
    site.update(
        {"/releases": nofollow("/tool.zip"), "/tool.zip": Served(b"PK", type="application/zip"), ...: "Same"}
    )
    result = save()
    assert site.asked.index("/tool.zip") < 300 and len(site.asked) == 403
    assert any("addresses gave one and the same text" in note for note in result.notes)


def test_the_summary_fits_on_a_screen_and_names_each_witness(site, out):
    sprawl.random_site(site, 3)
    site["/robots.txt"] = "User-agent: *\nDisallow: /no\nSitemap: http://cdn.test/map.xml"
    failing = {f"/{status}-{n}": Served(status=status) for status in (403, 404, 500) for n in range(6)}
    site.update(failing | {"/start": a("/", "/no", *sprawl.JUNK, *failing)})
    lines = scrapy_crawl("savesite", "-sRETRY_TIMES=0", start=site.url + "start", out=out).stderr.splitlines()
    lines = [line for line in lines if " queued, " not in line]
    assert len(lines) <= 24 and lines[0].startswith("The copy is not whole") and "run it again" in lines[0]
    assert sum("that only pages with nothing new link to" in line for line in lines) == 2
    assert any("sitemap=http://cdn.test/map.xml" in line for line in lines)


def test_advice_to_exclude_spares_what_has_brought_content(site, save):
    site["/"] = links(*(f"/ada/issues/{n}" for n in range(10)))
    site[...] = lambda seen: prose(seen.target) + links(*(f"{seen.target}{n}" for n in range(30)))
    assert not any("exclude" in note for note in save(max_pages=20).notes)


def test_an_age_is_no_change_and_a_line_of_counters_is_no_loss(site, save, out):
    ages, views = ["3 minutes", "1 hour"], 7
    site["/"] = links(*range(9))
    site[...] = lambda seen: (
        "".join(f"<p>{age} ago" for age in ages) + f"<p>{views + int(seen.target[1:])} 1{views}"
    )
    save()
    ages = ["2 days", "2 days"]
    assert save().counts["edited"] == 0
    views = 500
    assert save().counts["edited"] == 9


@pytest.mark.parametrize(
    ("line", "edited"),
    [
        ("Posted {} days ago by Ann", 0),
        ("Orders placed {} days ago cannot be refunded", 1),
        ("Objects that nothing refers to are pruned after a while, and the default is {} days ago.", 1),
    ],
)
def test_an_age_in_a_sentence_is_an_edit(site, save, line, edited):
    for days in (30, 7):
        site["/"] = prose("rules") + f"<p>{line.format(days)}"
        counts = save().counts
    assert counts["edited"] == edited


def test_a_setting_that_every_link_passes_on_does_not_multiply_the_site(site, save):
    def answer(seen):
        path, count = urlsplit(seen.target).path, int(query(seen).get("count", 60))
        own = f"?count={count}" if "?" in seen.target else ""
        others = (f"/log/{name}{own}" for name in names)
        shown = prose(path) if path == "/log/a0" else ""
        return shown + links(f"{path}?count={count * 2}", f"{path}?count={count // 2}", *others)

    names = [f"{letter}{n}" for letter in "abcd" for n in range(10)]
    site.update({"/": links("/log/a0"), ...: answer})
    save(max_pages=2000)
    assert len(site.asked) < 450


def test_a_list_that_is_only_sorted_anew_adds_nothing_as_a_file_either(site, save, out):
    def answer(seen):
        chosen = query(seen)
        if chosen.get("format"):
            rows = random.Random(seen.target).sample(["ann,1", "bob,2", "cy,3", "di,4", "ed,5", "flo,6"], 6)
            return Served("\n".join(rows), type="text/csv")
        free = (f"{seen.target}&{name}={value}" for name in "uvwxyz" if name not in chosen for value in "ab")
        return f'<link rel=alternate type=text/csv href="{seen.target}&format=csv">' + links(*free)

    site.update({"/": links("/list?of=all"), ...: answer})
    save(max_pages=2000)
    assert len(site.asked) < 400 and save(max_pages=2000).counts["new"] == 0


@pytest.mark.parametrize(
    ("marked", "named", "has_cookie"),
    [
        ("sid", "{n}", False),
        ("sid", "{n}", True),
        ("sid", "{n}" + "a1" * 16, False),
        ("sid", "{n}" + "a1" * 16, True),
        ("id", "{n}" + "a1" * 16, False),
        ("id", "{n}" + "a1" * 16, True),
    ],
)
def test_a_session_id_in_one_part_of_a_site_merges_no_ids_in_another(site, save, marked, named, has_cookie):
    def front(seen):
        token = "a1" + uuid.uuid4().hex[2:]
        page = links(f"/cart?{marked}={token}", f"/pay?{marked}={token}", "/all", "/help", "/terms")
        return Served(page, headers={"Set-Cookie": f"visit={token}"} if has_cookie else {})

    items = [f"/item?{marked}={named.format(n=n)}" for n in range(5)]
    site.update({"/": front, "/all": links(*items)})
    site[...] = lambda seen: prose(seen.target if seen.target in items else urlsplit(seen.target).path)
    paths = {item["path"].partition("/")[2] for item in save().items}
    assert {"cart.html", "pay.html"} < paths and len(paths) == 11


def test_a_session_id_that_few_of_the_front_pages_links_have_is_known_further_in(site, save):
    def marked(*paths):
        token = "a1" + uuid.uuid4().hex
        return links(*(f"{path}?s={token}" for path in paths))

    def forum(seen):
        return prose(urlsplit(seen.target).path) + marked("/forum", *(f"/thread/{name}" for name in "abcd"))

    site.update({"/": lambda seen: links("/x", "/y", "/z") + marked("/forum", "/faq"), ...: forum})
    site.update({f"/{name}": prose(name) for name in "xyz"})
    assert save().counts["pages"] == 10


@pytest.mark.parametrize("name", ["sid", "s", "PHPSESSID"])
def test_values_that_one_page_tells_apart_are_compared_before_they_are_merged(site, save, out, name):
    def front(seen):
        token = "a1" + uuid.uuid4().hex
        return links(f"/about?{name}={token}", f"/news?{name}={token}")

    stories = [f"/story?{name}=a{n}{uuid.uuid4().hex}" for n in range(4)]
    site.update({story: prose(story) for story in stories} | {"/": front})
    site[...] = lambda seen: links(*stories) if seen.target.startswith("/news") else prose("about")
    site.etags = True
    for _ in range(2):
        assert save(prune=True).left_out == [] and len(contents(out)) == 7
        assert len(set(re.findall(rb'href="(story.*?)"', contents(out)["news.html"]))) == 4


@pytest.mark.parametrize("name", ["sid", "s"])
@pytest.mark.parametrize("paths", [1, 25])
def test_ids_that_look_like_the_sessions_are_kept_though_no_page_links_two(site, save, out, name, paths):
    def front(seen):
        token = "a1" + uuid.uuid4().hex
        return links(*(f"/{topic}?{name}={token}" for topic in ("art", "news", "sport")))

    def answer(seen):
        if seen.target.startswith("/story0"):
            return prose(seen.target) + links(*(f"/note{n}?{urlsplit(seen.target).query}" for n in range(3)))
        if seen.target.startswith(("/story", "/note", "/plain")):
            return prose(seen.target)
        topic = urlsplit(seen.target).path
        own = (f"/story{n}?{name}=b2{uuid.uuid5(uuid.NAMESPACE_URL, topic).hex}" for n in range(paths))
        return prose(topic) + links(*own, *(f"/plain{n}" for n in range(paths + 1)))

    site.update({"/": front, ...: answer})
    save()
    assert sum(path.startswith(("story", "note")) for path in contents(out)) == 3 * (paths + 3)


def with_a_session(site, **pages):
    """Link some pages from a front page that has a new session id on every link."""

    def front(seen):
        token = "a1" + uuid.uuid4().hex
        return links(*(f"/{name}?sid={token}" for name in (*pages, "help", "terms")))

    site.update({"/": front, **{f"/{name}": page for name, page in pages.items()}})
    return lambda seen: pages.get(name := urlsplit(seen.target).path[1:]) or prose(name)


def like_a_session_id(name):
    return "b2" + uuid.uuid5(uuid.NAMESPACE_URL, name).hex


def test_an_id_that_all_of_a_pages_links_have_is_no_session_id(site, save, out):
    shops = {
        name: prose(name) + links(*(f"/stock{n}?sid={like_a_session_id(name)}" for n in range(4)))
        for name in ("bakery", "dairy", "forge")
    }
    others = with_a_session(site, **shops)
    site[...] = lambda seen: prose(seen.target) if seen.target.startswith("/stock") else others(seen)
    save()
    assert sum(path.startswith("stock") for path in contents(out)) == 12


@pytest.mark.parametrize("first", ["the default", "gone"])
def test_the_first_ids_at_a_path_do_not_speak_for_the_rest(site, save, out, first):
    """Each page links one story. An unknown id gives the latest story, or nothing."""
    names = [f"n{n}" for n in range(10)]
    ids = [like_a_session_id(name) for name in names]
    live = ids if first == "the default" else ids[7:]

    def answer(seen):
        path, value = urlsplit(seen.target).path, query(seen).get("sid", "")
        if path == "/story":
            return prose(value) if value in live else prose(ids[0]) if first == "the default" else None
        if path[1:] in names:
            at = names.index(path[1:])
            return prose(path) + links(
                f"/story?sid={ids[at]}", *(f"/{name}" for name in names[at + 1 : at + 2])
            )
        return others(seen)

    others = with_a_session(site, news=links("/n0"))
    site[...] = answer
    save()
    stories = [body for path, body in contents(out).items() if path.startswith("story")]
    assert {one for one in live if any(prose(one).encode() in body for body in stories)} == set(live)


def test_an_old_session_id_in_each_cached_page_makes_no_copies(site, save, out):
    names = [f"p{n}" for n in range(20)]

    def answer(seen):
        path = urlsplit(seen.target).path
        return prose(path) + links(*(f"/{name}?sid={like_a_session_id(path)}" for name in names))

    with_a_session(site)
    site[...] = answer
    assert save().counts["pages"] == 23 and len(site.asked) < 8 * 23


def test_a_session_id_on_few_links_neither_hides_ids_nor_makes_copies(site, save, out):
    stories = [f"/story?sid=a{n}{uuid.uuid4().hex}" for n in range(3)]

    def answer(seen):
        token, path = "a1" + uuid.uuid4().hex, urlsplit(seen.target).path
        n = int(path[2:] or 0)
        onward = [f"/p{n + 1}?sid={token}", f"/gone?sid={token}"] if n < 25 else stories
        more = [f"/p1?sid={token}"] if n < 2 else []
        return (
            f"<p>Page {n % 10}</p>"
            + prose(path)
            + "".join(f'<a href="{one}">On</a>' for one in onward + more)
        )

    site.update({story: prose(story) for story in stories})
    site[...] = lambda seen: answer(seen) if re.match(r"/p|/$", seen.target) else None
    for _ in range(2):
        assert save().counts["pages"] == 29


@pytest.mark.parametrize(
    ("name", "setter"), [("sid", "/robots.txt"), ("s", "/robots.txt"), ("PHPSESSID", "/in")]
)
def test_a_session_may_begin_with_any_answer(site, save, out, name, setter):
    def answer(seen):
        path, held = urlsplit(seen.target).path, seen.headers.get("Cookie", "").partition("=")[2]
        if path == setter:
            return Served(links("/hall"), headers={"Set-Cookie": f"session=a1{uuid.uuid4().hex}"})
        return prose(path) + (links(f"/a?{name}={held}", f"/b?{name}={held}") if held else links("/in"))

    site[...] = site["/robots.txt"] = answer
    for _ in range(2):
        save()
        assert {"a.html", "b.html"} <= set(contents(out)) and not any("@" in path for path in contents(out))


def test_a_cookie_that_changes_with_each_page_does_not_give_a_rule_for_each(site, save, out):
    def page(seen):
        token, path = "a1" + uuid.uuid4().hex, urlsplit(seen.target).path
        onward = links(f"/{min(int(path[1:] or 0) + 1, 12)}?sid={token}")
        return Served(prose(path) + onward, headers={"Set-Cookie": f"sid={token}"})

    site[...] = page
    assert save().counts["pages"] == 13
    with SavedSite(sites(out)[0]) as saved:
        assert sum(rule.part == "parameter" for rule in saved.manifest.alias_rules()) == 2
