"""What is known of common server software: which of its addresses are tools, and where it lists its pages.

Samples cannot tell an old revision from content, since its text is new, nor find a page that nothing links
to. A product is known by the files that a page loads and by its <meta> elements, never by its text. Its rules
apply only to the links on its own pages, to its own addresses where it is installed, and never to a download.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple
from urllib.parse import unquote

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import Hint, Outlink

_NEVER = "(?!)"


class Software(NamedTuple):
    """One product.

    `indexes`, `sitemaps`, `front` and the address in `index_menu` are appended to the product's folder, so
    they have no leading slash. Apart from names, templates and `content_id`, the rest are patterns.
    """

    name: str
    # A pattern for each sort of tool, under the summary's name for that sort. It is searched in an address
    # less the product's folder, with its escapes decoded. ~ stands for the name of the linking page.
    tools: dict[str, str]
    asset: str = _NEVER  # a stylesheet or script of its own, from where that stands in its folder
    # The start of a line "title: …", "generator: …" or "keywords: …". A product that is known only by this
    # is taken to be installed at the top of its host.
    head: str = _NEVER
    repeats: str = _NEVER  # a parameter that only shows the same page again
    repeats_at: str = ""  # the paths where it does, if not all of its own
    ignored: str = ""  # a part of an address that does not change what it is for
    shuffled: str = ""  # the addresses whose parameters it writes in a random order
    indexes: tuple[str, ...] = ()  # lists of all its pages
    sitemaps: tuple[str, ...] = ()
    more_index: str = _NEVER  # the query of a link from an index to one of its further pages
    index_menu: tuple[str, str] = (_NEVER, "")  # a menu in an index, and the address of each of its options
    namespace: str = _NEVER  # finds what stands for {namespace} in `tools`, which depends on the language
    content_id: str = ""  # of the element that holds a page's own content
    # Other addresses of a page: a pattern for its own address or one that its head names, and templates.
    # Spaces separate the templates, and \1 in them is the pattern's first group.
    spellings: tuple[tuple[str, str], ...] = ()
    front: str = ""  # another address of its front page
    trail: str = ""  # the markup that lists the pages which this visitor saw last
    # A file of its own, and the stamps in it that change as its caches fill.
    stamps: tuple[str, str] = (_NEVER, "")


_ALL_PAGES = "index.php?title=Special:AllPages&hideredirects=1&namespace={}"
_REPOSITORY = "^[^/?]+/[^/?]+/"
# The address of a wiki's page, up to any one of its parameters. Other programs use the same names.
_DOKUWIKI_PAGE = r"(?:^(?:doku\.php[^?]*)?|~)\?(?:.*&)?"
_MEDIAWIKI_PAGE = r"(?:^(?:index\.php[^?]*)?|~)\?(?:.*&)?"
# A program hands out a file at such an address.
_DOWNLOAD = re.compile(
    r"[?&][^=&]*=[^&]*?(?<![a-z])download(?![a-z])"  # the word in a value
    r"|[?&]download\w*(?:=|&|$)"  # as the name of a parameter
    r"|/download/",
    re.IGNORECASE,
)

# A page's address up to the end of its first folder.
_TOP_FOLDER = re.compile(r"[^/]*//[^/]*/[^/?]*/")
_NUMBERED_OPTION = re.compile(r"""<option\s[^<>]*value=["']?(\d+)""")

