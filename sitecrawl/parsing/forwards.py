"""A script that only sends the browser on to another address, as `location.replace("/en/")` does."""

import re

from sitecrawl.model.kinds import Kind
from sitecrawl.parsing import scripts
from sitecrawl.parsing.references import Reference

_LONGEST = 4000  # characters; a longer script does more than forward
_LITERAL = r"""(?P<quote>["'`])(?P<url>(?>[^"'`\s\\$]|\\/)++)(?P=quote)"""
_FORWARD = re.compile(r"(?<![\w$])location(?:(?:\.href)?\s*=(?!=)|\.(?:replace|assign)\s*\()([^;)}\n]*)")
_COMMENT = re.compile(r"(?<![:\"'\\])//.*|/\*(?s:.*?)\*/")
_WAITS_FOR_A_PERSON = re.compile(r"click|submit|change|key(?:down|up|press)|confirm\s*\(", re.IGNORECASE)
_KEEPS_THE_REST = re.compile(r"\+\s*(?:\w+\.)?location\.(?:search|hash)")


def scan(text: str) -> list[Reference]:
    if "location" not in text or len(text) > _LONGEST:
        return []
    text = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    if _WAITS_FOR_A_PERSON.search(text) or any(
        text.count(name) < 2 for name in re.findall(r"function\s+(\w+)", text)
    ):
        return []
    literals: list[re.Match[str]] = []
    for forward in _FORWARD.finditer(text):
        target = _KEEPS_THE_REST.sub("", forward[1]).strip()
        if re.fullmatch(r"[\w$]+", target):
            literals += re.finditer(rf"(?<![\w$.]){re.escape(target)}\s*=\s*{_LITERAL}(?!\s*\+)", text)
        elif "+" not in re.sub(_LITERAL, "", target):
            # The address is all that is assigned, or a branch of a condition.
            literals += re.compile(rf"(?:(?<![=!]=)(?<=[=(])|[?:])\s*{_LITERAL}").finditer(
                text, *forward.span()
            )
    return [
        Reference(found["url"].replace("\\/", "/"), Kind.LINK, *found.span("url"), scripts.escape)
        for found in {found.span("url"): found for found in literals}.values()
    ]
