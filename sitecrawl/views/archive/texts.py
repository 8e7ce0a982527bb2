"""What a search reads: the text of a page and its pictures, a PDF, a text file or a feed, and names."""

import re

from sitecrawl import workers
from sitecrawl.model import file_kinds, limits, media
from sitecrawl.model.captures import Capture
from sitecrawl.model.formatting import format_size
from sitecrawl.parsing import charsets, page_text, pdf, xml
from sitecrawl.storage.bodies import StoredBody
from sitecrawl.storage.site import SavedSite
from sitecrawl.storage.text_index import Text
from sitecrawl.views import contents

# Seconds that one PDF may take. One of a thousand pages takes a few.
PDF_SECONDS = 30.0
# Bytes of the largest text file that is read. A larger one is data, and would swell the index.
_LARGEST_TEXT = 16 * limits.MIB
# Where words meet in a file's name with nothing between them, as in RomanCoin03.
_JOINED_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d_])(?=\d)|(?<=\d)(?=[^\W\d_])")
_SPACES = re.compile(r"[^\S\n]+")


def is_searched(capture: Capture) -> bool:
    return not media.is_for_programs(capture.media_type)


class TextReader:
    """Reads the versions of one site. A PDF is read in a worker, since a bad one may hang or crash it."""

    def __init__(self, site: SavedSite) -> None:
        self._site = site
        self._pdf_reader = workers.Isolated(pdf.PdfReader)

    def close(self) -> None:
        self._pdf_reader.close()

    def read(self, capture: Capture) -> Text | None:
        """Return None if the body is needed, and is lost."""
        if capture.is_page:
            return self._page(capture)

        name = capture.stated_name or media.file_name(capture.url)
        text = self._file(capture, name)
        in_words = _JOINED_WORDS.sub(" ", name)
        if not text or in_words == name:
            return text
        return text._replace(text=f"{text.text}\n{in_words}".lstrip())

    def _file(self, capture: Capture, name: str) -> Text | None:
        media_type = capture.media_type
        if media_type == media.BINARY and (stored := self._site.body(capture)):
            media_type = media.sniffed(next(stored.pieces(), b"")) or media_type

        kinds = file_kinds.of(media_type, name)
        is_pdf = "pdf" in kinds
        is_text = "txt" in kinds or (
            capture.media_type.startswith("text/") and "xml" not in capture.media_type
        )
        is_xml = media_type.endswith(("/xml", "/rss+xml", "/atom+xml", "/rdf+xml"))
        if not is_pdf and not is_text and not is_xml:
            return Text(name, "", "its format is not one that is searched" if "document" in kinds else "")
        if not is_pdf and capture.size > _LARGEST_TEXT:
            return Text(name, "", f"it is larger than {format_size(_LARGEST_TEXT)}")

        body = self._site.body(capture)
        if not body:
            return None
        if is_pdf:
            return self._pdf(name, body)
        text = charsets.to_text(body.read(), capture.content_type)
        return Text(name, _in_lines(xml.text_of(text) if is_xml else text))

    def _page(self, page: Capture) -> Text | None:
        body = self._site.bodies.get(page.snapshot) if page.snapshot else self._site.body(page)
        if not body:
            return None

        markup = contents.as_html(page, body.read())
        lines = [page_text.visible_text(markup), *page_text.picture_texts(markup)]
        return Text(page.title or "", "\n".join(lines))

    def _pdf(self, name: str, body: StoredBody) -> Text:
        try:
            text, problem = self._pdf_reader.call(body.path or body.data, PDF_SECONDS)
        except TimeoutError:
            return Text(name, "", f"reading it took over {PDF_SECONDS:g} s")
        except ChildProcessError:
            return Text(name, "", "it is damaged")
        return Text(name, _in_lines(text), problem)


def _in_lines(text: str) -> str:
    lines = (line.strip() for line in _SPACES.sub(" ", text).split("\n"))
    return "\n".join(filter(None, lines))
