"""Whether a run's result is whole, and what to do next: the first thing that a report says."""

from collections.abc import Mapping

from sitecrawl.linkcheck.findings import Findings
from sitecrawl.linkcheck.verdicts import UNVERIFIED
from sitecrawl.model.formatting import format_count
from sitecrawl.model.outcome import (
    BAD,
    BAD_USAGE,
    FAILED,
    FAULTS,
    GOOD,
    WARN,
    ComparedPage,
    Outcome,
    Standing,
)
from sitecrawl.model.reasons import NARROWING, SkipReason
from sitecrawl.model.unchecked import REDIRECTED
from sitecrawl.parsing.secrets import is_blanked_in

# What the ledger's rows of each reason mean for a copy that is otherwise whole.
# Each has a noun and a wording, in which {} stands for their number with that noun, such as "3 pages".
_SHORTFALLS = {
    SkipReason.DENIED: ("page", "the site refused {}"),
    SkipReason.SIGN_IN: ("page", "the site asks for a login for {} (`cookies=FILE`)"),
    SkipReason.ROBOTS: ("URL", "robots.txt forbids {}"),
    SkipReason.MAX_SIZE: ("file", "`max_size=` kept out {}"),
    SkipReason.PRIVATE: ("URL", "it did not ask a private network for {}"),
    SkipReason.TOO_LONG: ("URL", "it could not request {} of excessive length"),
    SkipReason.BAD_SITEMAP: ("sitemap", "it could not read {}"),
    SkipReason.TRAP: ("link", "it did not follow {} that seemed to lead on without end"),
    SkipReason.COMBINATIONS: ("link", "it did not follow {} to yet more mixes of filters"),
    SkipReason.BEHIND_FORM: ("page", "more may lie behind a form or a menu on {}"),
    SkipReason.NUMBER_GAPS: ("numbered list", "pages may be missing in the gaps of {}"),
    SkipReason.FILM_PARTS: ("film", "the parts of {} are missing"),
    SkipReason.UNGUESSED: ("script", "it did not try all the files that are named in {}"),
    SkipReason.MAY_HAVE_ACTED: (
        "link",
        "it requested {} that may have changed something, and no others like that",
    ),
    SkipReason.NOT_PRESSED: ("page", "some controls were not pressed on {}"),
    SkipReason.SCROLL_LIMIT: ("page", "{} went on growing past the limit of scrolling"),
    SkipReason.LIVE_CHANNEL: ("page", "what {} would get by a WebSocket, a stream or a POST is missing"),
    SkipReason.TILES: (
        "page",
        "a map or a tour on {} loads tiles as it is used (use it under `serve=DIR`, and save again)",
    ),
    SkipReason.LOST_VERSION: ("file", "a stored version of {} is damaged"),
}
# And those that it is whole without.
_SPARED = {
    SkipReason.ACTION: ("link", "{} that may act or belong to your account"),
    SkipReason.JUNK: ("link", "{} to forms, old revisions and other tools"),
}

UNFINISHED = Standing(
    "this run has not finished; if it is no longer going, run the same command again.", WARN
)


def of(outcome: Outcome, findings: Findings | None = None) -> Standing:
    """Return the verdict on a run of any spider. It is good only if the exit code is 0."""
    if outcome.exit_code in (FAILED, BAD_USAGE):
        return Standing(f"this run failed: {outcome.failure.rstrip('.')}.", BAD)

    if not outcome.headline and outcome.exit_code == FAULTS and outcome.stopped:
        return Standing(f"this run got no page: {outcome.stopped.rstrip('.')}.", BAD)
    if not outcome.headline:
        return Standing("this run was stopped before it had any result; run it again.", WARN)

    is_of_links = "rows" in outcome.counts  # only extlinks counts rows
    verdict = _of_links(outcome, findings) if is_of_links else _of_save(outcome)
    if verdict.tone == GOOD and outcome.exit_code:
        return verdict._replace(tone=WARN)
    return verdict


def with_password(verdict: Standing, outcome: Outcome, password: str) -> Standing:
    """Take back a good verdict if the password is a word in addresses, which were blanked and so not got."""
    paths = (omission.url.partition("?")[0] for omission in outcome.left_out)
    if verdict.tone != GOOD or not any(is_blanked_in(path, password) for path in paths):
        return verdict

    problem = "some addresses hold your password, so they were blanked and not fetched"
    return Standing(f"{problem}. If it is only a word there, choose another password.", WARN)


def _of_save(outcome: Outcome) -> Standing:
    """Say what was fetched, then what a reader would miss or what the comparison with the original found."""
    fetched = _of_fetching(outcome)
    if outcome.compared is not None:
        return _of_comparison(outcome.compared, outcome.doubts, fetched)

    if outcome.doubts:
        opening = f"{fetched.sentence} A reader" if outcome.gaps("URL") else "a reader"
        advice = "`complete=1` gets all that can be had"
        return Standing(f"{opening} will miss something: {'; '.join(outcome.doubts)}. {advice}.", WARN)

    if outcome.is_scripted:
        opening = "every link was followed, but" if fetched.tone == GOOD else f"{fetched.sentence} And"
        doubt = "its scripts may ask for more than was saved; `complete=1` finds out in a browser."
        return Standing(f"{opening} {doubt}", WARN)

    return fetched


