import pytest

from sitecrawl.model import file_kinds, media


@pytest.mark.parametrize(
    ("typed", "kinds"),
    [
        ("pdf", ("pdf",)),
        ("*.PDF, .Docx videos", ("docx", "pdf", "video")),
        ("pdfs,xls,css", ("css", "pdf", "xls")),
        ("tar.gz .sqlite dwg", ("dwg", "gz", "sqlite")),
    ],
)
def test_kinds_as_people_type_them(typed, kinds):
    assert file_kinds.parse(typed) == kinds


@pytest.mark.parametrize("typed", ["vidoe", "films", "pictures", "application/pdf", "a*b"])
def test_a_misspelt_kind_is_refused(typed):
    with pytest.raises(ValueError, match="image, audio"):
        file_kinds.parse(typed)


@pytest.mark.parametrize(
    ("media_type", "name", "kind", "is_one"),
    [
        ("application/pdf", "get.php", "document", True),
        ("application/octet-stream", "A.PDF", "pdf", True),
        ("application/octet-stream", "a", "archive", False),
        ("image/jpeg", "thumb", "jpeg", True),
        ("text/html", "File:a.jpg", "image", False),
        ("audio/ogg", "a.ogg", "video", False),
        ("video/ogg", "a.ogg", "audio", False),
        ("text/plain", "README", "txt", True),
        ("text/plain", "a.zip", "document", False),
        (media.PLAYLIST, "stream", "video", True),
    ],
)
def test_the_kind_of_a_file(media_type, name, kind, is_one):
    assert (kind in file_kinds.of(media_type, name)) == is_one


@pytest.mark.parametrize(
    ("target", "may_be"),
    [
        *((target, True) for target in ["/a.PDF", "/download?id=7", "/get.php?f=a.doc", "/file/12/plan"]),
        *((target, False) for target in ["/downloads/", "/profile/12", "/about", "/docs/intro"]),
    ],
)
def test_addresses_that_may_be_downloads(target, may_be):
    assert media.may_be_a_download("https://example.test" + target) == may_be