SOFTWARE = (
    Software(
        "DokuWiki",
        {
            "edit forms, histories and other tools": (
                rf"{_DOKUWIKI_PAGE}do=(?:admin|backlink|check|diff|draft|edit"
                r"|export_(?:raw|xhtml\w*|metadata)|index|log(?:in|out)|media|profile|recent|register"
                r"|resendpwd|revert|revisions|search|source|subscribe)(?:&|$)"
                r"|^_export/(?:raw|xhtml\w*|metadata)/"  # the same exports, with rewritten addresses
                r"|^lib/exe/mediamanager"
            ),
            "old revisions": rf"{_DOKUWIKI_PAGE}(?:rev|at)=\d|[?&]rev=\d{{10}}(?:&|$)",
            "further views of its index": rf"{_DOKUWIKI_PAGE}idx=",
        },
        asset=r"lib/exe/css\.php",
        ignored=r"(?<=lib/exe/taskrunner\.php)\?.*|(?<=lib/exe/detail\.php\?)id=[^&]*&",
        indexes=("doku.php?do=index",),
        more_index=r"(?:id=[^&]*&)?idx=[^&]*",
        repeats=r"s(?:\[\]|%5B%5D)=.*",  # the words to mark
        spellings=(
            (r"/doku\.php(?:\?id=|/)([^?&]+)$", r"doku.php?id=\1 doku.php/\1 ?id=\1"),
            (r"(?:do=export_raw&id=|/_export/raw/)([^?&/]+)$", r"doku.php?id=\1 doku.php/\1"),
        ),
        front="doku.php",
        content_id="dokuwiki__content",
        trail=r'<div class="trace">\s*+<span class="bchead">(?>[^<]++|</?(?:span|bdi|a)\b)*+</div>',
    ),
    Software(
        "MediaWiki",
        {
            # Three special pages lead to content. In another language they are known by naming another page.
            "special pages": (
                r"(?:^(?:[^/?]*/)?|title=)Special:(?!(?i:MyLanguage|Redirect|FilePath)\b)|^api\.php"
                r"|(?:^(?:[^/?]*/)?|title=){namespace}:(?:[^/]*$|.*/~$|.*&)"
            ),
            "edit forms, histories and other tools": (
                rf"{_MEDIAWIKI_PAGE}(?:(?:ve)?action=(?!view\b)|redirect=no)"
            ),
            "old revisions": rf"{_MEDIAWIKI_PAGE}(?:oldid|diff)=",
        },
        asset=r"load\.php\?(?:.*&)?modules=",
        repeats=r"printable=yes|use(?:skin|lang|format)=.*|mobileaction=.*",
        spellings=((r"(?:/index\.php(?:/|\?title=)|^/wiki/)([^?&]+)$", r"index.php?title=\1 index.php/\1"),),
        front="index.php",
        stamps=(r"/load\.php\?(?:.*&)?modules=startup(?:&|$)", r'(?<=",")[0-9a-z]{5}(?="[],])'),
        indexes=tuple(map(_ALL_PAGES.format, range(16))),  # one for each built-in namespace
        more_index=r"(?=.*\bfrom=)(?:(?:title|from|to|namespace|hideredirects)=[^&]*&?)+",
        index_menu=(r"""(?s)<select\s[^<>]*name=["']?namespace.*?</select""", _ALL_PAGES),
        namespace=(
            # The search form has a hidden field whose value is "Special:Search" in the wiki's language.
            r"""(?s)<form\s[^<>]*id=["']?searchform(?:(?!</form).){0,4000}?"""
            r"""<input\s(?=[^<>]*hidden)(?=[^<>]*name=["']?title)[^<>]*value=["']([^"':]+):"""
        ),
    ),
    Software(
        "WordPress",
        {
            # Plugins serve visitors through admin-ajax.php and admin-post.php.
            "log-in and admin pages": r"^wp-(?:login\.php|admin/(?!admin-(?:ajax|post)\.php))|^xmlrpc\.php",
            "API addresses": r"^(?:index\.php/)?wp-json/|[?&]rest_route=|~/(?:embed|trackback)/$",
            "feeds of single pages": r"~/feed/$|[?&]feed=\w+&(?:p|page_id|cat|tag|author)=",
        },
        asset=r"wp-includes/|wp-content/(?:themes|plugins)/",
        head=r"generator: WordPress \d",
        repeats=(
            r"(?:replytocom|like_comment|add-to-cart|add_to_wishlist)=\d+"
            r"|share=(?:email|facebook|linkedin|mastodon|pinterest|pocket|reddit|telegram|tumblr|twitter|x)"
        ),
        spellings=(
            (r"(?:/\?(?:p|page_id)=|/wp/v2/(?:posts|pages)/)(\d+)$", r"?p=\1 ?page_id=\1"),
            (r"/wp/v2/categories/(\d+)$", r"?cat=\1"),
            (r"/wp/v2/users/(\d+)$", r"?author=\1"),
        ),
        front="index.php",
        sitemaps=("wp-sitemap.xml", "?sitemap=index"),  # the second is for plain permalinks
    ),
    Software(
        "phpBB",
        {
            "forms and tools": (
                r"^(?:mcp|posting|search|report|cron)\.php|^memberlist\.php\?mode=(?:email|contact)"
                r"|^ucp\.php(?!\?mode=(?:terms|privacy))"
            )
        },
        asset=r"styles/[^/]+/theme/stylesheet\.css\?assets_version=",
        repeats=r"view=(?:print|unread)|hilit=.*",
        repeats_at=r"/view(?:topic|forum)\.php$",
    ),
    Software(
        "Drupal",
        {
            "forms and tools": (
                r"^(?:index\.php/|(?:index\.php)?\?q=)?"  # without clean addresses
                r"(?:[a-z]{2}(?:-[a-z]+)?/)?"  # a language
                r"(?:user/(?:login|register|password)/?(?:[?&]|$)"
                r"|(?:comment/reply|node/\d+/(?:edit|revisions))(?:[/?&]|$))"
            )
        },
        asset=r"sites/[^/]+/files/(?:css/css|js/js)_|(?:core/)?misc/drupal\.js",
        head=r"generator: Drupal \d",
    ),
    Software(
        "Gitea or Forgejo",
        {
            "forms and tools": (
                rf"{_REPOSITORY}(?:_(?:edit|new|delete|upload|diffpatch|cherrypick)|find|search|compare|graph"
                r"|activity|fork|issues/new|rss/branch|atom/branch)(?:[/?]|$)"
                rf"|{_REPOSITORY}wiki\b.*[?&]action=_(?:edit|new)"
                r"|^user/(?:login|sign_up|forgot_password)|^api/(?:v\d|swagger)"
            ),
            "old revisions": (
                rf"{_REPOSITORY}(?:(?:src|raw|media|commits)/(?:commit|tag)/|blame/"
                r"|commits/branch/[^/]+/.*\.\w+$"  # the history of one file
                r"|wiki/commit/|wiki\b.*[?&]action=_revision)"
            ),
            "filtered and re-sorted lists": (
                # A list of a repository, of the whole site, or of a user.
                r"^(?:[^/?]+/[^/?]+/(?:issues|pulls|milestones?|labels|projects|forks)(?:/\d+)?"
                r"|explore/\w+|[^/?.]+)"
                # Unless it is a further page of that list,
                r"\?(?!(?:.*&)?page=)(?:.*&)?"
                # any filter or order that is not the default.
                r"(?:(?:labels|language|archived|fork|mirror|private|template)=[^&]"
                r"|(?:assignee|poster|project)=(?!0?(?:&|$))|type=(?!all)|sort=(?!latest|relevance|&|$)"
                r"|milestone=(?!0?(?:&|$)))"
            ),
        },
        asset=r"assets/css/theme-(?:gitea|forgejo)[\w.-]*\.css",
        head=r"keywords: (?:go,git,self-hosted,gitea|git,forge,forgejo)$",
        repeats=r"style=(?:split|unified)|whitespace=[\w-]*|show-outdated=\w*",
        repeats_at=r"/(?:commit|compare|pulls)/",
        shuffled=r"/(?:issues|pulls|milestones?(?:/\d+)?|explore/\w+)\?",
    ),
    Software(
        "File listing",  # Apache's mod_autoindex, and the servers that copy it
        {},
        head=r"title: Index of /",
        repeats=r"C=[NMSD]|O=[AD]|[FV]=[012]|[NMSD]=[AD]",
        repeats_at=r"/$",
    ),
)
NAMES = frozenset(known.name for known in SOFTWARE)
_ASSETS = [(software, re.compile(f"(?<=/)(?:{software.asset})")) for software in SOFTWARE]
_HEADS = [(software, re.compile(software.head)) for software in SOFTWARE]


