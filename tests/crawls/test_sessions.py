"""Session ids and time stamps in addresses merge no pages, and make no copies."""

import random
import re
import time
import uuid
from urllib.parse import urlsplit

import pytest

from tests.support import sprawl
from tests.support.loopback import Served, redirect
from tests.support.running import contents, left_out
from tests.support.saved_pages import assert_saved_once
from tests.support.sprawl import links, prose, query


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
def test_a_name_or_a_look_merges_nothing(site, save, out, address):
    def shelf(book):
        values = {"book": f"{book}1b2c3d4e5f60718293a"}
        return [address.format(n=f"{book}{n}", now=now - int(book) * 9 - n, **values) for n in range(4)]

    now = int(time.time())
    site.update({"/": links("/1", "/2"), "/1": links(*shelf("1")), "/2": links(*shelf("2"))})
    site[...] = lambda seen: prose(seen.target)
    save()
    assert_saved_once(out, shelf("1") + shelf("2"), besides=["index.html", "1.html", "2.html"])


def test_a_link_to_a_random_page_is_no_session_id(site, save, out):
    def front(seen):
        book = random.choice([one for one in books if one not in shown])
        shown.append(book)
        return links("/all") + "".join(
            f'<a href="/read?book={book}&ch={n}">{book[:3]} {n}</a>' for n in (1, 2)
        )

    books, shown = [f"{n}{n}{n}{uuid.uuid4().hex}a" for n in range(5)], []
    site.update({"/": front, "/all": links(*(f"/read?book={book}&ch=1" for book in books))})
    site[...] = lambda seen: prose(seen.target)
    save()
    chapters = [f"/read?book={book}&ch=1" for book in books]
    chapters.append(f"/read?book={shown[0]}&ch=2")
    assert_saved_once(out, chapters, besides=["index.html", "all.html"])


def test_a_featured_page_is_no_session_id_whatever_its_parameter_is_called(site, save, out):
    stories = [f"/story?sid={1000 + n}" for n in range(6)]
    site["/"] = lambda seen: f'<a href="{stories[len(site.asked) % 6]}">Featured</a>' + links("/all")
    site.update({"/all": links(*stories), ...: lambda seen: prose(seen.target)})
    save()
    assert_saved_once(out, stories, besides=["index.html", "all.html"])


def test_a_lone_cache_buster_is_ignored_once_both_values_gave_the_same(site, save, out):
    site["/"] = lambda seen: f'<a href="/news?rnd={uuid.uuid4().hex}">News</a>' + links("/a", "/b")
    site[...] = lambda seen: prose(urlsplit(seen.target).path) + sprawl.NOISE["timing"]()
    save()
    assert set(contents(out)) == {"index.html", "news.html", "a.html", "b.html"}


def test_a_link_to_the_present_merges_no_other_time(site, save, out):
    def front(seen):
        latest.append(f"/log?t={int(time.time())}")
        return f'<a href="{latest[-1]}">Latest</a>' + links("/all")

    latest = []
    days = [f"/log?t={int(time.time()) + n * 86400}" for n in (-2, -1, 1, 2)]
    site["/"] = front
    site.update({"/all": links(*days), ...: lambda seen: prose(seen.target)})
    save()
    assert_saved_once(out, [*days, latest[0]], besides=["index.html", "all.html"])


def test_a_stamp_on_a_stylesheet_merges_no_topics(site, save, out):
    topics = [f"/topic?t={1_500_000_000 + n}" for n in range(3)]
    site["/"] = lambda seen: f"<link rel=stylesheet href=/s.css?t={int(time.time())}>" + links(*topics)
    site[...] = lambda seen: "p{}" if "css" in seen.target else prose(seen.target)
    for _ in range(2):
        save()
        assert_saved_once(out, topics, besides=["index.html", "s.css"])


def test_a_session_id_that_a_cookie_holds_is_compared_and_still_sent(site, save, out):
    token = "k" + uuid.uuid4().hex
    site[...] = Served(links(f"/a;s={token}", f"/b?visit={token}"), headers={"Set-Cookie": f"s={token}"})
    assert save().counts["merged"] == 2
    assert set(contents(out)) == {"index.html", "a.html", "b.html"}
    assert site.asked.count("/b") == 1 and site.asked.count(f"/b?visit={token}") == 2


