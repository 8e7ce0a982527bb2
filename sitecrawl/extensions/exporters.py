"""Feed formats in which a site's text stays text."""

import codecs
import json
import re
from collections.abc import Mapping
from io import BytesIO
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter, CsvItemExporter, XmlItemExporter

from sitecrawl.model.formatting import printable, shortened
from sitecrawl.spiders.base import running

# The layout of a list, in characters. The column of verdicts holds the longest, and a space.
_VERDICT_WIDTH = 15
_PLAIN_INDENT = 4
_LONGEST_LINK_TEXT = 60
# How a cell begins that a spreadsheet would run.
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _flat(value: Any) -> Any:
    """Turn a page's meta into JSON. Its names are the site's own, and so unfit for columns or elements."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else value


class CsvExporter(CsvItemExporter):
    """CSV that a spreadsheet opens as UTF-8, and in which no cell is a formula."""

    def __init__(self, file: BytesIO, columns: tuple[str, ...] = (), **options: Any) -> None:
        super().__init__(file, **options)
        self._columns = columns
        self._lacks_header = True

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: BytesIO, **options: Any) -> Self:
        if file.seekable() and file.tell():  # -o on a file that has its header
            options.setdefault("include_headers_line", False)
        elif file.seekable() and codecs.lookup(options.get("encoding") or "utf-8").name == "utf-8":
            file.write(codecs.BOM_UTF8)  # without it, Excel takes the file for the system's old charset
        return cls(file, running(crawler).columns, **options)

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        cell = super().serialize_field(field, name, _flat(value))
        return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell

    def export_item(self, item: Any) -> None:
        self._lacks_header = False
        super().export_item(item)

    def finish_exporting(self) -> None:
        if self._lacks_header and self.include_headers_line:  # a feed with no rows still names its columns
            fields = self.fields_to_export or self._columns
            self.csv_writer.writerow(fields.values() if isinstance(fields, Mapping) else fields)
        super().finish_exporting()


class XmlExporter(XmlItemExporter):
    """XML that stays well-formed whatever characters a site uses."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        text = "" if value is None else super().serialize_field(field, name, _flat(value))
        return _NOT_IN_XML.sub("\ufffd", text) if isinstance(text, str) else text


class ListExporter(BaseItemExporter):
    """The format "list": links for a person to read, which `sitecrawl links` prints."""

    def __init__(self, file: BytesIO, **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        self._file = file

    def export_item(self, item: Any) -> None:
        first_line = item["url"]
        indent = _PLAIN_INDENT
        details = []
        if "verdict" in item:
            verdict = item["verdict"].ljust(_VERDICT_WIDTH)
            first_line = verdict + first_line
            indent = len(verdict)
            if item["verdict"] != "ok":
                details.append(item["reason"])
        if "source" in item:
            link_text = f' as "{shortened(item["text"], _LONGEST_LINK_TEXT)}"' if item["text"] else ""
            details.append(f"on {item['source']}{link_text}")

        lines = [first_line, *(" " * indent + detail for detail in details)]
        self._file.write("".join(printable(line) + "\n" for line in lines).encode())