def recognise(
    url: str, assets: Iterable[str], title: str | None, meta: Mapping[str, str]
) -> tuple[Software, str] | None:
    """Return the product that made a page, if it is in the table, and the folder that it is installed in."""
    home = urls.origin(url) + "/"
    own_assets = tuple(asset for asset in assets if asset.startswith(home))
    if found := _by_assets(own_assets):
        return found

    head = [f"title: {title}"]
    head += [f"{name}: {meta[name]}" for name in ("generator", "keywords") if name in meta]
    for software, pattern in _HEADS:
        if any(map(pattern.match, head)):
            return software, home
    return None


@lru_cache(maxsize=64)  # a site's pages share their scripts and styles
def _by_assets(assets: tuple[str, ...]) -> tuple[Software, str] | None:
    for software, pattern in _ASSETS:
        for asset in assets:
            if found := pattern.search(asset):
                return software, asset[: found.start()]
    return None


def stamps_in(url: str) -> re.Pattern[bytes] | None:
    """Return what may differ in the file at an address while the site stays the same."""
    for software in SOFTWARE:
        address, stamps = software.stamps
        if re.search(address, url):
            return re.compile(stamps.encode())
    return None


class Installation:
    """One product, as a site runs it."""

    def __init__(self, software: Software, root: str, markup: str) -> None:
        self.software = software
        self.root = root

        # The patterns spell out the English "Special", so only a translation needs filling in.
        namespace = _NEVER
        translated = re.search(software.namespace, markup)
        if translated and translated[1] != "Special":
            namespace = re.escape(translated[1].replace(" ", "_"))
        self._tools = {
            name: re.compile(pattern.replace("{namespace}", namespace))
            for name, pattern in software.tools.items()
        }
        self._repeats = re.compile(software.repeats)

    @property
    def name(self) -> str:
        return self.software.name

    def _speaks_for(self, url: str, page: str) -> bool:
        """Return whether the product's rules apply to a link on one of its pages.

        They apply in its own folder and in the page's top folder, since a wiki in /w/ may have its articles
        in /wiki/. They never apply to a download.
        """
        is_about_a_file = ":" in unquote(urls.target(url).partition("?")[0])  # as a wiki's File:Tea.png is
        if (media.is_download(url) and not is_about_a_file) or _DOWNLOAD.search(url):
            return False

        folder = _TOP_FOLDER.match(page)
        return url.startswith(self.root) or bool(folder and url.startswith(folder[0]))

    def tool(self, url: str, page: str) -> str | None:
        """Return what sort of tool a link on one of its pages leads to, if any."""
        if not self._speaks_for(url, page):
            return None

        below = unquote(url.removeprefix(self.root) if url.startswith(self.root) else urls.target(url)[1:])
        candidates = [below]
        page_path = page.removeprefix(self.root).partition("?")[0]
        page_name = unquote(page_path.rstrip("/").rpartition("/")[2])
        if page_name:
            # The name counts only as a whole segment, or as a whole value.
            candidates.append(re.sub(rf"(?<![^/=]){re.escape(page_name)}(?![^/?&])", "~", below))

        for sort, pattern in self._tools.items():
            if any(map(pattern.search, candidates)):
                return sort
        return None

    def original(self, url: urls.Url, page: str) -> urls.Url | None:
        """Return the page that a link on one of its pages only shows again, if it does."""
        path, _, query = url.partition("?")
        if not query or not self._speaks_for(url, page) or not re.search(self.software.repeats_at, path):
            return None
        original = urls.without_parameters(url, self._repeats.fullmatch)
        return original if original != url else None

    def other_addresses(self, own: Iterable[str]) -> Iterator[urls.Url]:
        """Yield the addresses at which it shows a page too, from those that the page gives as its own."""
        for address, (pattern, templates) in product(own, self.software.spellings):
            found = re.search(pattern, urls.target(address).replace("%2F", "/"))
            if not found:
                continue
            names = dict.fromkeys([found[1], found[1].replace("_", "%20")])
            for name, template in product(names, templates.split()):
                yield urls.Url(self.root + template.replace(r"\1", name))

    def indexes(self) -> Iterator[Outlink]:
        """Yield its lists of pages. "#sitemap" tells a sitemap's record from that of a link to it."""
        for path in self.software.indexes:
            yield Outlink(urls.Url(self.root + path), Kind.LINK, self.root + path, Hint.INDEX)
        for path in self.software.sitemaps:
            yield Outlink(urls.Url(f"{self.root}{path}#sitemap"), Kind.SITEMAP, self.root + path, Hint.INDEX)

    def continues_index(self, url: str) -> bool:
        return bool(re.fullmatch(self.software.more_index, url.partition("?")[2]))

    def further_indexes(self, markup: str) -> Iterator[Outlink]:
        """Yield the indexes that the menu in one of them offers."""
        pattern, address = self.software.index_menu
        menu = re.search(pattern, markup)
        if not menu:
            return
        for option in _NUMBERED_OPTION.findall(menu[0]):
            url = urls.Url(self.root + address.format(option))
            yield Outlink(url, Kind.LINK, url, Hint.INDEX)
