"""Reading a browser's cookies.txt."""

import pytest

import sitecrawl
from sitecrawl.download.cookie_sources import read_cookies

LINE = ".example.com\tTRUE\t/\tFALSE\t0\tsid\tabc"


@pytest.mark.parametrize(
    "data",
    [
        f"# Netscape HTTP Cookie File\r\n\r\n{LINE}\r\n".encode(),
        LINE.encode("utf-8-sig"),
        f"other.test\tTRUE\t/\tmaybe\n{LINE}".encode(),
        LINE.encode("utf-16"),
        LINE.replace("\t", "   ").encode(),
        LINE.replace("\t0\t", "\t4102444800.5\t").lower().encode(),
        f"{LINE}\n.example.com\tTRUE\t/\tFALSE\t1\texpired\tx".encode(),
    ],
)
def test_cookies_as_people_save_them(tmp_path, data):
    (tmp_path / "c").write_bytes(data)
    assert [(c.domain, c.name, c.value) for c in read_cookies(tmp_path / "c", ["example.com"])] == [
        ("example.com", "sid", "abc")
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"value": "abc"}]', "Netscape"),
        ("#\nsid=abc", "line 2"),
        (LINE + "\x1b[0m", "line 1"),
        (LINE.replace("0", "inf"), "line 1"),
    ],
)
def test_other_files_are_refused_without_being_quoted(tmp_path, text, said):
    (tmp_path / "c").write_text(text)
    with pytest.raises(sitecrawl.UsageError, match=said) as raised:
        read_cookies(tmp_path / "c", ["example.com"])
    assert "abc" not in str(raised.value)
