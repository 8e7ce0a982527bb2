"""What the WARC file of a save and the one in a WACZ export have in common."""

from typing import Any

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from sitecrawl import __version__

SOFTWARE = f"sitecrawl/{__version__}"


class HttpHead(StatusAndHeaders):  # type: ignore[misc]
    """The first line and the headers of a request or a response."""

    def to_ascii_bytes(self, filter_func: object = None) -> bytes:
        """Return the headers as they came. warcio would escape what is not ASCII, or fail to."""
        return f"{self.to_str()}\r\n".encode(errors="surrogateescape")


def introduction(writer: WARCWriter, file_name: str) -> Any:
    """Return the record that a file begins with."""
    return writer.create_warcinfo_record(file_name, {"software": SOFTWARE, "format": "WARC File Format 1.1"})
