"""Rendering sitecrawl's own pages, from the Jinja2 templates in `sitecrawl/templates/`.

Every value is escaped. A page that extends `page.html` is one file, with its style inside, and needs no
network. Its Content-Security-Policy admits no script but ours.
"""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING
from urllib.parse import unquote

from sitecrawl.model import urls
from sitecrawl.model.formatting import format_count, format_size, printable, shortened

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: object) -> str:
    """Return a page. Each template begins by saying which values it needs."""
    return _environment().get_template(template).render(values)


def dated(sentence: str) -> str:
    return f"As of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, {sentence}"


@cache
def _environment() -> "Environment":
    import jinja2  # most runs write no page, and start sooner without it

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_resource),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["resource"] = _resource
    environment.tests["web_address"] = urls.is_web
    environment.filters.update(
        base64=_base64,
        counted=format_count,
        day=_day,
        path_of=_path_of,
        period=_period,
        policy_hash=_policy_hash,
        printable=printable,
        sentence=_sentence,
        shortened=shortened,
        size=format_size,
        thousands="{:,}".format,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


@cache
def _resource(name: str) -> str:
    """Read a file of the templates' folder, which in scrapyd's egg lies inside a ZIP file."""
    return resources.files("sitecrawl").joinpath(f"templates/{name}").read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _day(moment: datetime | float) -> str:
    local = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment)
    return f"{local.day} {local:%B %Y}"


def _path_of(url: str) -> str:
    return unquote(urls.target(url)) if urls.is_web(url) else url


def _period(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds % length == 0:
            return format_count(int(seconds // length), unit)
    return f"{seconds:g} seconds"


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _policy_hash(script: str) -> str:
    """Return the hash by which a Content-Security-Policy admits an inline script."""
    return "sha256-" + _base64(hashlib.sha256(script.encode()).digest())
