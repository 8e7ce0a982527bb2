"""Scanning hostile text takes linear time."""

import pytest

from sitecrawl.model import media
from sitecrawl.parsing.document import Document


@pytest.mark.parametrize("media_type", sorted(media.DOCUMENTS))
@pytest.mark.parametrize(
    "unit",
    [
        "<a ",
        '<a b="',
        "<!--",
        "<script>",
        "<svg>",
        "<iframe>",
        "url(",
        "/*",
        "import{",
        "=/[",
        "`${",
        "import/*",
        '"\\',
    ],
)
def test_text_that_never_closes_is_scanned_to_its_end(media_type, unit):
    """A scanner that starts over at each opening would take hours, and so never pass."""
    text = "import 'x';url(" + unit * 100_000
    assert len(Document(text.encode(), "http://x.test/", media_type).references) <= 1
