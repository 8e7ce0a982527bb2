"""The small sites of the comparison, each with what a reader must be able to see in a copy of it."""

import base64
import hashlib
from typing import NamedTuple
from urllib.parse import unquote

from tests.support.loopback import GIF, Served, redirect

PICTURES = "document.images.length > 0 && [...document.images].every((image) => image.naturalWidth > 0)"
GREEN = "getComputedStyle(document.body).color === 'rgb(0, 128, 0)'"
STYLE = "body { color: green }"
OTHER_HOST = "{other}"  # stands for the origin of a second host, which serves /logo.gif


class Visit(NamedTuple):
    """The texts to click from the front page, and a JavaScript expression that must then become true."""

    clicks: tuple[str, ...]
    expected: str


class Case(NamedTuple):
    """A site. If `later` is given, the site turns into it after the first save, and is saved again."""

    name: str
    pages: dict
    visits: list[Visit]
    later: dict | None = None


def page(body: str, head: str = "") -> str:
    return f"<!doctype html><html><head><meta charset=utf-8><title>A page</title>{head}</head><body>{body}"


def link(href: str, text: str) -> str:
    return f'<p><a href="{href}">{text}</a></p>'


def sheet(href: str, more: str = "") -> str:
    return f'<link rel="stylesheet" href="{href}" {more}>'


def says(text: str, *clicks: str) -> Visit:
    return Visit(clicks, f"document.body.innerText.includes({text!r})")


def front(name: str, body: str, files: dict, expected: str, head: str = "") -> Case:
    """Return a site that is judged by its front page alone."""
    return Case(name, {"/": page(body, head), **files}, [Visit((), expected)])


def named(name: str, *paths: str) -> Case:
    """Return a site whose front page links to each path, and where each must show its own text."""
    pages = {unquote(path): page(f"This is leaf {n}.") for n, path in enumerate(paths)}
    pages["/"] = page("".join(link(path, f"link {n}") for n, path in enumerate(paths)))
    return Case(name, pages, [says(f"This is leaf {n}.", f"link {n}") for n in range(len(paths))])


def plain() -> Case:
    pages = {
        "/": page(link("/old.html", "About") + '<img src="/a.gif">', sheet("/s.css")),
        "/old.html": redirect("/about.html"),
        "/about.html": page("We sell tea."),
        "/a.gif": GIF,
        "/s.css": STYLE,
    }
    return Case(
        "Plain pages and a redirect", pages, [Visit((), f"{PICTURES} && {GREEN}"), says("tea", "About")]
    )


def srcset() -> Case:
    files = {"/w_400,h_300/a.gif": GIF, "/w_800,h_600/a.gif": GIF}
    image = '<img srcset="/w_400,h_300/a.gif 1x, /w_800,h_600/a.gif 2x">'
    return front("Commas in `srcset`", image, files, PICTURES)


def nested_css() -> Case:
    files = {
        "/css/a.css": '@import "in/b.css";',
        "/css/in/b.css": "@import url(/c.css?v=2);",
        "/c.css?v=2": STYLE,
    }
    return front("Nested CSS imports", "Text", files, GREEN, sheet("/css/a.css"))


def base() -> Case:
    return front(
        "A relative `<base>`", '<img src="a.gif">', {"/v2/a.gif": GIF}, PICTURES, '<base href="/v2/">'
    )


def integrity() -> Case:
    style = STYLE + " p { background: url(/a.gif) }"
    digest = base64.b64encode(hashlib.sha384(style.encode()).digest()).decode()
    head = sheet("/s.css", f'integrity="sha384-{digest}" crossorigin="anonymous"')
    return front("A style sheet with `integrity`", "<p>Text", {"/s.css": style, "/a.gif": GIF}, GREEN, head)


def lazy_image() -> Case:
    body = '<img data-src="/a.gif"><script>for (const i of document.images) i.src = i.dataset.src</script>'
    return front("A lazy image in `data-src`", body, {"/a.gif": GIF}, PICTURES)


