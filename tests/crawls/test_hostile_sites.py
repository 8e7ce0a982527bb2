"""Seeded sites made of awkward pieces. Whatever they send costs one URL at most, and the copy is whole."""

import random
import re

import pytest

import sitecrawl
from sitecrawl.storage.layout import sites
from sitecrawl.views.folder.verify import verify
from tests.support.loopback import GIF, Served, a
from tests.support.running import NO_RETRIES, contents

WORDS = r"""a A b/ / ../ ./ . .html .css .js .svg .gz ? ?q= & &amp; # ; : @ = , ( ) [ ] | ^ ` ~ $ { } \ ' " <
    > * % %25 %2F %2e%2e/ %00 %0A %FF %C3%A9 é 日 😀 &#xD800; &#0; \ud800 con index _hosts/ // http://
    ftp://h/ //u:p@h.test //h :99999 xn--"""
URL_PIECES = [*WORDS.split(), " ", "\t", "\x01", "\x7f", "\u202e", "e\u0301", "n" * 130]
FORMS = [
    *('<a href="U">x</a>', "<a href=U>", "<img src='U' srcset='U 1x,U'>", "<link rel=stylesheet href='U'>"),
    *('<script src="U"></script>', '<iframe src="U"></iframe>', '<base href="U">', "<title>U</title>"),
    *('<meta http-equiv=refresh content="0;url=U">', '<p style="background:url(U)">', "<meta charset='U'>"),
    *('<style>@import "U";</style>', 'a{b:url("U")}', '<script type=module>import "./U"</script>'),
    *('import "/U";', '<link rel=manifest href="U">', '<use href="U"/>'),
    *('<script type=importmap>{"imports":{"U":"./U"}}</script>', '<iframe srcdoc="<img src=U>"></iframe>'),
]
TYPES = ["text/html"] * 6 + ["text/css", "text/javascript", "image/svg+xml", "application/xhtml+xml", "", "x"]
CHARSETS = ["utf-8"] * 4 + [
    "gbk",
    "shift_jis",
    "utf-16",
    "latin1",
    "iso-2022-jp",
    "x-user-defined",
]
HEADERS = ["Refresh", "ETag", "Set-Cookie", "Content-Encoding", "Retry-After", "Last-Modified"]


def hostile(seed):
    def answer(seen):
        chance = random.Random(f"{seed} {seen.target}")

        def url():
            return "".join(chance.choices(URL_PIECES, k=chance.randrange(5)))

        def header():
            return url().encode().decode("latin-1")

        if seen.target != "/" and chance.random() < 0.25:
            status = chance.choice([200, 204, 206, 301, 302, 304, 308, 404, 999])
            return Served(GIF, status, {"Location": header()}, chance.choice(TYPES))
        forms = chance.choices(FORMS, k=40 if seen.target == "/" else 1)
        text, charset = "".join(form.replace("U", url()) for form in forms), chance.choice(CHARSETS)
        if seen.target == "/":
            return a(f"//{seen.headers['Host'].replace('127.0.0.1', 'alive.test')}/") + text.replace(
                "<base", "<b"
            )
        body = text.encode("utf-8" if charset[0] == "x" else charset, "xmlcharrefreplace")
        headers = {chance.choice(HEADERS): chance.choice(["", "0;"]) + header()}
        return Served(body, headers=headers, type=f"{chance.choice(TYPES)};charset={charset}")

    return answer


@pytest.mark.parametrize("seed", range(12))
def test_it_is_saved_refreshed_and_checked(site, save, out, names, seed):
    site[...], names["alive.test"] = hostile(seed), "127.0.0.1"
    options = {"settings": NO_RETRIES, "max_depth": 3, "report": out / "report.html"}
    # No name resolves, and no address is let through but the site's.
    options["url_filter"] = lambda url: url.startswith(site.url) or not re.match(r"\w+://[\d[]", url)
    save(text=True, assets="all", warc=out / "site.warc", **options)
    first = contents(out)
    assert verify(sites(out)[0]).damage == []
    save(assets="all", **options)
    assert contents(out) == first
    assert sitecrawl.links(site.url, check=True, internal=True, assets="all", **options).items
