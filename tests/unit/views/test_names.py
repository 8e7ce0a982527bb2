"""File names."""

import random
import re
import unicodedata
from pathlib import PurePosixPath

import pytest

from sitecrawl.model import media, urls
from sitecrawl.views.names import FileNames
from tests.support.awkward_urls import START, awkward_urls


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
        ("/tool.cgi", media.TEXT, "tool.cgi.txt"),
        ("/.htaccess", media.TEXT, ".htaccess.txt"),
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


@pytest.mark.parametrize("seed", range(4))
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


@pytest.mark.parametrize(
    ("target", "disposition", "media_type", "path"),
    [
        ("get.php?id=1", 'filename="../prices.xlsx"', media.BINARY, "prices.xlsx"),
        ("get.php?id=2", "filename=x; filename*=UTF-8''men%C3%BC.pdf", "application/pdf", "menü.pdf"),
        ("get.php?id=3", "filename=shell.php", media.TEXT, "shell.php.txt"),
    ],
)
def test_a_download_gets_the_name_that_the_server_states(target, disposition, media_type, path):
    name = media.disposition_name(f"attachment; {disposition}")
    assert fresh().give(START + target, media.of_download(media_type, name), name) == path
