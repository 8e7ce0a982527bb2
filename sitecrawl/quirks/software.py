"""What is known of common server software: which of its addresses are tools, and where it lists its pages.

Learning cannot tell an old revision from content, since its text is new, nor find a page that nothing
links to.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.model import urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import Hint, Outlink


class Software(NamedTuple):
    """One product. Its patterns are searched in a URL's path and query, with escapes decoded."""

    name: str
    sign: str  # a text in its pages
    root: str  # what follows the folder that it is installed in, in an address in its pages
    tools: dict[str, str]  # a pattern for each sort of tool, by what the summary calls it
    repeats: str = "(?!)"  # parameters that only show the same page again
    noise: str = ""  # a part of a URL that does not change what it is for
    indexes: tuple[str, ...] = ()  # below its root; one that ends in .xml is a sitemap
    more_index: str = "(?!)"  # links from an index to its further pages
    namespace: str = ""  # finds what stands for {namespace} in `tools`, where that depends on the language
    content_id: str = ""  # of the element that holds a page's own content
    trail: str = ""  # a pattern for the markup that lists the pages which this visitor saw last


SOFTWARE = (
    Software(
        "DokuWiki",
        "lib/exe/css.php",
        "lib/exe/",
        {
            "edit forms, histories and other tools": (
                r"[?&]do=(?!export_code|show\b)|/_export/(?!code)|/lib/exe/mediamanager"
            ),
            "old revisions": r"[?&](?:rev|at)=\d",
            "further views of its index": r"[?&]idx=",
        },
        noise=r"(?<=taskrunner\.php)\?.*|(?<=detail\.php\?)id=[^&]*&",
        indexes=("doku.php?do=index",),
        more_index=r"[?&]idx=",
        content_id="dokuwiki__content",
        trail=r'<div class="trace">\s*+<span class="bchead">(?>[^<]++|</?(?:span|bdi|a)\b)*+</div>',
    ),
    Software(
        "MediaWiki",
        "load.php?lang=",
        "load.php?",
        {
            "special pages": r"(?:/|title=)(?:Special|{namespace}):(?!Redirect|FilePath)|/api\.php",
            "edit forms, histories and other tools": r"[?&](?:ve)?action=(?!view\b)|[?&]redirect=no",
            "old revisions": r"[?&](?:oldid|diff)=",
        },
        repeats=r"printable|useskin|uselang|useformat|mobileaction",
        indexes=tuple(
            f"index.php?title=Special:AllPages&hideredirects=1&namespace={n}" for n in (0, 2, 4, 6, 12, 14)
        ),
        more_index=r"[?&]from=",
        namespace=r'name="title"[^<>]*value="([^":]+):|value="([^":]+):[^"]*"[^<>]*name="title"',
    ),
    Software(
        "WordPress",
        "/wp-includes/",
        "wp-includes/",
        {
            "log-in and admin pages": r"/wp-(?:login\.php|admin/)|/xmlrpc\.php",
            "API addresses": r"/wp-json/|[?&]rest_route=|/(?:embed|trackback)/$",
        },
        repeats=r"replytocom|share|like_comment|add-to-cart|add_to_wishlist",
        indexes=("wp-sitemap.xml",),
    ),
    Software(
        "phpBB",
        'id="phpbb"',
        "",
        {
            "forms and tools": (
                r"/(?:ucp|mcp|posting|search|report|cron)\.php|mode=(?:email|contact)|view=(?:next|previous)"
            )
        },
        repeats=r"view=(?:print|unread)|hilit",
    ),
    Software(
        "Drupal",
        "data-drupal-",
        "",
        {
            "forms and tools": (
                r"/user/(?:login|register|password)|/comment/reply/|/node/\d+/(?:edit|revisions)"
            )
        },
    ),
)


class Installation:
    """One product, as a site runs it."""

    def __init__(self, software: Software, markup: str, root: str) -> None:
        self._software, self._root, self.noise = software, root, software.noise
        local = re.search(software.namespace or "(?!)", markup)
        namespace = re.escape(local[local.lastindex or 0].replace(" ", "_")) if local else "(?!)"
        self._tools = {
            name: re.compile(p.replace("{namespace}", namespace)) for name, p in software.tools.items()
        }
        self._repeat = re.compile(rf"(?:{software.repeats})(?:=|$)")

    def tool(self, url: str) -> str | None:
        """Return what sort of tool a URL is, if it is one."""
        target = unquote(urls.target(url))
        name = next((name for name, pattern in self._tools.items() if pattern.search(target)), None)
        name = name or ("repeats of a page" if self.repeated_pairs(url) else None)
        return f"{self._software.name}: {name}" if name else None

    def repeated_pairs(self, url: str) -> list[str]:
        return [pair for pair in url.partition("?")[2].split("&") if self._repeat.match(pair)]

    def indexes(self) -> list[Outlink]:
        return [
            Outlink(
                urls.Url(url + "#sitemap" if url.endswith(".xml") else url),
                Kind.SITEMAP if url.endswith(".xml") else Kind.LINK,
                url,
                Hint.INDEX,
            )
            for url in (self._root + index for index in self._software.indexes)
        ]

    def continues_index(self, url: str) -> bool:
        return bool(re.search(self._software.more_index, url)) and not re.search(r"[?&](?:do|returnto)=", url)


def recognise(markup: str, url: str, references: Iterable[str]) -> Installation | None:
    """Return the product that made a page, if it is in the table."""
    for software in SOFTWARE:
        if software.sign in markup:
            own = (one for one in references if urls.host(one) == urls.host(url))
            roots = (one.partition(software.root)[0] for one in own if software.root and software.root in one)
            return Installation(software, markup, next(roots, urls.origin(url) + "/"))
    return None
