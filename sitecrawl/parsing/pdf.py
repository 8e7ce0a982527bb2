"""The text of a PDF file, by PDFium."""

# Characters that are read of one file. A long novel has a fifth of that.
_MOST_TEXT = 16_000_000
# PDFium writes one of these for a hyphen at the end of a line, and leaves the line break out.
_WITHOUT_SOFT_HYPHENS = str.maketrans("", "", "\x02\ufffe")


class PdfReader:
    """The job of a worker."""

    def __init__(self) -> None:
        import pypdfium2  # only the worker loads the library

        self._pdfium = pypdfium2

    def __call__(self, source: str | bytes) -> tuple[str, str]:
        """Return the text of a file, given its path or its bytes, and why any of it could not be read."""
        try:
            document = self._pdfium.PdfDocument(source)
        except self._pdfium.PdfiumError as error:
            is_locked = error.err_code == self._pdfium.raw.FPDF_ERR_PASSWORD
            return "", "it needs a password" if is_locked else "it is damaged"

        pages = []
        length = 0
        with document:
            for page in document:
                pages.append(page.get_textpage().get_text_range().translate(_WITHOUT_SOFT_HYPHENS))
                page.close()
                length += len(pages[-1])
                if length > _MOST_TEXT:
                    return "\n".join(pages), f"only its first {len(pages):,} pages are searched"

        text = "\n".join(pages)
        return text, "" if text.strip() else "it has no text, and may be a scan"
