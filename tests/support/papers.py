"""Small PDF and WARC files, written out by hand so that no reader's own writer makes them."""

import base64
import gzip
import hashlib
import uuid


def pdf(text):
    """One page that shows a line of text."""
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 200]/Contents 4 0 R/Resources<</Font<</F1 5 0 R>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    file = "%PDF-1.4\n"
    places = ""
    for number, content in enumerate(objects, 1):
        places += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    table = f"xref\n0 6\n0000000000 65535 f \n{places}trailer\n<</Size 6/Root 1 0 R>>\n"
    return f"{file}{table}startxref\n{len(file)}\n%%EOF\n".encode()


def digest(data):
    return "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()


def record(sort, url, block, date="2009-05-31T12:00:00Z", **more):
    fields = {"Type": sort, "Target-URI": url, "Date": date, "Record-ID": f"<urn:uuid:{uuid.uuid4()}>"}
    fields |= {name.replace("_", "-"): value for name, value in more.items()}
    head = "".join(f"WARC-{name}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.1\r\n{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def response(url, body, status=200, headers=(), type="text/html", **more):
    body = body.encode() if isinstance(body, str) else body
    head = "".join(f"{line}\r\n" for line in (f"HTTP/1.1 {status} X", f"Content-Type: {type}", *headers, ""))
    return record("response", url, head.encode() + body, **{"Payload_Digest": digest(body), **more})


def warc(path, *records):
    path.write_bytes(b"".join(map(gzip.compress, records) if path.suffix == ".gz" else records))
    return path
