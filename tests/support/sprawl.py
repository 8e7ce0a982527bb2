"""Parts of sites that a server program makes: content of every sort, and endless junk around it."""

import random
import re
import time
import uuid
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.loopback import GIF, Served

NOINDEX = "<meta name=robots content=noindex>"


def prose(seed, words=30):
    chance = random.Random(str(seed))
    return "<p>" + " ".join("".join(chance.choices("abcdefgh", k=6)) for _ in range(words)) + "</p>"


def links(*hrefs, rel=""):
    """Links whose words say nothing."""
    return "".join(f'<a rel="{rel}" href="{href}">more</a> ' for href in hrefs)


def nofollow(*hrefs):
    return links(*hrefs, rel="nofollow")


def query(seen):
    return dict(parse_qsl(urlsplit(seen.target).query))


def numbers(seed):
    chance = random.Random(str(seed))
    return (
        "<table>"
        + "".join(f"<tr><td>{hour}<td>{chance.uniform(0, 99):.2f}" for hour in range(6))
        + "</table>"
    )


# What one page has of its own.
CONTENT = {
    "words": prose,
    "table": numbers,
    "one number": lambda seed: f"<p>Rainfall {random.Random(seed).uniform(0, 99):.3f} mm",
    "picture": lambda seed: f"<img src=/pictures/{seed}.gif>",
    "frame": lambda seed: f"<iframe src=//video.test/{seed}></iframe>",
    "file": lambda seed: links(f"/files/{seed}.pdf"),
    "script's data": lambda seed: f"<script>draw({random.Random(seed).sample(range(999), 5)})</script>",
    "mail address": lambda seed: links(f"mailto:{seed}@o.test"),
    "outside link": lambda seed: links(f"//o.test/{seed}"),
}
# What differs on every page, and on every visit.
NOISE = {
    "none": lambda: "",
    "timing": lambda: f"<footer>Made in {time.perf_counter_ns() % 10**7} ns</footer>",
    "token": lambda: f"<script>csrf = '{uuid.uuid4().hex}'</script>",
}
ADDRESSES = {
    "number": lambda name, n: f"/{name}/{n}",
    "query": lambda name, n: f"/{name}.php?id={n}",
    "date": lambda name, n: f"/{name}/{date(1916, 1, 1) + timedelta(n)}",
    "token": lambda name, n: f"/{name}?cb={uuid.UUID(int=n * 7919 + 2**126 + 10)}",
    "recent time": lambda name, n: f"/{name}?t={_BEGAN - n}",
}
_BEGAN = int(time.time())


def calendar(target):
    day = date.fromisoformat(target[-10:])
    around = (f"/calendar/{day + timedelta(n)}" for n in (-1, 1))
    return f"<h1>{day:%A, %d %B %Y}</h1>No events." + links(*around)


def filters(target):
    chosen = dict(parse_qsl(urlsplit(target).query))
    free = [name for name in ("colour", "size", "brand", "fit", "cut", "age") if name not in chosen]
    onward = (
        "/filters?" + urlencode(chosen | {name: value}) for name in free for value in ("ab", "cd", "ef")
    )
    return f"<p>Showing {' '.join(chosen.values())}" + links(*onward)


def pairs_of_revisions(target):
    one, other = map(int, re.findall(r"\d+", target))
    onward = (f"/compare/{x}..{y}" for x, y in ((one + 1, other), (one, other + 1)))
    return f"<h1>From {one} to {other}</h1>{prose(one % 5)}{prose(other % 5)}" + links(*onward)


def logins(target):
    return "<form>Name <input></form>" + nofollow("/login?" + urlencode({"next": target}))


# The entrance of each endless space, and its pages.
JUNK = {
    "/calendar/2024-05-01": calendar,
    "/filters": filters,
    "/compare/0..1": pairs_of_revisions,
    "/folders/": lambda target: "Nothing here." + links("up/", "down/", "across/"),
    "/login": logins,
    "/search?q=a": lambda target: f"No match for {target[10:]}" + links(*(target + end for end in "abc")),
}


def random_site(site, seed, noise="none"):
    """Fill a site, and return the paths of its content."""
    chance, pages, entrances = random.Random(seed), {}, []
    endless = chance.sample(sorted(JUNK), 2)
    for name, sort in zip(("alpha", "beta", "gamma"), chance.sample(sorted(CONTENT), 3), strict=True):
        address = ADDRESSES[chance.choice(sorted(ADDRESSES))]
        paths = [address(name, n) for n in range(chance.randint(20, 50))]
        head, rel = chance.choice(["", NOINDEX]), chance.choice(["", "nofollow"])
        is_chained = chance.random() < 0.5
        for n, path in enumerate(paths):
            onward = paths[n + 1 : n + 2] if is_chained else []
            pages[path] = head + CONTENT[sort](f"{name}{seed}x{n * 31}") + links(*onward, *endless, rel=rel)
        pages[f"/{name}-list"] = links(*(paths[:1] if is_chained else paths), rel=rel)
        entrances.append(f"/{name}-list")
    pages["/"] = links(*endless, *entrances)

    def answer(seen):
        if seen.target.startswith(("/pictures/", "/files/")):
            return Served(GIF + seen.target.encode(), type="image/gif")
        junk = (make for entrance, make in JUNK.items() if seen.target.startswith(entrance[:6]))
        body = pages.get(seen.target) or next(junk)(seen.target)
        return f"<title>The Gazette</title><nav>{links('/')}</nav>{body}{NOISE[noise]()}"

    site[...] = answer
    return set(pages)