def test_an_id_that_a_cookie_remembers_is_still_an_id(site, save, out):
    kettle = str(uuid.uuid4())
    site["/"] = Served(links("/shop"), headers={"Set-Cookie": f"last_viewed={kettle}"})
    site.update({"/shop": prose("shop") + links(f"/shop?id={kettle}"), f"/shop?id={kettle}": prose("kettle")})
    save()
    assert contents(out)[f"shop@id={kettle}.html"] == prose("kettle").encode()


def test_readings_that_are_named_by_their_time_are_all_saved(site, save, out):
    def reading(seen):
        minutes_ago = round((began - int(query(seen).get("t", 0))) / 60)
        earlier = links(f"/reading?t={began - 60 * (minutes_ago + 1)}") if minutes_ago < 29 else ""
        return prose(max(0, minutes_ago)) + earlier if minutes_ago < 30 else None

    began = int(time.time())
    site.update({"/": lambda seen: links(f"/reading?t={int(time.time())}"), ...: reading})
    save()
    saved = b"".join(contents(out).values())
    assert [n for n in range(30) if prose(n).encode() not in saved] == []


def test_a_session_id_that_a_redirect_adds_is_no_part_of_the_name(site, save, out):
    site["/"] = lambda seen: redirect(f"/(S(a1{uuid.uuid4().hex}))/home", 302)
    site[...] = lambda seen: links("about")
    for _ in range(2):
        save()
        assert set(contents(out)) == {"index.html", "home.html", "about.html"}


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
def test_a_session_id_in_one_part_of_a_site_merges_no_ids_in_another(
    site, save, out, marked, named, has_cookie
):
    def front(seen):
        token = "a1" + uuid.uuid4().hex[2:]
        page = links(f"/cart?{marked}={token}", f"/pay?{marked}={token}", "/all", "/help", "/terms")
        return Served(page, headers={"Set-Cookie": f"visit={token}"} if has_cookie else {})

    items = [f"/item?{marked}={named.format(n=n)}" for n in range(5)]
    site.update({"/": front, "/all": links(*items)})
    site[...] = lambda seen: prose(seen.target if seen.target in items else urlsplit(seen.target).path)
    paths = {item["path"].partition("/")[2] for item in save().items}
    assert {"cart.html", "pay.html"} < paths
    assert_saved_once(out, [*items, "/cart", "/pay", "/help", "/terms"], besides=["index.html", "all.html"])


def test_a_session_id_that_few_of_the_front_pages_links_have_is_known_further_in(site, save, out):
    def marked(*paths):
        token = "a1" + uuid.uuid4().hex
        return links(*(f"{path}?s={token}" for path in paths))

    def forum(seen):
        return prose(urlsplit(seen.target).path) + marked("/forum", *(f"/thread/{name}" for name in "abcd"))

    site.update({"/": lambda seen: links("/x", "/y", "/z") + marked("/forum", "/faq"), ...: forum})
    site.update({f"/{name}": prose(name) for name in "xyz"})
    save()
    threads = [f"/thread/{name}" for name in "abcd"]
    assert_saved_once(out, ["x", "y", "z", "/forum", "/faq", *threads], besides=["index.html"])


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
        assert save(prune=True).left_out == []
        assert_saved_once(out, [*stories, "about"], besides=["index.html", "news.html"])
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
        own = (f"/story{n}?{name}={like_a_session_id(topic)}" for n in range(paths))
        return prose(topic) + links(*own, *(f"/plain{n}" for n in range(paths + 1)))

    site.update({"/": front, ...: answer})
    save()

    pages = [f"/plain{n}" for n in range(paths + 1)]
    for topic in ("/art", "/news", "/sport"):
        parameter = f"{name}={like_a_session_id(topic)}"
        pages.append(topic)
        pages += [f"/story{n}?{parameter}" for n in range(paths)]
        pages += [f"/note{n}?{parameter}" for n in range(3)]
    assert_saved_once(out, pages, besides=["index.html"])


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
    stock = [f"/stock{n}?sid={like_a_session_id(name)}" for name in shops for n in range(4)]
    assert_saved_once(out, [*shops, *stock, "help", "terms"], besides=["index.html"])


def test_books_that_are_withdrawn_do_not_speak_for_the_next(site, save, out):
    def answer(seen):
        path, value = urlsplit(seen.target).path, query(seen).get("sid")
        if path == "/read":
            return prose(seen.target) if value == like_a_session_id("5") else "<p>Withdrawn"
        if not path.startswith("/book"):
            return others(seen)
        chapters = (f"/read?ch={n}&sid={like_a_session_id(path[5:])}" for n in range(4))
        return prose(path) + links(*chapters, f"/book{min(5, int(path[5:]) + 1)}")

    others = with_a_session(site, news=links("/book0"))
    site[...] = answer
    save()

    book = like_a_session_id("5")
    saved = {name: body.decode() for name, body in contents(out).items() if book in name}
    assert saved == {f"read@ch={n}&sid={book}.html": prose(f"/read?ch={n}&sid={book}") for n in range(4)}


