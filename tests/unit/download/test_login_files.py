"""Reading the file that `cookies=` names."""

import json

import pytest

import sitecrawl
from sitecrawl.download import login_files

LINE = ".example.com\tTRUE\t/\tFALSE\t0\tsid\tabc"
OF_PLAYWRIGHT = {"name": "sid", "value": "abc", "domain": ".example.com", "path": "/", "expires": -1}
OF_AN_EDITOR = {"name": "sid", "value": "abc", "domain": "example.com", "hostOnly": False, "session": True}
OF_A_MANAGER = {
    "Host raw": "http://.example.com/",
    "Name raw": "sid",
    "Content raw": "abc",
    "Expires raw": "4102444800",
    "Send for raw": "false",
    "This domain only raw": "false",
}


def read(tmp_path, data):
    (tmp_path / "c").write_bytes(data)
    return login_files.read(tmp_path / "c")


@pytest.mark.parametrize(
    "data",
    [
        f"# Netscape HTTP Cookie File\r\n\r\n{LINE}\r\n".encode(),
        LINE.encode("utf-8-sig"),
        f"other.test\tTRUE\t/\tmaybe\n{LINE}".encode(),
        f"{LINE}\x1b[0m\n{LINE}".encode(),
        LINE.encode("utf-16"),
        LINE.replace("\t", "   ").encode(),
        LINE.replace("\t0\t", "\t4102444800.5\t").lower().encode(),
        f"{LINE}\n.example.com\tTRUE\t/\tFALSE\t1\texpired\tx".encode(),
        json.dumps({"cookies": [OF_PLAYWRIGHT], "origins": []}).encode(),
        json.dumps([OF_AN_EDITOR, {"name": "odd"}, 7]).encode("utf-16"),
        json.dumps([OF_A_MANAGER]).encode("utf-8-sig"),
    ],
)
def test_cookies_as_people_save_them(tmp_path, data):
    cookies = read(tmp_path, data).cookies
    assert [(c.domain, c.subdomains, c.name, c.value) for c in cookies] == [
        ("example.com", True, "sid", "abc")
    ]


def test_a_value_with_a_no_break_space_is_kept(tmp_path):
    assert read(tmp_path, f"{LINE}\u00a0d".encode()).cookies[0].value == "abc\u00a0d"


def test_local_storage_is_read_by_origin(tmp_path):
    origins = [{"origin": "https://example.com", "localStorage": [{"name": "token", "value": "abc"}]}]
    found = read(tmp_path, json.dumps({"cookies": [], "origins": origins}).encode())
    assert found.storage == {"https://example.com": {"token": "abc"}}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"value": "abc"}]', "cookie 1"),
        ('{"sid": "abc"}', "no list of cookies"),
        ('[{"value": "abc"', "breaks off in line 1"),
        ("SQLite format 3 abc", "a browser's own database"),
        ("#\nsid=abc", "line 2"),
        (LINE + "\x1b[0m", "line 1"),
        (LINE.replace("0", "inf"), "line 1"),
    ],
)
def test_other_files_are_refused_without_being_quoted(tmp_path, text, said):
    with pytest.raises(sitecrawl.UsageError, match=said) as raised:
        read(tmp_path, text.encode())
    assert "abc" not in str(raised.value)