def _of_comparison(pages: list[ComparedPage], doubts: list[str], fetched: Standing) -> Standing:
    alike = sum(not page.differences for page in pages)
    if pages:
        result = f"the copy is like the original on {alike:,} of {format_count(len(pages), 'page')} tried"
    else:
        result = "no page was compared with the original in this run"

    are_all_alike = bool(pages) and alike == len(pages)
    if are_all_alike and fetched.tone == GOOD and not doubts:
        return Standing(f"{result}; there is nothing more to do.", GOOD)

    if doubts:
        result += f", but {'; '.join(doubts)}"
    compared = Standing(f"{result}.", WARN)  # as a string, it begins with a capital
    if fetched.tone == GOOD:
        return compared
    return Standing(f"{fetched.sentence} {compared}", WARN)


def _of_fetching(outcome: Outcome) -> Standing:
    if missing := outcome.gaps("URL"):
        others = [] if outcome.stopped else _shortfalls(outcome)
        besides = f" Besides, {'; '.join(others)}." if others else ""
        return Standing(f"the copy is not whole: {missing}.{besides}", WARN)

    if shortfalls := _shortfalls(outcome):
        advice = "A save with `report=FILE` lists them"
        return Standing(f"the copy may not be whole: {'; '.join(shortfalls)}. {advice}.", WARN)

    reasons = outcome.left_out.counts
    if assets := reasons[SkipReason.OTHER_HOST_ASSET]:
        needed = f"its pages need {format_count(assets, 'file')} from other hosts"
        advice = "`complete=1` or `assets=all` saves those"
        return Standing(f"the site is saved whole, but {needed}; {advice}.", WARN)

    is_narrowed = NARROWING & reasons.keys()
    result = "the copy of what you asked for is whole" if is_narrowed else "the copy is whole"
    advice = "there is nothing more to do"
    if spared := _phrases(outcome, _SPARED):
        result += f" but for {' and '.join(spared.values())}"
        advice = "`report=FILE` lists them"

    not_there = outcome.left_out.having(SkipReason.NOT_FOUND, SkipReason.REDIRECT_LOOP)
    if dead_links := sum(bool(omission.referrer) for omission in not_there):
        result += f", though the site itself lacks {format_count(dead_links, 'URL')} that it links to"
    return Standing(f"{result}; {advice}.", GOOD)


def _phrases(outcome: Outcome, wordings: Mapping[SkipReason, tuple[str, str]]) -> dict[SkipReason, str]:
    """Return the wording for each reason that the ledger has."""
    counts = outcome.left_out.counts
    return {
        reason: wording.format(format_count(counts[reason], noun))
        for reason, (noun, wording) in wordings.items()
        if counts[reason]
    }


def _shortfalls(outcome: Outcome) -> list[str]:
    """Name each cause for which a run that went to its end may lack something."""
    phrases = _phrases(outcome, _SHORTFALLS)
    if SkipReason.DENIED in phrases:
        statuses = {omission.detail for omission in outcome.left_out.having(SkipReason.DENIED)}
        phrases[SkipReason.DENIED] += f" ({', '.join(sorted(statuses))})"
    shortfalls = list(phrases.values())

    if outcome.lacks_start:
        shortfalls.insert(0, "the start page is not there, so it has only what the sitemap or `urls=` led to")

    # Saved pages that now redirect are among the unchecked. Those that are counted above as asking for a
    # login are not counted again.
    listed = {omission.url for omission in outcome.left_out.having(SkipReason.SIGN_IN)}
    redirects = (page for page in outcome.unchecked if page.reason in (REDIRECTED, SkipReason.SIGN_IN.code))
    if sent_away := sum(page.url not in listed for page in redirects):
        shortfalls.append(f"the site now sends {format_count(sent_away, 'saved page')} elsewhere")
    return shortfalls


def _of_links(outcome: Outcome, findings: Findings | None) -> Standing:
    pages = format_count(outcome.counts.get("pages", 0), "page")

    if missing := outcome.gaps("page"):
        if findings and _new_failures(findings):
            so_far = f"{pages}, with {_new_failures(findings)} so far"
            return Standing(f"only part of the site was read ({so_far}): {missing}.", BAD)
        return Standing(f"only part of the site was read ({pages}): {missing}.", WARN)

    if not findings:
        return Standing(f"the links of {pages} are listed, and none was checked; `check=1` does that.", GOOD)
    return _of_complete_check(findings, pages)


def _of_complete_check(findings: Findings, pages: str) -> Standing:
    opening = f"the check of {pages} is complete"
    if failures := _new_failures(findings):
        if findings.other_root:
            doubt = (
                f"this folder is most likely not the top of its site, which would explain most of {failures}"
            )
            return Standing(f"{doubt}: {findings.other_root}", BAD)
        return Standing(f"{opening}, and found {failures}; mend them from the top.", BAD)

    if findings.unwritten:
        files = format_count(findings.unwritten, "file")
        return Standing(f"{opening}, and no link fails, but {files} could not be changed; see below.", BAD)

    doubts = []
    if known := sum(len(cause.uses) for cause in findings.failures):
        doubts.append(f"{known:,} in the baseline still fail")
    if unverified := findings.counts[UNVERIFIED]:
        doubts.append(f"{unverified:,} could not be verified")
    if doubts:
        result = f"no link newly fails, but {' and '.join(doubts)}"
        return Standing(f"{opening}, and {result}; look at those.", WARN)

    advice = "see the changed files below" if findings.fixed else "there is nothing to do"
    return Standing(f"{opening}, and no link fails; {advice}.", GOOD)


def _new_failures(findings: Findings) -> str | None:
    """Say how many links fail that the baseline does not excuse, if any do."""
    causes = [cause for cause in findings.failures if cause.new_uses]
    if not causes:
        return None

    links = sum(len(cause.new_uses) for cause in causes)
    return f"{format_count(links, 'failing link')}, from {format_count(len(causes), 'cause')}"
