"""Pages for the tests that make no request."""

from sitecrawl.evidence.fingerprint import Fingerprint
from sitecrawl.model import media
from sitecrawl.parsing.document import Document

HOME = "http://site.test"


def document(markup, target="/"):
    return Document(markup.encode(), HOME + target, media.HTML, "text/html; charset=utf-8")


def fingerprint(markup, target="/"):
    return Fingerprint(document(markup, target))
