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

# What the ledger's rows of each reason mean for a copy that is otherwise whole. {} is their number.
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
    found = _of_links(outcome, findings) if "rows" in outcome.counts else _of_save(outcome)
    return found._replace(tone=WARN) if found.tone == GOOD and outcome.exit_code else found


def with_password(verdict: Standing, outcome: Outcome, password: str) -> Standing:
    """Take back a good verdict if the password is a word in addresses, which were blanked and so not got."""
    paths = (one.url.partition("?")[0] for one in outcome.left_out)
    if verdict.tone != GOOD or not any(is_blanked_in(path, password) for path in paths):
        return verdict
    advice = "If it is only a word there, choose another password"
    return Standing(
        f"some addresses hold your password, so they were blanked and not fetched. {advice}.", WARN
    )


def _of_save(outcome: Outcome) -> Standing:
    """Say what was fetched, then what a reader would miss or what the comparison with the original found."""
    fetched = _of_fetching(outcome)
    if outcome.compared is not None:
        return _of_comparison(outcome.compared, outcome.doubts, fetched)
    if outcome.doubts:
        advice = "`complete=1` gets all that can be had"
        missed = f"reader will miss something: {'; '.join(outcome.doubts)}. {advice}."
        return Standing(f"{fetched.sentence} A {missed}" if outcome.gaps("URL") else f"a {missed}", WARN)
    if outcome.is_scripted:
        doubt = "its scripts may ask for more than was saved; `complete=1` finds out in a browser."
        opening = "every link was followed, but" if fetched.tone == GOOD else f"{fetched.sentence} And"
        return Standing(f"{opening} {doubt}", WARN)
    return fetched


def _of_comparison(pages: list[ComparedPage], doubts: list[str], fetched: Standing) -> Standing:
    alike = sum(not page.differences for page in pages)
    found = f"the copy is like the original on {alike:,} of {format_count(len(pages), 'page')} tried"
    if not pages:
        found = "no page was compared with the original in this run"
    if pages and alike == len(pages) and fetched.tone == GOOD and not doubts:
        return Standing(f"{found}; there is nothing more to do.", GOOD)
    lacks = f", but {'; '.join(doubts)}" if doubts else ""
    compared = Standing(f"{found}{lacks}.", WARN)
    return compared if fetched.tone == GOOD else Standing(f"{fetched.sentence} {compared}", WARN)


def _of_fetching(outcome: Outcome) -> Standing:
    if missing := outcome.gaps("URL"):
        return Standing(f"the copy is not whole: {missing}.", WARN)
    if shortfalls := _shortfalls(outcome):
        return Standing(
            f"the copy may not be whole: {'; '.join(shortfalls)}. To list them, add `report=FILE`.", WARN
        )

    reasons = outcome.left_out.counts
    if assets := reasons[SkipReason.OTHER_HOST_ASSET]:
        needed = f"its pages need {format_count(assets, 'file')} from other hosts"
        return Standing(
            f"the site is saved whole, but {needed}; `complete=1` or `assets=all` saves those.", WARN
        )

    whole = "the copy of what you asked for is whole" if NARROWING & reasons.keys() else "the copy is whole"
    dead_links = outcome.left_out.having(SkipReason.NOT_FOUND, SkipReason.REDIRECT_LOOP)
    dead = sum(bool(one.referrer) for one in dead_links)
    own = f", though the site itself lacks {format_count(dead, 'URL')} that it links to" if dead else ""
    if spared := _phrases(outcome, _SPARED):
        return Standing(
            f"{whole} but for {' and '.join(spared.values())}{own}; `report=FILE` lists them.", GOOD
        )
    return Standing(f"{whole}{own}; there is nothing more to do.", GOOD)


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
        statuses = {one.detail for one in outcome.left_out.having(SkipReason.DENIED)}
        phrases[SkipReason.DENIED] += f" ({', '.join(sorted(statuses))})"
    shortfalls = list(phrases.values())

    if outcome.lacks_start:
        shortfalls.insert(0, "the start page is not there, so it has only what the sitemap or `urls=` led to")

    # A redirect has no reason of its own in the ledger.
    listed = {one.url for one in outcome.left_out.having(SkipReason.SIGN_IN)}
    redirects = (one for one in outcome.unchecked if one.reason in (REDIRECTED, SkipReason.SIGN_IN.code))
    if sent_away := sum(one.url not in listed for one in redirects):
        shortfalls.append(f"the site now sends {format_count(sent_away, 'saved page')} elsewhere")
    return shortfalls


def _of_links(outcome: Outcome, findings: Findings | None) -> Standing:
    new = [cause for cause in findings.failures if cause.new_uses] if findings else []
    failing = (
        f"{format_count(sum(len(cause.new_uses) for cause in new), 'failing link')}, "
        f"from {format_count(len(new), 'cause')}"
    )
    pages = format_count(outcome.counts.get("pages", 0), "page")
    if missing := outcome.gaps("page"):
        so_far = f", with {failing} so far" if new else ""
        return Standing(f"only part of the site was read ({pages}{so_far}): {missing}.", BAD if new else WARN)
    if not findings:
        return Standing(f"the links of {pages} are listed, and none was checked; `check=1` does that.", GOOD)
    if new:
        return Standing(
            f"the check of {pages} is complete, and found {failing}; mend them from the top.", BAD
        )
    known = sum(len(cause.uses) for cause in findings.failures)
    doubts = [f"{known:,} in the baseline still fail"] if known else []
    if unverified := findings.counts[UNVERIFIED]:
        doubts.append(f"{unverified:,} could not be verified")
    if doubts:
        return Standing(
            (
                f"the check of {pages} is complete, and no link newly fails, "
                f"but {' and '.join(doubts)}; look at those."
            ),
            WARN,
        )
    advice = "see the changed files below" if findings.fixed else "there is nothing to do"
    return Standing(f"the check of {pages} is complete, and no link fails; {advice}.", GOOD)
