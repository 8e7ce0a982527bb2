"""A site in four states. tests/data/format-N-runs.zip has a save of each, made through a proxy on loopback.

The second save had `prune=1`. The fourth was killed while it waited for /slow.
"""

from tests.support.loopback import GIF, Served, a, redirect

START = "http://example.test/"
DATE = {"Last-Modified": "Sun, 09 Sep 2001 01:46:40 GMT"}
_LINKS = a("index.html", "news?utm_source=x", "terms.pdf", "film.bin", "old", "gone", "lost", "chart", "club")


def _pdf(words):
    return Served(f"%PDF-1.4 {words}", type="application/pdf", headers=DATE)


def _front(picture):
    return dict.fromkeys(["", "index.html"], f"<title>Front</title>{_LINKS}{a('slow')}<img src={picture}>")


FIRST = _front("one.gif") | {
    "news": "<title>News</title>Monday" + a("/"),
    "terms.pdf": _pdf("first terms"),
    "film.bin": b"1" * 1_100_000,
    "one.gif": GIF,
    "old": "<title>Old</title>About to move",
    "gone": "<title>Gone</title>About to go",
    "lost": "<title>Lost</title>About to be lost",
    "chart": "<title>Chart</title>About to be a picture",
    "club": "<title>Club</title>About to need a login",
    "slow": "<title>Slow</title>The same",
}
SECOND = FIRST | _front("two.gif") | {
    "news": "<title>News</title>Tuesday" + a("/"),
    "terms.pdf": _pdf("second terms"),
    "film.bin": b"2" * 1_100_000,
    "two.gif": GIF + b"2",
    "old": redirect("/news#top"),
    "gone": None,
}  # fmt: skip
THIRD = SECOND | {
    "lost": None,
    "chart": Served(GIF + b"chart", type="image/gif"),
    "club": redirect("/login", 302),
    "login": "<title>Log in</title>",
}
FOURTH = THIRD | {"news": "<title>News</title>Thursday" + a("/")}
STATES = [FIRST, SECOND, THIRD, FOURTH]


def publish(site, state):
    site.clear()
    site.update({START + path: answer for path, answer in state.items()})


def body_at(state, path):
    """What a visitor gets in the end, or None."""
    answer = state.get(path)
    if isinstance(answer, Served) and "Location" in answer.headers:
        return body_at(state, answer.headers["Location"][1:].partition("#")[0])
    body = answer.body if isinstance(answer, Served) else answer
    return body.encode() if isinstance(body, str) else body
