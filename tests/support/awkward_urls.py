"""URLs whose file names are likely to clash, or to be invalid on some system."""

from sitecrawl.model import media, urls

START = "https://x.test/"
PARTS = [
    "a", "A", "a.html", "index", "index.html", "é", "e\u0301", "É", "%2e%2e%2f", "%00", "con", "a.", "a%20",
    "", "ß", "ss", "a:b", "a_b", "_hosts", "长" * 90, "x" * 300, "%ff", "a@q", "a.bin", "%23", "%25", "İ",
]  # fmt: skip
QUERIES = ["", "", "?q", "?Q", "?", "?" + "y" * 400, "?con/../."]


def awkward_urls(chance, count):
    """Return that many URLs, each with a media type."""
    found = {}
    while len(found) < count:
        parts = chance.choices(PARTS, k=chance.randint(1, 4))
        written = "/./" + "/".join(parts) + chance.choice(QUERIES)
        url = urls.Base(START).resolve(written)[0]
        found[url] = chance.choice([media.HTML, media.BINARY, media.TEXT])
    return found
