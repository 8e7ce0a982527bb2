"""What a person has said of a site for its exports. It is remembered beside the manifest."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace

from sitecrawl.model.errors import CrawlError
from sitecrawl.storage.disk import write_whole
from sitecrawl.storage.layout import Layout


@dataclass(frozen=True)
class About:
    """Each field is one line, and empty if it was not given."""

    title: str = ""
    description: str = ""
    creator: str = ""
    rights: str = ""

    def updated(self, given: Mapping[str, str | None]) -> "About":
        """An empty value takes a field back, and None leaves it."""
        lines = {name: _one_line(text) for name, text in given.items() if text is not None}
        return replace(self, **lines)


FIELDS = tuple(field.name for field in fields(About))


def _one_line(text: str) -> str:
    encodable = text.encode(errors="replace").decode()
    return " ".join("".join(letter if letter >= " " else " " for letter in encodable).split())


def read(layout: Layout) -> About:
    try:
        stored = json.loads(layout.about.read_bytes())
        return About(**{name: str(stored.get(name, "")) for name in FIELDS})
    except FileNotFoundError:
        return About()
    except (OSError, ValueError, AttributeError) as error:
        raise CrawlError(
            f"cannot read {layout.about} ({error}). Delete it, and describe the site again"
        ) from None


def write(layout: Layout, about: About) -> None:
    write_whole(layout.about, json.dumps(asdict(about), ensure_ascii=False, indent=1) + "\n")