def script_named() -> Case:
    files = {"/app.js": 'document.images[0].src = "pictures/a.gif";', "/pictures/a.gif": GIF}
    return front("A file that a script names", '<img><script src="/app.js"></script>', files, PICTURES)


def script_computed() -> Case:
    body = "<img><script>document.images[0].src = ['tile', 6 * 7].join('-') + '.' + 'gif'</script>"
    return front("An address that a script computes", body, {"/tile-42.gif": GIF}, PICTURES)


def other_host() -> Case:
    return front("A picture on another host", f'<img src="{OTHER_HOST}/logo.gif">', {}, PICTURES)


def wiki() -> Case:
    topics = [
        f"{kind}_{drink}" for kind in ("Green", "Black", "White", "Iced") for drink in ("tea", "coffee")
    ]
    pages: dict = {"/": page("".join(link(f"/wiki/{topic}", topic) for topic in topics))}
    for topic in topics:
        text = f"{topic} is an article about a drink, and about how people like to make it."
        tools = [f"/index.php?title={topic}&action=edit&section={n}" for n in range(6)]
        tools += [f"/index.php?title={topic}&oldid={n}" for n in range(6)]
        tools += [f"/index.php?title=Special:UserLogin&returnto={topic}"]
        pages[f"/wiki/{topic}"] = page(f"<p>{text}</p>" + "".join(link(tool, "tool") for tool in tools))
        pages |= {tool: page(f"<p>{text}</p>" if "oldid" in tool else "Please log in.") for tool in tools}
    return Case("A wiki with junk", pages, [says(f"{topic} is an article", topic) for topic in topics])


def rare_content() -> Case:
    rooms = {f"/room?name=r{n * 37 % 101}x": "Nothing is booked." for n in range(100)}
    booked = {n: f"The {club} club meets in this room." for n, club in ((41, "chess"), (83, "choir"))}
    pages = {path: page(booked.get(n, text)) for n, (path, text) in enumerate(rooms.items())}
    pages["/"] = page("".join(link(path, f"room {n}") for n, path in enumerate(rooms)))
    return Case(
        "Content on 2 of 100 like addresses", pages, [says(text, f"room {n}") for n, text in booked.items()]
    )


def search_form() -> Case:
    form = '<form action="/search"><input name="q" value="tea"><button>Search</button></form>'
    pages = {"/": page(form), "/search?q=tea": page("One result.")}
    return Case("A search that the server answers", pages, [says("One result.", "Search")])


def _recipes(state: str) -> dict:
    pages = {f"/r{n}.html": page(f"Recipe {n} is {state}, and needs {n + 2} eggs.") for n in range(12)}
    return pages | {"/": page("".join(link(path, f"recipe {n}") for n, path in enumerate(pages)))}


def edited() -> Case:
    later = _recipes("new") | {"/r3.html": _recipes("revised")["/r3.html"]}
    return Case(
        "A refresh after one page is edited", _recipes("new"), [says("3 is revised", "recipe 3")], later
    )


def all_edited() -> Case:
    visits = [says("3 is revised", "recipe 3")]
    return Case("A refresh after 12 like pages all change", _recipes("new"), visits, _recipes("revised"))


def parked() -> Case:
    later = {...: Served(page("This domain is for sale."))}
    return Case("A refresh after the site is parked", _recipes("new"), [says("3 is new", "recipe 3")], later)


CASES = [
    plain(),
    wiki(),
    rare_content(),
    srcset(),
    nested_css(),
    base(),
    integrity(),
    lazy_image(),
    named("A page and a folder of one name", "/docs", "/docs/intro", "/docs/intro/more"),
    named("Queries and non-ASCII names", "/p?id=1", "/p?id=2", "/caf%C3%A9", "/a%20b"),
    named("Long names that differ at the end", *(f"/{'long-' * 60}{end}" for end in "ab")),
    edited(),
    parked(),
    script_named(),
    script_computed(),
    other_host(),
    all_edited(),
    search_form(),
]
