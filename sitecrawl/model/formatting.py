"""Numbers and a site's text, as they are shown to a person."""

import re

# Control characters, those that reorder a line, and halves of a surrogate pair.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def format_size(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    number = f"{size:,.1f}".removesuffix(".0")
    return f"{number} {unit}"


def format_count(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}es" if noun.endswith("s") else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """Escape control characters, so that a site cannot send commands to a terminal."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shortened(text: str, longest: int = 160) -> str:
    return text if len(text) <= longest else text[: longest - len("...")] + "..."