@pytest.mark.parametrize("first", ["the default", "gone", "withdrawn"])
def test_the_first_ids_at_a_path_do_not_speak_for_the_rest(site, save, out, first):
    """Each page links one story. An unknown id gives the latest story, nothing, or a notice."""
    names = [f"n{n}" for n in range(10)]
    ids = [like_a_session_id(name) for name in names]
    live = ids if first == "the default" else ids[7:]

    def answer(seen):
        path, value = urlsplit(seen.target).path, query(seen).get("sid", "")
        if path == "/story":
            return (
                prose(value)
                if value in live
                else {"the default": prose(ids[0]), "withdrawn": "Gone"}.get(first)
            )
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


def test_pictures_and_frames_keep_ids_that_look_like_the_sessions(site, save, out):
    ids = [like_a_session_id(name) for name in "abc"]
    album = "".join(f"<img src=/thumb?sid={one}><iframe src=/clip?sid={one}></iframe>" for one in ids)
    with_a_session(site, album=album)
    site[...] = lambda seen: {
        "/album": album,
        "/thumb": Served(b"GIF89a" + seen.target[::-1].encode(), type="image/gif"),
        "/clip": prose(seen.target),
    }.get(urlsplit(seen.target).path, "<p>Help")
    save()

    clips = [f"/clip?sid={value}" for value in ids]
    thumbs = [f"thumb@sid={value}.gif" for value in ids]
    assert_saved_once(out, clips, besides=["index.html", "album.html", "help.html", "terms.html", *thumbs])


def test_an_old_session_id_in_each_cached_page_makes_no_copies(site, save, out):
    names = [f"p{n}" for n in range(20)]

    def answer(seen):
        path = urlsplit(seen.target).path
        return prose(path) + links(*(f"/{name}?sid={like_a_session_id(path)}" for name in names))

    with_a_session(site)
    site[...] = answer
    save()
    assert_saved_once(out, [f"/{name}" for name in (*names, "help", "terms")], besides=["index.html"])
    assert len(site.asked) < 10 * 23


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
        save()
        assert_saved_once(out, ["/", *(f"/p{n}" for n in range(1, 26)), *stories])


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


def test_a_cookie_that_changes_with_each_page_makes_no_copies(site, save, out):
    def page(seen):
        token, path = "a1" + uuid.uuid4().hex, urlsplit(seen.target).path
        onward = links(f"/{min(int(path[1:] or 0) + 1, 12)}?sid={token}")
        return Served(prose(path) + onward, headers={"Set-Cookie": f"sid={token}"})

    site[...] = page
    save()
    assert set(contents(out)) == {"index.html", *(f"{n}.html" for n in range(1, 13))}


class Forum:
    """It has no cookies. Each link carries on the session that its page was asked with."""

    def __init__(self, site, name, on_a_dead_id, life=10_000):
        self.site, self.name, self.on_a_dead_id, self.life, self.born = site, name, on_a_dead_id, life, {}
        self.more = {}  # further links, by topic
        site[...] = self

    def __call__(self, seen):
        path, topic, given = urlsplit(seen.target).path, query(seen).get("t"), query(seen).get(self.name)
        if path not in ("/", "/topic"):
            return None
        value = given
        if given not in self.born or len(self.site.asked) - self.born[given] > self.life:
            self.born[value := "a1" + uuid.uuid4().hex] = len(self.site.asked)
            if self.on_a_dead_id == "redirect":
                return redirect(f"{path}?{f't={topic}&' if topic else ''}{self.name}={value}", 302)
            if given:
                return Served("<h1>Your session has expired</h1>" + links("/"), self.on_a_dead_id)
        onward = [int(topic) + 4] if topic else range(4)
        addresses = [f"/topic?t={n}&{self.name}={value}" for n in onward if n < 24]
        return prose(topic) + links(f"/?{self.name}={value}", *addresses, *self.more.get(topic, ()))

    def is_whole_in(self, out):
        pages = [f"topic@t={n}.html" for n in range(24)]
        found = contents(out)
        has_each = all(prose(n).encode() in found.get(page, b"") for n, page in enumerate(pages))
        return has_each and set(found) == {"index.html", *pages}


