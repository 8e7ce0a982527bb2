"""Advice in a message. It is marked as `name=value`, and spelt for the way in which sitecrawl was started."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote

from sitecrawl import arguments
from sitecrawl.model.errors import SitecrawlError

HintFormatter = Callable[[str], str]
_COMMANDS = {"changes", "serve", "status", "verify"}
# The value of these is a pattern, a space and a folder.
_WITH_A_PATTERN = {"skip", "remove"}
_PLAIN_IN_A_PATTERN = "%*/:?&=;,+@[]()!$"
_MARKED = re.compile(r"`(?P<name>\w+)=(?P<value>[^`]*)`")


def format_hints(text: str, front: str = "sitecrawl", job: str = "") -> str:
    """Turn each mark into what the user would type: to scrapy, to sitecrawl, or in python.

    `job` is the spider or the command that is running, which `run=URL` stands for.
    """

    def spell(marked: re.Match[str]) -> str:
        name = marked["name"]
        value = marked["value"]
        program = "scrapy" if front == "scrapy" else "sitecrawl"
        if name == "login":
            return f"{program} login URL -o FILE"
        if name in _WITH_A_PATTERN:
            return f"{program} {name} {shlex.join(value.split(' ', 1))}"
        if name in _COMMANDS:
            return f"{program} {name} {shlex.quote(value)}"
        if name == "run":
            return _spell_run(value, front, job)
        if name in arguments.declared():
            return _spell_argument(name, value, front)
        return marked[0]

    return _MARKED.sub(spell, text)


def skip_hint(pattern: str, folder: object) -> str:
    """Return the mark for a `skip` command. A pattern is a site's text, so it must not end the mark."""
    return f"`skip={quote(pattern, safe=_PLAIN_IN_A_PATTERN)} {folder}`"


def _spell_run(start: str, front: str, job: str) -> str:
    if front == "sitecrawl":
        return f"sitecrawl {job} {shlex.quote(start)}"
    if front == "scrapy":
        return f"scrapy crawl {job} -a start={shlex.quote(start)}"
    return f"start={start!r}"


def _spell_argument(name: str, value: str, front: str) -> str:
    """Spell an argument with its value, or only its name if the value is empty."""
    if front == "sitecrawl":
        option = arguments.option_for(name)
        takes_value = value and not arguments.declared()[name].is_switch
        return f"{option} {shlex.quote(value)}" if takes_value else option

    if not value:
        return name
    if front == "scrapy":
        return f"-a {name}={shlex.quote(value)}"
    return f"{name}={value!r}"


@contextmanager
def spelling_hints(job: str = "") -> Iterator[None]:
    """Spell the advice in an error for the Python API."""
    try:
        yield
    except SitecrawlError as error:
        error.args = (format_hints(str(error), "python", job),)
        raise
