"""Sites that mix the traits which have cost crawlers pages. Each is made from a seed."""

import random
import time
import uuid
from urllib.parse import parse_qsl, urlsplit

from tests.support import sprawl
from tests.support.loopback import Served
from tests.support.sprawl import links, prose

SESSIONS = ("none", "new in every answer", "passed on", "in a cookie")
SOFTWARE = {
    "": ("", ""),
    "WordPress": ('<meta name=generator content="WordPress 6.5">', "replytocom=7"),
    "MediaWiki": ('<link rel=stylesheet href="/load.php?modules=site">', "uselang=de"),
}
ADDRESSES = {
    "a name": lambda chance, section, n: f"/{section}/{chance.choice(['tea', 'login', 'edit'])}-{n}",
    "a number": lambda chance, section, n: f"/{section}.php?id={n}",
    "an id that is named like a session": lambda chance, section, n: f"/{section}?sid={token(chance)}",
    "a recent time": lambda chance, section, n: f"/{section}?t={int(time.time()) - 60 * n}",
    "a mix of parameters": lambda chance, section, n: f"/{section}?kind=k{n % 3}&name=n{n}",
}


def token(chance):
    return f"a1{chance.getrandbits(120):030x}"


class MixedSite:
    """`content` has the text of each page by its address, and `barred` those that robots.txt forbids."""

    def __init__(self, site, seed):
        self.chance = chance = random.Random(seed)
        self.session = SESSIONS[seed % len(SESSIONS)]
        self.head, self.repeat = SOFTWARE[chance.choice(sorted(SOFTWARE))]
        self.has_stamps, self.has_soft_404s, self.has_filters = (chance.random() < 0.5 for _ in range(3))
        self.noise = sprawl.NOISE[chance.choice(sorted(sprawl.NOISE))]
        self.cookie = token(chance)
        self.content = {"/": prose("front"), "/private/diary": prose("diary")}
        self.barred = {"/private/diary"}
        self.links = {"/": ["/private/diary", "/lost/page", *["/filters"] * self.has_filters]}
        for section in ("alpha", "beta", "gamma"):
            self._add_section(section)
        self.remembered = chance.choice([one for one in self.content if "=" in one] or ["="]).partition("=")[
            2
        ]

        site["/robots.txt"] = "User-agent: *\nDisallow: /private/"
        site[...] = self.answer

    def _add_section(self, section):
        chance = self.chance
        make = ADDRESSES[chance.choice(sorted(ADDRESSES))]
        addresses = [make(chance, section, n) for n in range(chance.randint(6, 14))]
        is_chained = chance.random() < 0.5
        for before, address in zip(["/", *addresses], addresses, strict=False):
            self.content[address] = prose((section, address))
            only_a_repeat = self.repeat and chance.random() < 0.3
            link = with_parameter(address, self.repeat) if only_a_repeat else address
            self.links.setdefault(before if is_chained else "/", []).append(link)

    def answer(self, seen):
        path, query = urlsplit(seen.target)[2:4]
        pairs = parse_qsl(query)
        session = dict(pairs).get("PHPSESSID")
        own = "&".join(
            f"{name}={value}" for name, value in pairs if name not in ("PHPSESSID", "replytocom", "uselang")
        )
        address = f"{path}?{own}" if own else path

        if path.endswith((".css", "load.php")):
            return Served("p{}", type="text/css")
        if address in self.content:
            body = self.content[address] + links(
                *(self._marked(link, seen, session) for link in self._onward(address))
            )
        elif path == "/filters":
            body = sprawl.filters(address)
        elif self.has_soft_404s:
            body = "<h1>Page not found</h1>"
        else:
            return None

        stamp = f"<link rel=stylesheet href=/s.css?v={int(time.time())}>" * self.has_stamps
        cookie = f"PHPSESSID={self.cookie}" if self.session == "in a cookie" else f"seen={self.remembered}"
        return Served(self.head + stamp + body + self.noise(), headers={"Set-Cookie": f"{cookie}; Path=/"})

    def _onward(self, address):
        return [*self.links.get(address, ()), "/"]

    def _marked(self, link, seen, session):
        if self.session == "none" or (self.session == "in a cookie" and "Cookie" in seen.headers):
            return link
        if self.session == "in a cookie":
            session = self.cookie
        elif self.session == "new in every answer" or not session:
            session = "a1" + uuid.uuid5(uuid.NAMESPACE_URL, str(seen.when)).hex
        return with_parameter(link, f"PHPSESSID={session}")


def with_parameter(address, pair):
    return f"{address}{'&' if '?' in address else '?'}{pair}"
