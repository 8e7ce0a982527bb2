"""A check's findings as SARIF 2.1.0, with a result for each link that fails.

Files are named from the working folder, which in CI is the top of the repository.
"""

import hashlib
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import quote

from sitecrawl import __version__
from sitecrawl.linkcheck.findings import Cause, Findings, Use
from sitecrawl.model import urls
from sitecrawl.model.formatting import printable
from sitecrawl.reports import ci_words

Json = dict[str, object]
_RULES = {
    "broken": "A link leads to nothing",
    "missing-anchor": "A link names an anchor that its page does not have",
}


def render(findings: Findings) -> str:
    rules = [
        {"id": name, "shortDescription": {"text": text}, "defaultConfiguration": {"level": "error"}}
        for name, text in _RULES.items()
    ]
    invocation = {
        "executionSuccessful": not (findings.stopped or findings.unread),
        "toolExecutionNotifications": list(_notifications(findings)),
    }
    run = {
        "tool": {"driver": {"name": "sitecrawl", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": list(_results(findings)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _notifications(findings: Findings) -> Iterator[Json]:
    if findings.stopped:
        yield {"level": "error", "message": _message(f"The check stopped early: {findings.stopped}")}
    if findings.unread:
        some = ", ".join(map(ci_words.omission, findings.unread[:10]))
        yield {"level": "error", "message": _message(f"{ci_words.unread(findings)} Among them: {some}")}
    yield {"level": "note", "message": _message(ci_words.tally(findings))}


def _results(findings: Findings) -> Iterator[Json]:
    """Yield the new results first, since a viewer may keep only so many."""
    seen: Counter[str] = Counter()
    pairs = ((cause, use) for cause in findings.failures for use in cause.uses)
    for cause, use in sorted(pairs, key=lambda pair: pair[1].known):
        # The line is left out, so that an edit above a link does not make it a new result.
        identity = ascii((use.file or use.source, use.url))
        seen[identity] += 1
        digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
        yield _result(findings, cause, use) | {
            "partialFingerprints": {"link/v1": f"{digest}:{seen[identity]}"}
        }


def _result(findings: Findings, cause: Cause, use: Use) -> Json:
    place: Json = {"artifactLocation": {"uri": _uri(findings, use)}}
    if use.line:
        place["region"] = {"startLine": use.line}
    return {
        "ruleId": cause.verdict,
        "level": "note" if use.known else "error",
        "baselineState": "unchanged" if use.known else "new",
        "message": _message(f"{ci_words.link(use)}: {cause.reason}"),
        "locations": [{"physicalLocation": place}],
    }


def _uri(findings: Findings, use: Use) -> str:
    if use.file:
        path = posixpath.normpath(posixpath.join(findings.folder or "", use.file))
        return quote(path, errors="surrogateescape")
    target = re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", urls.target(use.source))
    return urls.origin(use.source) + quote(target, safe="%/?:@!$&'()*+,;=", errors="replace")


def _message(text: str) -> Json:
    """Escape what SARIF would read as a link or a placeholder (sections 3.11.5 and 3.11.6)."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text)))}
