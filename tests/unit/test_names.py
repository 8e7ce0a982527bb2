"""File names, and the links between files."""

import random
import re
import unicodedata
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urljoin

import pytest

from sitecrawl.model import media, urls
from sitecrawl.model.captures import Capture
from sitecrawl.model.kinds import Kind
from sitecrawl.model.messages import Body
from sitecrawl.parsing.document import Document
from sitecrawl.storage.layout import Layout
from sitecrawl.storage.site import Store
from sitecrawl.views.folder.writer import Folder
from sitecrawl.views.names import FileNames

START = "https://x.test/"


def fresh():
    return FileNames(START, (), lambda path: False)


@pytest.mark.parametrize(
    ("target", "media_type", "path"),
    [
        ("/", media.HTML, "index.html"),
        ("/docs/", media.HTML, "docs/index.html"),
        ("/about", media.HTML, "about.html"),
        ("/A.HTM", media.HTML, "A.HTM"),
        ("/page.php?id=2&x=a/b", media.HTML, "page.php@id=2&x=a_b.html"),
        ("/s.css?v=3", media.CSS, "s@v=3.css"),
        ("/photo.png", "image/webp", "photo.png.webp"),
        ("/a.tar.gz?x", "application/gzip", "a@x.tar.gz"),
        ("/source.py", media.TEXT, "source.py"),
        ("/LICENSE", media.TEXT, "LICENSE.txt"),
        ("/raw.html", media.TEXT, "raw.html.txt"),
        ("/資料/menü", media.HTML, "資料/menü.html"),
        ("/%D6%D0", media.HTML, "_D6_D0.html"),
        ("/Help:Start", media.HTML, "Help_Start.html"),
        ("/con/NUL.txt", media.TEXT, "_con/_NUL.txt"),
        ("/..%2F..%5Cup", media.HTML, ".._.._up.html"),
        ("/a//b./c", media.HTML, "a/_/b_/c.html"),
        ("//www.x.test/a", media.HTML, "a.html"),
        ("//cdn.test:8080/a.js", media.SCRIPT, "_hosts/cdn.test_8080/a.js"),
    ],
)
def test_names_are_readable(target, media_type, path):
    assert fresh().give(urls.Base(START).resolve(target)[0], media_type) == path


def test_a_file_of_the_users_keeps_its_name():
    assert re.fullmatch(
        r"a~\w{6}\.html", FileNames(START, (), {"a.html"}.__contains__).give(START + "a", media.HTML)
    )


@pytest.mark.parametrize(
    ("content_type", "target", "kind", "opening", "media_type"),
    [
        ("Text/HTML; charset=x", "/a.png", Kind.LINK, b"<p>", media.HTML),
        ("", "/a", Kind.LINK, b"\n<!DOCTYPE html>", media.HTML),
        ("", "/a.css", Kind.LINK, b"a{}", media.CSS),
        ("", "/a", Kind.LINK, b"\0\1", media.BINARY),
        ("text/html", "/js.php", Kind.SCRIPT, b"var a", media.SCRIPT),
        ("text/html", "/thumb.php", Kind.ASSET, b"GIF89a", "image/gif"),
        ("text/plain", "/a", Kind.LINK, b"<html>", media.TEXT),
        ("application/x-javascript", "/a", Kind.LINK, b"", media.SCRIPT),
        ("application/json", "/m.json", Kind.MANIFEST, b"{", media.MANIFEST),
    ],
)
def test_media_types(content_type, target, kind, opening, media_type):
    assert media.identify(content_type, START + target[1:], kind, opening) == media_type


def awkward_urls(chance, count):
    parts = [
        "a",
        "A",
        "a.html",
        "index",
        "index.html",
        "é",
        "e\u0301",
        "É",
        "%2e%2e%2f",
        "%00",
        "con",
        "a.",
        "a%20",
    ]
    parts += [
        "",
        "ß",
        "ss",
        "a:b",
        "a_b",
        "_hosts",
        "长" * 90,
        "x" * 300,
        "%ff",
        "a@q",
        "a.bin",
        "%23",
        "%25",
        "İ",
    ]
    found = {}
    while len(found) < count:
        written = "/." + "".join("/" + part for part in chance.choices(parts, k=chance.randint(1, 4)))
        written += chance.choice(["", "", "?q", "?Q", "?", "?" + "y" * 400, "?con/../."])
        found[urls.Base(START).resolve(written)[0]] = chance.choice([media.HTML, media.BINARY, media.TEXT])
    return found


@pytest.mark.parametrize("seed", range(10))
def test_names_are_valid_and_distinct_everywhere_in_any_order(seed):
    names, given = fresh(), []
    for n, (url, media_type) in enumerate(awkward_urls(random.Random(seed), 400).items()):
        if n % 97 == 0:  # as after a resume
            names = FileNames(START, given, lambda path: False)
        given.append(names.give(url, media_type))
        assert given[-1].endswith(".html") == (media_type == media.HTML)
    folded = {unicodedata.normalize("NFC", path).casefold() for path in given}
    folders = {str(parent) for path in given for parent in PurePosixPath(path).parents}
    folded_folders = {unicodedata.normalize("NFC", folder).casefold() for folder in folders}
    assert len(folded) == len(given) and len(folded_folders) == len(folders) and not folded & folded_folders
    for part in (part for path in given for part in path.split("/")):
        assert part and len(part.encode()) < 255
        assert not re.search(r'[<>:"|?*\\\0-\x1f]|[. ]$|^con(\.|$)', part, re.IGNORECASE), part
    assert max(map(len, given)) < 260


@pytest.mark.parametrize("seed", range(10))
def test_links_lead_to_their_files(seed, tmp_path):
    every = list(awkward_urls(random.Random(seed), 40))
    markup = "".join(f'<a href="{url.replace("https://x.test", "/.")}#f">' for url in every)
    with Store(Layout(tmp_path, "x.test")) as store:
        run, body = store.manifest.begin_run(every[0]), Body(markup.encode())
        store.manifest.set_facts(run, rewrite=True)
        for url in every[:30]:
            store.add(
                Capture(url, run, 0, 200, media_type=media.HTML, size=body.size, sha256=body.sha256), body
            )
        store.add(Capture(every[30], run, 0, 301, location=every[0] + "#added"))
        Folder(store).update()
        paths = [store.manifest.path(url) for url in every[:30]]
    # Seen from the disk, each file is at its own path, and the rest of the web is where it was.
    here = "http://disk.test/site/"
    for path in paths:
        own, content = here + quote(path, "/@=+"), Path(store.layout.at(path)).read_bytes()
        written = [r.written for r in Document(content, own, media.HTML, own_anchors=True).references]
        assert [unquote(urljoin(own, href)) for href in written[:30]] == [f"{here}{one}#f" for one in paths]
        assert unquote(urljoin(own, written[30])) == f"{here}{paths[0]}#added"
        assert written[31:] == [url + "#f" for url in every[31:]]
