"""Between a site's own URLs and the addresses at which a server offers its copy.

The site stands at the top, as it did live. Each other host that has files in the copy is under /_hosts/.
"""

import re
from collections.abc import Callable

from sitecrawl.model import media, urls
from sitecrawl.model.kinds import Kind
from sitecrawl.model.urls import Url
from sitecrawl.parsing.document import Document
from sitecrawl.parsing.references import Reference, Target
from sitecrawl.storage.view import SiteView
from sitecrawl.views import names
from sitecrawl.views.rewrite import Place, Rewriter, fragment_of, live

_NAMES_A_HOST = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]*:|[/\\]{2})")
# Next.js counts the bytes of the strings in its payload, so that stays as it is.
_CODE_IN_A_PAGE = re.compile(
    rb"""<script\b[^>]*>(?!self\.__next_f).*?</script|\sdata-[\w-]+=(?:"[^"]*"|'[^']*')""",
    re.IGNORECASE | re.DOTALL,
)


def _folder_of(origin: str) -> str:
    return f"/_hosts/{names.site_folder(origin)}"


def target_in(site_hosts: set[str], url: str) -> str:
    """Return the path and query at which the copy of a site serves a URL that it has."""
    return urls.target(url) if urls.host(url) in site_hosts else _folder_of(url) + urls.target(url)


class ServedAddresses:
    """Maps the URLs of one view of a site, and rewrites its documents to match."""

    def __init__(self, view: SiteView) -> None:
        self._view = view
        self.front = view.front
        self._hosts = urls.twins(view.start)

        self._own_origins = [urls.origin(self.front)]
        self._other_folders: dict[str, str] = {}  # by origin
        for origin in view.site.manifest.origins():
            if urls.host(origin) in self._hosts:
                self._own_origins.append(origin)
            elif origin not in self._own_origins:
                self._other_folders[origin] = _folder_of(origin)

        # What goes before a path, by its host.
        self._prefixes = {urls.host(origin): "" for origin in self._own_origins}
        self._prefixes |= {urls.host(origin): folder for origin, folder in self._other_folders.items()}

        # One of those origins in a script, where its slashes may be escaped and its scheme left out.
        hosts = "|".join(map(re.escape, self._prefixes))
        pattern = rf"(?:https?:|(?<=[\"'`(]))(?P<slash>\\*/)(?P=slash)(?P<host>{hosts})(?![\w.:@-])"
        self._origin_in_code = re.compile(pattern.encode())

    def urls(self, target: str) -> list[Url]:
        """Return the URLs that a request's path and query may stand for, the likeliest first."""
        places = []
        for origin, folder in self._other_folders.items():
            if target.startswith(folder + "/"):
                places.append((origin, target.removeprefix(folder)))
        if not places:
            places = [(origin, target) for origin in self._own_origins]

        # The "/." keeps a path that begins with two slashes from being read as a host.
        candidates = [urls.Base(origin + "/").url_of("/." + rest) for origin, rest in places]
        return [url for url in dict.fromkeys(candidates) if url]

    def target(self, url: str) -> str | None:
        """Return the path and query at which a URL is served, unless its host has no place here."""
        host = urls.host(url)
        prefix = "" if host in self._hosts else self._prefixes.get(host)
        if prefix is None or not urls.is_web(url):
            return None

        target = prefix + urls.target(url)
        return "/." + target if target.startswith("//") else target

    def rewrite(self, document: Document, elsewhere: Callable[[Url], str | None], end: str = "") -> bytes:
        """Make a document's references to the site lead to the copy, whether or not that has the file.

        `elsewhere` gives the address of a URL in another copy. The markup `end` is added to a page.
        """
        at_top = urls.host(document.base.url) in self._hosts

        def as_written(_: str, written: str) -> str | None:
            if not at_top or _NAMES_A_HOST.match(written):
                return None
            url = document.base.url_of(written)
            return self.target(url) if url else None

        def on_missing(reference: Reference) -> Target:
            address = reference.url and elsewhere(reference.url)
            return Target(address + fragment_of(reference)) if address else live(reference)

        rewriter = Rewriter(self._path_of, on_missing, link=lambda folder, path: path, as_written=as_written)
        served_base = self.target(document.base.url)
        targets = rewriter.targets(served_base or "")
        base = served_base if at_top else None

        if document.media_type == media.XHTML:
            return document.rewrite(targets, base=base).replace(b"</body>", f"{end}</body>".encode(), 1)
        return document.rewrite(targets, base=base, end=lambda: end)

    def _path_of(self, url: Url, kind: Kind) -> Place | None:
        target = self.target(url)
        is_served = urls.host(url) in self._hosts or kind is Kind.FOLDER or self._view.find(url)
        return Place(target) if target and is_served else None

    def rewrite_code(self, body: bytes, media_type: str, origin: str) -> bytes:
        """Put the server's origin in place of the site's wherever a script could read it."""

        def swap(named: re.Match[bytes]) -> bytes:
            served = origin + self._prefixes[named["host"].decode()]
            return served.encode().replace(b"/", named["slash"])

        if not any(host.encode() in body for host in self._prefixes):
            return body
        if media_type in media.PAGES:
            return _CODE_IN_A_PAGE.sub(lambda code: self._origin_in_code.sub(swap, code[0]), body)
        return self._origin_in_code.sub(swap, body)
