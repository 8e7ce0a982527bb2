"""No page is dropped or merged on a guess, and crawls end all the same."""

import os
import random
import re
from datetime import date, timedelta
from urllib.parse import urlsplit

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support import sprawl
from tests.support.loopback import Served, a, redirect
from tests.support.running import contents, left_out, scrapy_crawl, until
from tests.support.sprawl import NOINDEX, links, nofollow, prose, query


@pytest.mark.parametrize("seed", range(int(os.environ.get("SITES", 3))))
def test_a_random_site_loses_no_content_and_ends(site, seed):
    content = sprawl.random_site(site, seed, sorted(sprawl.NOISE)[seed % 3])
    result = sitecrawl.crawl(site.url, max_pages=2500)
    assert content - set(site.asked) == set()
    assert {one.reason for one in result.left_out} <= {"junk", "trap", "combinations", "other_host"} and len(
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
def test_a_save_that_is_resumed_again_and_again_ends_with_all_content(site, save, out, entrance):
    def answer(seen):
        path = urlsplit(seen.target).path
        if not path.startswith("/post"):
            return sprawl.JUNK[entrance](seen.target)
        return prose(path) + nofollow(*(f"{path}?reply={path[5:]}{n}" for n in range(10, 15)))

    site.update({"/": links(entrance, *(f"/post{n}" for n in range(12))), ...: answer})

    def stop(page):
        if len(site.asked) > 14:
            raise sitecrawl.Stop("enough")

    for _ in range(40):
        site.forget()
        if not (result := save(steps=[stop], concurrency=1)).stopped:
            break
    assert not result.stopped and {one.reason for one in result.left_out} <= {"trap", "combinations"}
    assert all(prose(f"/post{n}").encode() in contents(out)[f"post{n}.html"] for n in range(12))
    assert len(contents(out)) < 300 and verify(sites(out)[0]).damage == []


@pytest.mark.parametrize("sort", ["one number", "picture"])
def test_a_chain_of_content_is_followed_however_long(site, sort):
    days = [f"/log/{date(1916, 1, 1) + timedelta(n)}" for n in range(300)]
    site.update(
        {day: sprawl.CONTENT[sort](day[5:]) + links(*days[n + 1 : n + 2]) for n, day in enumerate(days)}
    )
    site["/"] = links(days[0])
    assert sitecrawl.crawl(site.url).left_out == [] and days[-1] in site.asked


def test_empty_lists_are_followed_for_as_long_as_they_lead_to_content(site):
    def answer(seen):
        n = int(seen.target.rpartition("/")[2])
        if seen.target.startswith("/item"):
            return prose(n)
        return links(*[f"/list/1/{n + 1}"] * (n < 400), *[f"/item/{n}"] * (n % 100 == 0))

    site.update({"/": links("/list/1/1"), ...: answer})
    assert sitecrawl.crawl(site.url).left_out == [] and "/item/400" in site.asked


def test_a_content_page_takes_up_what_an_empty_one_had_no_tries_for(site):
    plots = [f"/notes?plot={n}&side=north" for n in range(200)]
    site.update({"/": links("/map", "/slow"), "/map": links(*plots), ...: "No notes."})
    site["/slow"] = lambda seen: until(lambda: len(site.asked) > 60) and prose("slow") + links(plots[-1])
    left = left_out(sitecrawl.crawl(site.url))
    assert plots[-1] in site.asked and left[plots[-2]] == "combinations"


def test_content_refills_the_tries_of_its_shape(site):
    notes = [f"/notes?plot={n}&side=north" for n in range(100)]
    site.update({"/": links("/map"), "/map": links(*notes), ...: "No notes."})
    site.update({note: prose(note) for note in (notes[0], notes[41], notes[90])})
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
    result = save()
    assert result.left_out == []
    assert len(site.asked) < 60

    pages = contents(out)
    assert set(pages) == {
        "index.html",
        "t/7/index@post=713.html",
        *(f"t/{n}/index.html" for n in range(1, 21)),
    }
    assert b'id="p713"' in pages["t/7/index@post=713.html"] and not any(
        b"http:" in page for page in pages.values()
    )


def test_every_link_of_a_content_page_is_requested_whatever_the_site_says(site):
    site["/"] = links(*(f"/{n}" for n in range(20)))
    site[...] = lambda seen: prose(path := urlsplit(seen.target).path) + nofollow(f"{path}?view=print")
    assert sitecrawl.crawl(site.url).left_out == []
    assert {f"/{n}?view=print" for n in range(20)} <= set(site.asked)


def test_the_links_of_redirects_that_are_marked_nofollow_are_all_listed(site):
    site["/"] = nofollow(*(f"/go?to=shop{n}x" for n in range(30)))
    site[...] = lambda seen: redirect(f"http://{query(seen)['to']}.test/", 302)
    listed = [row["url"] for row in sitecrawl.links(site.url).items]
    assert sorted(listed) == sorted(f"http://shop{n}x.test/" for n in range(30))


def test_filters_that_lead_to_content_get_more_samples(site, save, out):
    def find(seen):
        make, year = (query(seen).get(name) for name in ("make", "year"))
        if not year:
            return links(*(f"/find?make={make}&year={year}" for year in range(2000, 2008)))
        return prose(make) + "<p>Found" if int(year) == 2000 + ord(make[0]) * 3 % 8 else "Nothing"

    site.update({"/": links(*(f"/find?make={letter * 4}" for letter in "abcdefghijklmnop")), ...: find})
    save()
    found = [body.decode() for body in contents(out).values() if b"Found" in body]
    assert sorted(found) == sorted(prose(letter * 4) + "<p>Found" for letter in "abcdefghijklmnop")


@pytest.mark.parametrize("shown", ["<a href=/m.ics?n={n}>iCal</a>", "Showing {n}1 to {n}9 of 0"])
def test_a_series_ends_although_each_page_has_its_own_export_or_range(site, save, shown):
    def answer(seen):
        n = int(query(seen)["n"])
        if "ics" in seen.target:
            return Served(f"BEGIN:VCALENDAR\nX-WR-CALNAME:{n}\nEND:VCALENDAR", type="text/calendar")
        return shown.format(n=n) + f"<a href=/list?n={n + 1}>Next</a>"

    site.update({"/": links("/list?n=1"), ...: answer})
    assert "trap" in left_out(save(max_pages=3000)).values()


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
    assert result.exit_code == 3
    assert left_out(result) == {f"/blob?id={n}": "server_error" for n in range(80)}
    assert sum("blob" in target for target in site.asked) < 130


def test_pages_wait_behind_downloads_once_their_like_have_brought_nothing(site, save):
    site["/"] = links(*(f"/blame/{n}" for n in range(400)), "/releases")
    site.update(
        {"/releases": nofollow("/tool.zip"), "/tool.zip": Served(b"PK", type="application/zip"), ...: "Same"}
    )
    result = save()
    assert site.asked.index("/tool.zip") < 300
    assert sorted(site.asked) == sorted(["/", "/releases", "/tool.zip", *(f"/blame/{n}" for n in range(400))])
    assert any("addresses gave one and the same text" in note for note in result.notes)


def test_the_summary_fits_on_a_screen_and_names_each_witness(site, out):
    sprawl.random_site(site, 3)
    site["/robots.txt"] = "User-agent: *\nDisallow: /no\nSitemap: http://cdn.test/map.xml"
    failing = {f"/{status}-{n}": Served(status=status) for status in (403, 404, 500) for n in range(6)}
    site.update(failing | {"/start": a("/", "/no", *sprawl.JUNK, *failing)})
    lines = scrapy_crawl("savesite", "-sRETRY_TIMES=0", start=site.url + "start", out=out).stderr.splitlines()
    lines = [line for line in lines if " waiting, " not in line]
    assert len(lines) <= 24 and lines[0].startswith("The copy is not whole") and "run it again" in lines[0]
    assert sum("pages in a row with nothing new" in line for line in lines) == 2
    assert any("sitemap=http://cdn.test/map.xml" in line for line in lines)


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
    assert {change.url for change in sitecrawl.changes(out)} == {f"{site.url}{n}" for n in range(9)}


def test_an_age_in_a_sentence_is_an_edit(site, save):
    site["/"] = prose("rules") + "<p>Orders placed 30 days ago cannot be refunded"
    save()
    site["/"] = prose("rules") + "<p>Orders placed 7 days ago cannot be refunded"
    assert save().counts["edited"] == 1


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


def test_a_repeat_stays_merged_in_a_refresh_whichever_page_answers_first(site, save, out):
    rows = [prose(name) for name in "abcdef"]
    sorts = "<a rel=nofollow href=/list?sort=size>Size</a> <a rel=nofollow href=/list?sort=name>Name</a>"

    def answer_slowly_for(slow):
        site["/list"] = sorts + "".join(rows)
        for sort, order in (("name", rows), ("size", rows[::-1])):
            page = f"{sorts}<h2>The rows are sorted by {sort}</h2>{''.join(order)}"
            site[f"/list?sort={sort}"] = Served(page, after=0.5 if sort == slow else 0)

    site["/"] = links("/list")
    for slow in ("name", "size"):
        answer_slowly_for(slow)
        save()
        assert set(contents(out)) == {"index.html", "list.html", "list@sort=size.html"}
