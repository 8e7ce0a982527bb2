"""A build folder, read as a static host would serve it."""

import gzip
import os
import sys

import pytest

from sitecrawl.linkcheck.build_folder import UNPUBLISHED, BuildFolder

BASE = "https://docs.test/v2/"


def build(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def links(*addresses):
    return "\n".join(f'<a href="{address}">words</a>' for address in addresses)


def forward(address):
    return f'<meta http-equiv=refresh content="0; url={address}">'


def check(folder, base=BASE, fine=True, assets=True, skips=lambda url: False):
    built = BuildFolder(folder, base, assets, skips)
    return built, list(built.links(fine))


def verdicts(folder, **options):
    found = check(folder, **options)[1]
    return {link.written: verdict and verdict.verdict for link, verdict in found if link.file == "index.html"}


SITE = {
    "guide/index.html": "<h2 id=fees>Fees</h2><a name=old></a><p id=größe>",
    "clean.html": "<p id=x>",
    "bare/file.pdf": "",
    "two words.html": "",
    "100%.html": "",
    "cafe\u0301.html": "",
    "moved.html": forward("guide/"),
    "lost.html": forward("gone"),
    "away.html": forward("https://other.test/"),
    "ping.html": forward("pong.html"),
    "pong.html": forward("ping.html"),
}


@pytest.mark.parametrize(
    ("verdict", "written"),
    [
        *(("ok", w) for w in ("guide", "guide/", "guide/index.html?a=1#fees", "guide#old", "guide/#größe")),
        *(("ok", w) for w in ("clean#x", "/v2", "/v2/clean", BASE + "clean.html", "guide//index.html")),
        *(("ok", w) for w in ("two%20words", "two words.html", "100%25.html", "caf%C3%A9", "cafe\u0301")),
        *(("ok", w) for w in ("bare/file.pdf#page=2", "moved#fees", "away#part", "#top")),
        *(("missing-anchor", w) for w in ("guide/#nope", "#nope", "clean#fees")),
        *(("broken", w) for w in ("gone", "Guide/", "bare/", "clean/", "lost", "ping", "..%2Fsecret.html")),
        *(("broken", w) for w in ("http://", "file:///secret.html", "a%00b")),
        *((None, w) for w in ("/v1/clean", "../secret.html", "/v22/", "https://other.test/")),
    ],
)
def test_verdict(tmp_path, verdict, written):
    build(tmp_path, {"secret.html": ""})
    assert verdicts(build(tmp_path / "site", SITE | {"index.html": links(written)})) == {written: verdict}


def test_only_failures_and_outside_links_are_described(tmp_path):
    page = links("clean", "clean#x", "clean#nope", "gone", "gone", "https://other.test/")
    files = {"index.html": page, "clean.html": "<p id=x>", "a/s.css": "\np { background: url(no.png) }"}
    built, found = check(build(tmp_path, files), fine=False)
    assert [(link.file, link.line, link.written, link.kind, link.internal) for link, _ in found] == [
        ("a/s.css", 2, "no.png", "asset", True),
        ("index.html", 3, "clean#nope", "link", True),
        ("index.html", 4, "gone", "link", True),
        ("index.html", 6, "https://other.test/", "link", False),
    ]
    assert (built.pages, built.fine_urls, found[1][0].label.text) == (2, 2, "words")
    assert len(check(tmp_path, fine=False, assets=False)[1]) == 3


def test_another_letter_case_is_suggested(tmp_path):
    build(tmp_path, SITE | {"index.html": links("Guide/#fees", "CLEAN?a=B", "gone")})
    found = [verdict.suggestion for link, verdict in check(tmp_path)[1] if link.file == "index.html"]
    assert found == [BASE + "guide/#fees", BASE + "clean?a=B", None]


def test_climbing_out_is_broken_with_no_base_url(tmp_path):
    build(tmp_path, {"index.html": links("a", "../a", "x/../a", "/a", "x/../../a#b"), "a.html": ""})
    assert verdicts(tmp_path, base=UNPUBLISHED) == {"a": "ok", "../a": "broken", "x/../../a#b": "broken"}


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
def test_symbolic_links_stay_inside(tmp_path):
    page = links("latest/a#x", "latest/a#y", "self/self/v2/a", "copy", "out/secret", "leak", "knot")
    build(tmp_path, {"site/index.html": page, "site/v2/a.html": "<p id=x>", "secret.html": links("told")})
    targets = {"latest": "v2", "self": ".", "copy.html": "v2/a.html", "out": "..", "knot": "knot"}
    for name, target in (targets | {"leak.html": "../secret.html"}).items():
        (tmp_path / "site" / name).symlink_to(target)
    built, found = check(tmp_path / "site")
    assert [verdict.verdict for _, verdict in found] == ["ok", "missing-anchor", "ok", "ok", *["broken"] * 3]
    assert "symbolic link" in found[5][1].reason
    assert built.pages == 3


def test_what_is_skipped_is_neither_read_nor_judged(tmp_path):
    build(
        tmp_path, {"index.html": links("old/gone", "https://other.test/old/"), "old/a.html": links("/v2/x")}
    )
    built, found = check(tmp_path, skips=lambda url: "/old/" in url)
    assert (found, built.pages, built.orphans) == ([], 1, [])


def test_orphans_and_dead_sitemap_entries(tmp_path):
    entries = "".join(
        f"<url><loc>{url}</loc></url>" for url in (BASE + "a", BASE + "gone", "https://x.test/")
    )
    files = {"index.html": links("a"), "a.html": "", "404.html": "", "alone.html": links("alone", "#")}
    files |= {"moved.html": forward("a"), "sitemap-bad.xml": "<html>"}
    files |= {"sitemap.xml.gz": gzip.compress(f"<urlset>{entries}</urlset>".encode())}
    built, _ = check(build(tmp_path, files))
    assert (built.orphans, built.dead_in_sitemap) == (["alone.html"], [BASE + "gone"])
    assert [(omission.url, omission.reason) for omission in built.unread] == [
        (BASE + "sitemap-bad.xml", "bad_sitemap")
    ]


def test_a_page_that_is_too_big_is_named(tmp_path):
    build(tmp_path, {"index.html": links("big", "big#x"), "big.html": ""})
    os.truncate(tmp_path / "big.html", 2**28)
    built, found = check(tmp_path)
    assert [verdict.verdict for _, verdict in found] == ["ok", "unverified"]
    assert [(omission.url, omission.reason) for omission in built.unread] == [(BASE + "big.html", "too_big")]


def test_workers_change_no_finding(tmp_path, request):
    build(tmp_path, SITE | {"index.html": links("gone", "clean#nope", "lost", "http://")})
    alone = check(tmp_path)[1]
    replies = request.getfixturevalue("eager_workers")
    assert check(tmp_path)[1] == alone and replies and all(replies)
