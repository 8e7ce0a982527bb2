"""Saving while signed in: nothing changes on the site, and no secret is stored or published."""

import gzip
import hashlib
import re
import zipfile
from importlib import import_module

import pytest

import sitecrawl
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents, left_out, scrapy_crawl

FIRST, SECOND = "a1B2c3D4e5F6g7H8i9J0kLmN", "z9Y8x7W6v5U4t3S2r1Q0pOnM"
TOPICS = [f"/topic/{name}" for name in ("tea", "coffee", "cocoa", "milk")]


class Forum:
    """Shows its topics to the sessions in `valid`, and a form to everyone else."""

    def __init__(self, site, folder):
        self.valid, self.cookies, self.extra = {FIRST}, folder / "cookies.txt", ""
        self.sign_in(FIRST)
        site[...] = self.answer

    def sign_in(self, session):
        self.cookies.write_text(f"127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t{session}\n")

    def answer(self, seen):
        if seen.target == "/login":
            return "<form><input type=password name=p></form>"
        if seen.headers.get("Cookie", "").removeprefix("session=") not in self.valid:
            return "Welcome" + a("/login") if seen.target == "/" else redirect("/login", 302)
        return f"<p>All about {seen.target[::-1]}</p>{a(*TOPICS, '/logout')}{self.extra}"


@pytest.fixture
def forum(site, tmp_path):
    return Forum(site, tmp_path)


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


ACTING = {"/topic/7/delete": "action", "/user/settings": "action", "/t?n=7": "action", "/logout": "logout"}
LINKS = a("/topic/7/delete", "/user/settings") + "<a href='/t?n=7'>Unsubscribe</a>"


def test_links_that_act_are_listed_and_not_requested(site, forum, save):
    forum.extra = LINKS
    assert left_out(save(cookies=forum.cookies)) == ACTING
    sitecrawl.links(site.url, cookies=forum.cookies, check=True, internal=True)
    assert not ACTING.keys() & site.asked and set(TOPICS) <= set(site.asked)


@pytest.mark.parametrize(
    "answer",
    [redirect("/", 302), Served(status=204), Served("OK"), Served('{"ok": 1}', type="application/json")],
)
def test_an_action_that_no_list_knows_is_requested_once_and_named(site, forum, save, answer):
    forum.extra = a(*(f"/job/{n}/{verb}" for n in range(9) for verb in ("frob", "notes")))
    site.update({f"/job/{n}/frob": answer for n in range(9)})
    result = save(cookies=forum.cookies)
    save(cookies=forum.cookies)

    [acted] = [target for target in site.asked if target.endswith("frob")]
    assert left_out(result)[acted] == "may_have_acted" and any(acted in note for note in result.notes)
    assert {f"/job/{n}/notes" for n in range(9)} <= set(site.asked)


def test_an_icon_that_acts_is_requested_once(site, forum, save):
    stars = [f"/fav/{name}" for name in ("oar", "hull", "cox")]
    forum.extra = "".join(f"<a href={star}>☆</a>" for star in stars)
    site.update(dict.fromkeys(stars, redirect("/", 302)))
    save(cookies=forum.cookies)
    assert sum(target in stars for target in site.asked) == 1


def test_the_token_of_a_refused_link_is_not_told_or_exported(site, forum, out, tmp_path):
    forum.extra = a(f"/logout?sesskey={SECOND}").replace(f">/logout?sesskey={SECOND}<", ">Out<")
    done = scrapy_crawl(
        "savesite", start=site.url, out=out, cookies=forum.cookies, report=tmp_path / "r.html"
    )
    sitecrawl.export(out, tmp_path / "site.wacz")
    with zipfile.ZipFile(tmp_path / "site.wacz") as archive:
        members = [(name, archive.read(name)) for name in archive.namelist()]
    exported = b"".join(gzip.decompress(data) if name.endswith(".gz") else data for name, data in members)
    assert "/logout?sesskey=" in done.stderr and b"sesskey" in exported
    assert SECOND not in done.stderr + (tmp_path / "r.html").read_text("utf-8") + exported.decode("latin-1")


def test_the_user_can_admit_them_but_never_logging_out(site, forum, save, tmp_path):
    forum.extra = LINKS
    (listed := tmp_path / "urls.txt").write_text(f"{site.url}user/settings\n{site.url}logout\n")
    save(cookies=forum.cookies, urls=listed)
    assert ACTING.keys() & site.asked == {"/user/settings"}
    assert left_out(save(cookies=forum.cookies, actions="follow")) == {"/logout": "logout"}


def test_cookies_that_the_site_ignores_are_reported(site, forum, out):
    forum.valid.clear()
    done = scrapy_crawl("savesite", start=site.url, out=out, cookies=forum.cookies)
    assert "ignores it or it has expired" in done.stderr


def test_a_lapse_stops_the_run_and_fresh_cookies_resume_it(site, forum, save, out):
    def lapse(seen):
        forum.valid.discard(FIRST)
        return forum.answer(seen)

    site[TOPICS[2]] = lapse
    assert save(cookies=forum.cookies).exit_code == 3
    assert not any("login" in name for name in contents(out))
    forum.valid.add(SECOND)
    forum.sign_in(SECOND)
    assert save(cookies=forum.cookies).exit_code == 0
    assert sum(b"All about" in body for body in contents(out).values()) == 1 + len(TOPICS)


