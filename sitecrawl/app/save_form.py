"""The form of a new save: its fields, and the arguments that they come to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sitecrawl import arguments
from sitecrawl.app import advice
from sitecrawl.model import urls
from sitecrawl.model.urls import Start
from sitecrawl.storage.layout import Layout
from sitecrawl.views import names

# What can be saved, with the value of `scope` for each.
SCOPES = {"host": "This site", "path": "This folder", "page": "This page"}
# The one field that takes a file.
COOKIES = "cookies"
_CHOICES = ("address", "scope", "complete", "use_login")


def groups() -> dict[str, dict[str, arguments.Declaration]]:
    """Return the arguments that have a field, by heading."""
    declared = arguments.declared(arguments.SAVE)
    found = {}
    for heading, members in arguments.GROUPS.items():
        labelled = {
            name: declared[name] for name in members.split() if name in declared and declared[name].label
        }
        if labelled:
            found[heading] = labelled
    return found


def login_file(layout: Layout) -> Path:
    """Return where a site's login is kept. That is outside the library, which may be handed on."""
    return Path.home() / ".sitecrawl-logins" / f"{layout.name}.json"


@dataclass
class SaveForm:
    """What was typed, and what is wrong with it."""

    typed: dict[str, str]
    start: Start | None = None
    given: dict[str, str] = field(default_factory=dict)  # the arguments
    errors: dict[str, str] = field(default_factory=dict)  # by field

    def layout(self, out: Path) -> Layout:
        assert self.start
        return Layout(out, names.site_folder(self.start.url))

    @property
    def storable(self) -> dict[str, str]:
        """What was typed, without any password."""
        return self.typed | {"address": self.start.url if self.start else ""}


def read(fields: Mapping[str, object], out: Path) -> SaveForm:
    declared = {
        name: known for group in groups().values() for name, known in group.items() if name != COOKIES
    }
    texts = {name: fields.get(name) for name in (*_CHOICES, *declared)}
    form = SaveForm({name: text.strip() for name, text in texts.items() if isinstance(text, str)})
    typed = form.typed

    try:
        form.start = read_address(typed.get("address", ""))
    except ValueError as error:
        form.errors["address"] = advice.without_advice(str(error))

    if typed.get("scope") in ("path", "page"):
        form.given["scope"] = typed["scope"]
    if typed.get("complete"):
        form.given["complete"] = "1"

    for name, known in declared.items():
        if typed.get(name):
            try:
                known.parse(typed[name])
            except ValueError as error:
                form.errors[name] = advice.without_advice(str(error))
            form.given[name] = typed[name]

    if form.start and typed.get("use_login") and login_file(form.layout(out)).exists():
        form.given[COOKIES] = str(login_file(form.layout(out)))
    return form


def as_fields(given: Mapping[str, object]) -> dict[str, str]:
    """Return a save's arguments as they would be typed. A switch that is off has no field."""
    declared = arguments.declared(arguments.SAVE)
    fields = {}
    for name, value in given.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if name in declared and (not declared[name].is_switch or arguments.yes_no(text)):
            fields[name] = text
    return fields


def read_address(typed: str) -> Start:
    """Raise `ValueError` with a sentence for the user. Words with no dot are most likely no address."""
    if not typed.strip():
        raise ValueError("type the address of a website, such as example.com")
    try:
        start = urls.parse_start(typed)
    except ValueError:
        raise ValueError("that is no web address. Copy it from the top of your browser's window") from None

    hostname = urls.hostname(start.url)
    if "." not in hostname and "//" not in typed and not urls.is_loopback(hostname):
        raise ValueError(f"that is no whole web address. It needs an ending, as in {hostname}.org")
    return start