@pytest.mark.parametrize(("name", "answer"), [("sid", 200), ("PHPSESSID", 403), ("s", "redirect")])
def test_a_session_that_expires_is_replaced(site, save, out, name, answer):
    forum = Forum(site, name, answer, life=16)
    for _ in range(2):
        assert save().exit_code == 0 and forum.is_whole_in(out)
    assert len(site.asked) < 220


def test_a_save_is_resumed_after_its_session_has_expired(site, save, out):
    forum = Forum(site, "sid", 200)
    assert save(max_total=2500).counts["pages"] < 25
    forum.born.clear()
    assert save().exit_code == 0 and forum.is_whole_in(out)


def test_a_page_whose_session_expires_each_time_is_a_fault(site, save, out):
    forum = Forum(site, "sid", 200)
    site[...] = lambda seen: (query(seen).get("t") == "23" and forum.born.clear()) or forum(seen)
    assert left_out(save(concurrency=1))["/topic?t=23"] == "no_content"


@pytest.mark.parametrize("ends_at", [None, 12])
def test_pages_without_links_are_kept_where_a_dead_session_leads_home(site, save, out, ends_at):
    def answer(seen):
        path, value = urlsplit(seen.target).path, query(seen).get("sid")
        if len(site.asked) == ends_at:
            alive.clear()
        if path == "/":
            return links("/shop/")
        if value not in alive:
            alive.add(value := "a1" + uuid.uuid4().hex)
            if seen.target != "/shop/":
                return redirect(f"/shop/?sid={value}", 302)
        leaves = (f"/shop/leaf?n={n}&sid={value}" for n in range(12))
        return links(f"/shop/?sid={value}", *leaves) if path == "/shop/" else prose(query(seen)["n"])

    alive, site[...] = set(), answer
    for _ in range(2):
        assert save().exit_code == 0
        assert_saved_once(out, range(12), besides=["index.html", "shop/index.html"])
        found = contents(out)
        assert all(prose(n).encode() in found[f"shop/leaf@n={n}.html"] for n in range(12))


def test_a_session_id_and_a_cache_buster_may_change_together(site, save, out):
    def answer(seen):
        marks = f"sid=a1{uuid.uuid4().hex}&rnd={random.randrange(10**8, 10**9)}"
        return prose(urlsplit(seen.target).path) + links(*(f"/{name}?{marks}" for name in "abcde"))

    site[...] = answer
    save(max_pages=50)
    assert_saved_once(out, ["/", "/a", "/b", "/c", "/d", "/e"])


@pytest.mark.parametrize("name", ["sid", "PHPSESSID"])
def test_old_ids_in_posts_make_no_copies_where_the_site_redirects_them(site, save, out, name):
    forum = Forum(site, name, "redirect")
    forum.more = {str(n): [f"/topic?t={n + 7}&{name}={like_a_session_id(str(n))}"] for n in range(8)}
    save()
    assert forum.is_whole_in(out)


def test_an_id_on_the_start_page_does_not_hide_the_session(site, save, out):
    def answer(seen):
        path, token = urlsplit(seen.target).path, "a1" + uuid.uuid4().hex
        if path == "/story":
            return prose(story if seen.target == story else "another story")
        return prose(path) + links(story, *(f"/{name}?sid={token}" for name in "abcde"))

    story, site[...] = f"/story?sid={like_a_session_id('story')}", answer
    for _ in range(2):
        save()
        assert_saved_once(out, ["/", story, "/a", "/b", "/c", "/d", "/e"])


@pytest.mark.parametrize("index_comes_first", [True, False])
def test_the_latest_reading_does_not_hide_the_index_at_its_address(site, save, out, index_comes_first):
    def front(seen):
        return links("/reading" if index_comes_first else "/about", f"/reading?t={int(time.time())}")

    site.update({"/": front, "/about": links("/reading"), "/reading": prose("index"), ...: prose("latest")})
    save()
    assert {prose("index").encode(), prose("latest").encode()} < set(contents(out).values())


def test_a_splash_page_does_not_hide_the_home_page_behind_its_session(site, save, out):
    def answer(seen):
        path, session = urlsplit(seen.target).path, query(seen).get("sid") or "a1" + uuid.uuid4().hex
        text = prose("splash") if seen.target == "/" else prose(path)
        return text + links(*(f"/{name}?sid={session}" for name in ["", *"abcdef"]))

    site[...] = answer
    save()
    assert {f"{name}.html" for name in "abcdef"} < set(contents(out))
    assert_saved_once(out, ["splash", "/", "/a", "/b", "/c", "/d", "/e", "/f"])