def test_the_login_is_watched_where_the_start_page_is_the_same_for_all(site, forum, save):
    def lapse(seen):
        forum.valid.discard(FIRST)
        return forum.answer(seen)

    site.update({"/": a("/board"), TOPICS[2]: lapse})
    assert save(cookies=forum.cookies).exit_code == 3
    forum.valid.add(SECOND)
    forum.sign_in(SECOND)
    assert [save(cookies=forum.cookies).exit_code for _ in ("resumed", "refreshed")] == [0, 0]
    forum.valid.clear()
    with pytest.raises(sitecrawl.CrawlError, match="no longer takes this login"):
        save(cookies=forum.cookies)


def test_a_public_front_page_is_no_cause_for_a_warning(site, forum, save):
    site["/"] = a("/board")
    assert "login" not in " ".join(save(cookies=forum.cookies).notes)


def test_a_refresh_with_an_expired_login_is_refused_unless_forced(forum, save, out):
    save(cookies=forum.cookies)
    before = contents(out)
    forum.valid.clear()
    with pytest.raises(sitecrawl.CrawlError, match="no longer takes this login"):
        save(cookies=forum.cookies)
    assert contents(out) == before
    assert b"Welcome" in save(cookies=forum.cookies, force=True).front_page.read_bytes()


def test_an_echo_of_the_cookie_is_stored_nowhere(site, forum, save, out):
    forum.extra = f"<script>token='{FIRST}'</script>" + a("/packed", "/large.bin")
    site["/packed"] = Served(
        gzip.compress(f"Yours is {FIRST}".encode()), headers={"Content-Encoding": "gzip"}
    )
    site["/large.bin"] = (b"." * 65_530 + FIRST.encode()) * 40
    save(cookies=forum.cookies, warc=out / "site.warc")
    assert contents(out)["large.bin"] == (b"." * 65_530 + b"REDACTED" * 3) * 40
    assert FIRST.encode() not in everything_in(out)
    sitecrawl.export(out, out.parent / "site.wacz")
    assert FIRST.encode() not in unpacked(out.parent / "site.wacz")


def unpacked(wacz):
    with zipfile.ZipFile(wacz) as package:
        files = {name: package.read(name) for name in package.namelist()}
    return b"".join(gzip.decompress(data) if name.endswith(".gz") else data for name, data in files.items())


def read_export(target):
    if target.suffix == ".zim":
        archive = import_module("libzim").Archive(target)
        entries = (archive._get_entry_by_id(n) for n in range(archive.entry_count))
        return b"".join(entry.path.encode() + bytes(entry.get_item().content) for entry in entries)
    return unpacked(target) if target.suffix else everything_in(target)


@pytest.mark.parametrize("name", ["public", "site.wacz", "site.zim"])
@pytest.mark.parametrize("choice", [{"exclude": "/staff/"}, {"include": "/open"}])
def test_an_export_holds_only_what_was_chosen(name, choice, site, save, out, tmp_path):
    if name == "site.zim":
        pytest.importorskip("libzim")
    form = f"<form><input type=hidden name=csrf value={FIRST}></form>"
    site.update({"/": a("/open", "/staff/pay"), "/open": f"For all <img src=/both.gif>{form}"})
    site["/staff/pay"] = "Salaries <img src=/both.gif><img src=/chart.gif>"
    site.update({"/both.gif": GIF + b"shared picture", "/chart.gif": GIF + b"private picture"})
    save()
    sitecrawl.export(
        out, tmp_path / name, base_url="https://new.test/" if name == "public" else None, **choice
    )
    held = read_export(tmp_path / name)
    assert b"For all" in held and b"shared picture" in held
    assert [word for word in (b"Salaries", b"private picture", FIRST.encode()) if word in held] == []


def test_a_digest_algorithm_that_is_not_supported_is_named(site, save):
    site["/"] = Served(status=401, headers={"WWW-Authenticate": 'Digest realm="c", nonce="n", algorithm=SM3'})
    with pytest.raises(sitecrawl.CrawlError, match="the algorithm SM3"):
        save(site.url.replace("//", "//ann:pw@"))


def test_digest_behind_an_open_start_page(site, save):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def guarded(seen):
        sent = dict(re.findall(r'(\w+)="?([^",]*)', seen.headers.get("Authorization", "")))
        nonces = "n1", sent.get("nc", ""), sent.get("cnonce", ""), "auth"
        if sent.get("response") == md5(md5("ann", "club", "pw"), *nonces, md5("GET", seen.target)):
            return "For members"
        asks = 'Basic realm="club", Digest algorithm=SM3, Digest realm="club", nonce="n1", qop="auth"'
        return Served(status=401, headers={"WWW-Authenticate": asks})

    site.update({"/": a(*TOPICS), ...: guarded})
    assert save(site.url.replace("//", "//ann:pw@")).counts["pages"] == 1 + len(TOPICS)
    assert not any("Basic" in seen.headers.get("Authorization", "") for seen in site.seen)
