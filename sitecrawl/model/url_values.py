"""The values in an address that could be a session id: parameters, ";name=value" in the path, and folders."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from sitecrawl.model import urls
from sitecrawl.model.urls import Url

_IN_PATH = re.compile(r";(?P<name>\w+=)(?P<value>[^/;]*)|(?<=/)(?P<folder>[^/;]+)/")


class UrlValue(NamedTuple):
    """One value, where it stands in an address."""

    url: Url
    place: str  # "?name=", ";name=", or for a folder the address up to it
    text: str
    span: tuple[int, int]  # of all that goes if it is taken out

    @property
    def key(self) -> str:
        """What it has in common with the same value in other links."""
        return self.place + self.text

    @property
    def name(self) -> str:
        """That of its parameter. A folder has none."""
        return self.place[1:-1] if self.place[0] in "?;" else ""

    def replaced(self, text: str | None) -> Url:
        """Return its address with another value in its place, or with none."""
        if text is None:
            return without(self.url, [self])
        start = self.url.rindex(self.text, *self.span)
        return Url(self.url[:start] + text + self.url[start + len(self.text) :])


def values_in(url: Url) -> list[UrlValue]:
    """Return the values of an address, from left to right."""
    end_of_path = len(url.partition("?")[0])
    values = []
    for found in _IN_PATH.finditer(url, len(urls.origin(url)), end_of_path):
        if found["folder"]:
            values.append(UrlValue(url, url[: found.start()], found["folder"], found.span()))
        else:
            values.append(UrlValue(url, ";" + found["name"], found["value"], found.span()))

    for found in urls.parameters_with_places(url):
        name, equals, text = found[1].partition("=")
        if equals:
            values.append(UrlValue(url, f"?{name}=", text, found.span()))
        else:
            values.append(UrlValue(url, "?", name, found.span()))
    return [value for value in values if value.text]


def without(url: Url, values: Iterable[UrlValue]) -> Url:
    """Take some of an address's values out of it, given from left to right."""
    return urls.without_spans(url, (value.span for value in values))
