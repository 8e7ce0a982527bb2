"""The index.html of a folder whose site has no page at its top. It only leads to the start page."""

from contextlib import suppress
from html import escape

from sitecrawl.mirror import names

NAME = "index.html"
_MARK = b"<!doctype html><!-- Made by sitecrawl, which may replace it. -->"


def forwarding_to(path: str) -> bytes:
    local, mark, fragment = path.partition("#")
    href = escape(names.relative("", local) + mark + fragment)
    markup = (
        f'<meta charset="utf-8"><meta http-equiv="refresh" content="0;url={href}"><title>Saved site</title>'
    )
    return _MARK + f'\n{markup}\n<a href="{href}">Open the saved site</a>\n'.encode()


def is_ours(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(len(_MARK)) == _MARK
    return False
