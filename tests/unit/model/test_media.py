"""What type of file an answer is."""

import pytest

from sitecrawl.model import media
from sitecrawl.model.kinds import Kind

START = "https://x.test/"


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
