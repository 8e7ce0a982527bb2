"""The variables of an HLS playlist."""

import pytest

from sitecrawl.model import media
from sitecrawl.parsing import traits
from sitecrawl.parsing.document import Document
from tests.support.documents import HOME


@pytest.mark.parametrize(
    ("definition", "part"),
    [
        ('NAME="p",VALUE="hd"', "/hd/a.ts"),
        ('QUERYPARAM="p"', "/asked/a.ts"),
        ('IMPORT="p"', "/imported/a.ts"),
        ('IMPORT="q"', None),
    ],
)
def test_the_variables_of_a_playlist(definition, part):
    text = f"#EXTM3U\n#EXT-X-DEFINE:{definition}\n#EXTINF:4,\n{{$p}}/a.ts\n"
    playlist = Document(text.encode(), HOME + "/v.m3u8?p=asked", media.PLAYLIST, imported={"p": "imported"})
    assert [url for url, _ in playlist.targets] == ([HOME + part] if part else [])
    assert (traits.UNLISTED_PARTS in traits.of(playlist)) is (part is None)
