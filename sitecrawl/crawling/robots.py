"""What an answer to /robots.txt means, by RFC 9309. Protego matches the rules."""

import re
from dataclasses import dataclass

from sitecrawl.download.failures import NotConnected
from sitecrawl.model import limits
from sitecrawl.model.reasons import SkipReason, UrlSkipped, reason_for_status
from sitecrawl.parsing import charsets

REDIRECTS = 10  # 2.3.1.2: at least five, to any host; past the limit it counts as absent
LIFETIME = 24 * 3600  # 2.4
_AGENT_LINE = re.compile(r"^[ \t]*user[- ]?agent[ \t]*:[ \t]*(\*(?!\S)|[A-Za-z_-]+)(.*)$", re.I | re.M)
# These say that the host cannot be reached at all, which is a better reason to give than its robots.txt.
_OF_THE_HOST = {
    SkipReason.NO_HOST,
    SkipReason.NO_CONNECTION,
    SkipReason.CERTIFICATE,
    SkipReason.OFFLINE,
    SkipReason.PRIVATE,
    SkipReason.NOT_YET,
}


@dataclass(frozen=True)
class Unreachable:
    """2.3.1.4: if the rules cannot be had, everything is forbidden."""

    reason: SkipReason
    detail: str

    def skipped(self) -> UrlSkipped:
        return UrlSkipped(self.reason, self.detail, whole_host=True)


def is_absent(status: int) -> bool:
    """Return whether a status means that there are no rules (2.3.1.3). A 429 only means "not now"."""
    return reason_for_status(status) in (SkipReason.NOT_FOUND, SkipReason.DENIED)


def unreachable(cause: UrlSkipped, redirected: bool) -> Unreachable:
    of_the_host = cause.reason in _OF_THE_HOST or isinstance(cause, NotConnected)
    if cause.reason is SkipReason.NOT_YET or (of_the_host and not redirected):
        return Unreachable(cause.reason, cause.detail)
    return Unreachable(SkipReason.ROBOTS_DOWN, f"robots.txt cannot be read ({cause}), which forbids crawling")


def token(user_agent: str) -> str:
    return re.split(r"[/\s]", user_agent.strip())[0].lower()


def for_protego(body: bytes, agent: str) -> bytes:
    """Return the rules, with their groups named so that Protego picks ours as 2.2.1 does.

    Left alone, it would take a group for "site" as ours, and miss one for "sitecrawl/1.0".
    """
    if len(body) > limits.ROBOTS_SIZE:
        body = body[: limits.ROBOTS_SIZE].rpartition(b"\n")[0]
    text = charsets.to_text(body, "charset=utf-8").replace("\r", "\n")

    def rename(line: re.Match[str]) -> str:
        whole = token(line[1] + line[2].partition("#")[0])
        name = "*" if line[1] == "*" else agent if agent in (line[1].lower(), whole) else "~another"
        return f"user-agent: {name}"

    return _AGENT_LINE.sub(rename, text).encode()
