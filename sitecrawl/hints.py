"""Advice in a message. It is marked as `name=value`, and spelt for the way in which sitecrawl was started."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sitecrawl import arguments
from sitecrawl.model.errors import SitecrawlError

HintFormatter = Callable[[str], str]
_COMMANDS = {"changes", "serve", "verify"}
_MARKED = re.compile(r"`(\w+)=([^`]*)`")


def format_hints(text: str, front: str = "sitecrawl", job: str = "") -> str:
    """Turn each mark into what the user would type: to scrapy, to sitecrawl, or in python.

    `job` is the spider or the command that is running, which `run=URL` stands for.
    """

    def spell(marked: re.Match[str]) -> str:
        name, value = marked[1], shlex.quote(marked[2])
        if name in _COMMANDS:
            return f"{'scrapy' if front == 'scrapy' else 'sitecrawl'} {name} {value}"
        if name == "run" and front == "sitecrawl":
            return f"sitecrawl {job} {value}"
        if name == "run":
            return f"scrapy crawl {job} -a start={value}" if front == "scrapy" else f"start={marked[2]!r}"
        if name not in arguments.declared():
            return marked[0]
        if not marked[2]:  # only its name
            return f"--{name.replace('_', '-')}" if front == "sitecrawl" else name
        if front != "sitecrawl":
            return f"-a {name}={value}" if front == "scrapy" else f"{name}={marked[2]!r}"
        switch = arguments.declared()[name].parse is arguments.yes_no
        return f"--{name.replace('_', '-')}" + ("" if switch else f" {value}")

    return _MARKED.sub(spell, text)


@contextmanager
def spelling_hints(job: str = "") -> Iterator[None]:
    """Spell the advice in an error for the Python API."""
    try:
        yield
    except SitecrawlError as error:
        error.args = (format_hints(str(error), "python", job),)
        raise
