"""Files that only scripts name, forwarding pages and playlists, with no browser."""

import itertools

import sitecrawl
from sitecrawl.crawling import guesses
from tests.support.loopback import GIF, Served, a, redirect
from tests.support.running import contents


def test_named_files_are_found_wherever_their_names_start_from(site, save, out):
    site["/docs/"] = """<script src=/build/static/app.js></script>
        <script type=application/json>{"w": "w/find.js"}</script>"""
    site["/build/static/app.js"] = (
        "/* webpack */ ['static/lazy.css', 'beside.json', 'img/top.gif']; r.u=e=>'c'+e+'.js'"
    )
    site["/build/static/beside.json"] = '{"picture": "/from-data.gif"}'
    site["/docs/w/find.js"] = "/* webpack */ r.e(7)"
    files = ["/build/static/lazy.css", "/img/top.gif", "/from-data.gif", "/build/static/c7.js"]
    site.update(dict.fromkeys(files, "x"))
    result = save(site.url + "docs/")
    assert {file[1:] for file in files} <= set(contents(out)) and result.left_out == []
    assert [item.url for item in result.items if item.error] == []
    site.forget()
    save(site.url + "docs/", out=out / "plain", guess=False)
    assert site.asked == ["/docs/", "/build/static/app.js"]


def test_a_miss_is_silent_never_a_page_and_not_repeated(site, other, save, out):
    names = [
        "/lost.json",
        "/500.json",
        "/shell.json",
        "/login.json",
        "/shut/a.json",
        "/no.json",
        other.url + "a.json",
    ]
    site.update({"/": f"<script>{names}</script>", "/robots.txt": "User-agent: *\nDisallow: /shut"})
    site.update({"/500.json": Served(status=500), "/shell.json": Served("<p>app", type="text/html")})
    site.update({"/login.json": redirect("/login", 302), "/login": "Sign in"})
    result = save(exclude="/no", settings={"RETRY_TIMES": 0})
    assert (result.exit_code, result.left_out, list(contents(out)), other.seen) == (0, [], ["index.html"], [])
    assert sorted(site.asked) == sorted(["/", *names[:4]])
    site.forget()
    site["/500.json"] = "{}"  # an error is no word that a file is absent
    assert (save(exclude="/no").exit_code, site.asked) == (0, ["/", "/500.json"])


def test_a_real_reference_to_a_missed_guess_is_reported(site, save):
    site.update(
        {"/": "<script>'/a.gif'</script>" + a("/late"), "/late": Served("<img src=/a.gif>", after=0.3)}
    )
    assert [(o.url, o.reason) for o in save().left_out] == [(site.url + "a.gif", "not_found")]


def test_guesses_stop_when_they_keep_missing_or_never_end(site, save):
    site["/"] = f"<script>{[f'/x/{n}.png' for n in range(500)]}, 'chain/0.json'</script>"
    numbers = itertools.count(1)
    site[...] = lambda seen: f'["{next(numbers)}.json"]' if "chain" in seen.target else None
    save()
    assert sum("png" in target for target in site.asked) < 40
    assert sum("chain" in target for target in site.asked) == guesses.DEEPEST


def test_a_guessed_picture_is_relinked_and_a_missed_one_stays_as_written(site, save, out):
    site.update({"/": redirect("/a/b"), "/big.gif": GIF})
    site["/a/b"] = f'<p data-big="{site.url}big.gif" data-other="/none.gif">'
    save()
    assert contents(out)["a/b.html"] == b'<p data-big="../big.gif" data-other="/none.gif">'


def test_both_spiders_follow_a_page_that_forwards_by_script(site, save, out):
    site.update({"/": "<script>location.replace('/en/')</script>", "/en/": a("https://o.test/")})
    save()
    assert b"replace('en/index.html')" in contents(out)["index.html"]
    assert [row.url for row in sitecrawl.links(site.url).items] == ["https://o.test/"]


def test_a_stream_keeps_its_playlists_keys_and_segments(site, save, out):
    site["/"] = "<video src=/v/all.m3u8></video>"
    site["/v/all.m3u8"] = Served(
        "#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=1\r\n/v/low.m3u8?t=1\r\n", type="text/plain"
    )
    low = '#EXTM3U\n#EXT-X-KEY:METHOD=AES-128,URI="key.bin"\n#EXTINF:4,\n0.ts\n'
    site.update({"/v/low.m3u8?t=1": Served(low, type="application/x-mpegURL"), "/v/key.bin": "k"})
    site["/v/0.ts"] = Served("film", type="video/mp2t")
    save()
    assert contents(out)["v/all.m3u8"].endswith(b"\r\nlow@t=1.m3u8\r\n") and {"v/key.bin", "v/0.ts"} < set(
        contents(out)
    )
