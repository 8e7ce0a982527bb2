"""Undoing Content-Encoding."""

import gzip
import zlib

import brotli
import pytest

from sitecrawl.download import decoding
from sitecrawl.model import limits
from sitecrawl.model.messages import Body, check_document
from sitecrawl.model.reasons import SkipReason, UrlSkipped

PACKED = gzip.compress(b"PAGE")
LONG_PAGE = b"text " * 200_000
CODINGS = [
    pytest.param("gzip", gzip.compress, id="gzip"),
    pytest.param("deflate", zlib.compress, id="deflate"),
    pytest.param("deflate", lambda data: zlib.compress(data, wbits=-15), id="bare deflate"),
    pytest.param("br", lambda data: brotli.compress(data, quality=1), id="br"),
    pytest.param("zstd", decoding.zstd.compress, id="zstd"),
    pytest.param("gzip, br", lambda data: brotli.compress(gzip.compress(data)), id="two codings"),
]


def decoded(data, header, check=check_document):
    body = Body(data)
    for coding in decoding.named(header):
        body = decoding.unpacked(body, coding, check)
    return body.read()


@pytest.mark.parametrize(
    ("data", "header"),
    [
        (PACKED + b"<!-- 0.2 s -->", "gzip"),
        (PACKED[:-8], "gzip"),
        (gzip.compress(b"PA") + gzip.compress(b"GE"), "gzip"),
        (PACKED[:3] + b"\x08" + PACKED[4:10] + b"name\0" + PACKED[10:], "gzip"),
        (zlib.compress(PACKED), "gzip, deflate"),
    ],
    ids=["trailing bytes", "no trailer", "two members", "a name", "two codings"],
)
def test_compression_as_browsers_take_it(data, header):
    assert decoded(data, header) == b"PAGE"


@pytest.mark.parametrize(("header", "pack"), CODINGS)
def test_a_coding_is_undone(header, pack):
    assert decoded(pack(LONG_PAGE), header) == LONG_PAGE


@pytest.mark.parametrize(("header", "pack"), CODINGS)
def test_a_torn_body_is_refused(header, pack):
    with pytest.raises(UrlSkipped) as caught:
        decoded(pack(LONG_PAGE)[:-12], header)
    assert caught.value.reason is SkipReason.CUT_OFF


@pytest.mark.parametrize(("header", "pack"), CODINGS)
def test_a_bomb_is_refused_before_it_is_all_unpacked(header, pack, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_SIZE", 2 * limits.MIB)
    sizes = []

    def check(size):
        sizes.append(size)
        check_document(size)

    with pytest.raises(UrlSkipped) as caught:
        decoded(pack(bytes(8 * limits.MIB)), header, check)
    assert caught.value.reason is SkipReason.TOO_BIG
    assert max(sizes) < 3 * limits.MIB
