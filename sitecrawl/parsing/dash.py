"""The files of a film in parts, from its DASH manifest (ISO/IEC 23009-1, 5.3.9 and 5.6)."""

import math
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any
from urllib.parse import urljoin

from sitecrawl.model import limits

# An ISO 8601 duration, such as PT1H30M2.5S.
_DURATION = re.compile(
    r"P(?:0Y)?(?:0M)?(?:(\d+)D)?"  # days
    r"(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?"  # hours, minutes and seconds
)
_SECONDS_IN = (86400, 3600, 60, 1)  # each of its units
# A blank in a template, such as $Number$ or $Number%05d$.
_IDENTIFIER = re.compile(r"\$(?P<name>\w*)(?:%0(?P<width>\d{1,2})d)?\$")


class UnlistedParts(ValueError):
    """A manifest does not say which files make up its film."""


def parts(manifest: bytes, url: str) -> list[str]:
    """Return the address of each part, in every quality. Raise `UnlistedParts` if they cannot be told."""
    from lxml import etree  # most sites have no film in parts

    try:
        root = etree.fromstring(manifest, etree.XMLParser(resolve_entities=False))
        found = list(islice(_of_film(root, url), limits.REFERENCES + 1))
    except (etree.XMLSyntaxError, ValueError, KeyError, ArithmeticError) as error:
        raise UnlistedParts(str(error)) from None

    if not 0 < len(found) <= limits.REFERENCES:
        raise UnlistedParts("it has no parts, or too many")
    return list(dict.fromkeys(found))


def _of_film(root: Any, url: str) -> Iterator[str]:
    if root.get("type") == "dynamic":
        raise UnlistedParts("it is a live stream")

    periods = root.findall("{*}Period")
    start: float | None = 0.0
    for period, following in zip(periods, [*periods[1:], None], strict=False):
        start = _seconds(period.get("start")) or start
        if following is None:
            end = _seconds(root.get("mediaPresentationDuration"))
        else:
            end = _seconds(following.get("start"))

        length = _seconds(period.get("duration"))
        if length is None and end is not None and start is not None:
            length = end - start

        for representation in period.iter("{*}Representation"):
            yield from _of_representation(representation, url, length)
        start = None if start is None or length is None else start + length


def _of_representation(representation: Any, url: str, seconds: float | None) -> Iterator[str]:
    """Each level, from the whole film down to one quality of it, adds to what the level above has said."""
    base = url
    template: dict[str, str] = {}
    timeline = None
    listed = []
    for level in [*reversed(list(representation.iterancestors())), representation]:
        base = urljoin(base, (level.findtext("{*}BaseURL") or "").strip())
        for element in level.findall("{*}SegmentTemplate"):
            template.update(element.attrib)
            timeline = element.findall("{*}SegmentTimeline/{*}S") or timeline
        listed += [element.get("sourceURL", "") for element in level.findall("*/{*}Initialization")]
        listed += [element.get("media", "") for element in level.findall("{*}SegmentList/{*}SegmentURL")]

    values = {
        "": "$",
        "RepresentationID": representation.get("id"),
        "Bandwidth": representation.get("bandwidth"),
    }
    if "initialization" in template:
        yield urljoin(base, _filled(template["initialization"], values))
    if "media" in template:
        first_number = int(template.get("startNumber", 1))
        for number, time in enumerate(_times(template, timeline, seconds), first_number):
            yield urljoin(base, _filled(template["media"], values | {"Number": number, "Time": time}))
    elif not listed and base != url:  # it is one file
        yield base
    yield from (urljoin(base, name) for name in listed)


def _times(template: dict[str, str], timeline: list[Any] | None, seconds: float | None) -> Iterator[int]:
    """Yield the moment at which each segment begins, in the template's own unit."""
    offset = int(template.get("presentationTimeOffset", 0))
    end = None
    if seconds is not None:
        end = offset + math.ceil(seconds * int(template.get("timescale", 1)))

    if timeline:
        entries = [dict(entry.attrib) for entry in timeline]
    else:
        # Segments of one length repeat until the end.
        entries = [{"d": template["duration"], "r": "-1"}]

    time = offset
    for entry, following in pairwise([*entries, {}]):
        time = int(entry.get("t", time))
        duration = int(entry["d"])
        count = int(entry.get("r", 0)) + 1
        if count <= 0:
            until = int(following["t"]) if "t" in following else end
            if until is None:
                raise UnlistedParts("it does not say how long the film is")
            count = math.ceil((until - time) / duration)

        yield from range(time, time + count * duration, duration)
        time += count * duration


def _filled(template: str, values: dict[str, Any]) -> str:
    def fill(identifier: re.Match[str]) -> str:
        width = int(identifier["width"] or 0)
        return str(values[identifier["name"]]).zfill(width)

    return _IDENTIFIER.sub(fill, template)


def _seconds(duration: str | None) -> float | None:
    found = _DURATION.fullmatch(duration or "")
    if not found:
        return None
    return sum(float(amount or 0) * unit for amount, unit in zip(found.groups(), _SECONDS_IN, strict=True))
