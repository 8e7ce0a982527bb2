"""What an answer to /robots.txt means, by RFC 9309. Protego matches the rules."""

import re
from dataclasses import dataclass

from sitecrawl.download.failures import NotConnected
from sitecrawl.model import limits
from sitecrawl.model.messages import HttpResponse
from sitecrawl.model.reasons import SkipReason, UrlSkipped, reason_for_status, status_text
from sitecrawl.parsing import charsets

# Redirects that are followed, to any host. Section 2.3.1.2 asks for five. Past them it counts as absent.
MOST_REDIRECTS = 10
# Seconds for which the rules are used, by section 2.4.
LIFETIME = 24 * 3600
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


def rules_in(response: HttpResponse) -> bytes:
    """Return the rules that an answer gives. Raise `UrlSkipped` if it only means "not now", as a 429 does."""
    if response.ok:
        return response.body.read() if response.body else b""
    reason = reason_for_status(response.status)
    if reason in (SkipReason.NOT_FOUND, SkipReason.DENIED):  # 2.3.1.3: there are no rules
        return b""
    raise UrlSkipped(reason, status_text(response.status))


def unreachable(cause: UrlSkipped, redirected: bool) -> Unreachable:
    of_the_host = cause.reason in _OF_THE_HOST or isinstance(cause, NotConnected)
    if cause.reason is SkipReason.NOT_YET or (of_the_host and not redirected):
        return Unreachable(cause.reason, cause.detail)
    return Unreachable(SkipReason.ROBOTS_DOWN, f"robots.txt cannot be read ({cause}), which forbids crawling")


def token(user_agent: str) -> str:
    """Return the name by which a robots.txt addresses a user agent."""
    return re.split(r"[/\s]", user_agent.strip())[0].lower()


def for_protego(body: bytes, agent: str) -> bytes:
    """Return the rules, with their groups named so that Protego picks ours as 2.2.1 does.

    Left alone, it would take a group for "site" as ours, and miss one for "sitecrawl/1.0".
    """
    if len(body) > limits.ROBOTS_SIZE:
        body = body[: limits.ROBOTS_SIZE].rpartition(b"\n")[0]
    text = charsets.to_text(body, "charset=utf-8").replace("\r", "\n")

    def rename(line: re.Match[str]) -> str:
        name, rest = line.groups()
        if name == "*":
            return "user-agent: *"
        is_ours = agent in (name.lower(), token(name + rest.partition("#")[0]))
        return f"user-agent: {agent}" if is_ours else "user-agent: ~another"

    return _AGENT_LINE.sub(rename, text).encode()
