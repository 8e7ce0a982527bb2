"""The file of further starts that `urls=FILE` names."""

from pathlib import Path

from sitecrawl.model import urls
from sitecrawl.model.errors import UsageError
from sitecrawl.model.urls import Url
from sitecrawl.parsing import charsets


def read(path: Path, start: Url) -> tuple[Url, ...]:
    """Return the address on each line. It may lack its scheme, or be relative to the start."""
    try:
        lines = charsets.to_text(path.read_bytes()).splitlines()
    except OSError as error:
        raise UsageError(f"invalid urls={path}: {error.strerror}") from None
    found = []
    for number, line in enumerate(lines, 1):
        if (typed := line.strip().strip('",;<>').strip()) and not typed.startswith("#"):
            bare_host = typed.lower().partition("/")[0] in urls.twins(start)
            url = urls.Base(start).url_of("//" * bare_host + typed)
            if not url or not urls.is_web(url):
                raise UsageError(f"invalid urls={path}: line {number} is not a web address")
            found.append(url)
    return tuple(found)
