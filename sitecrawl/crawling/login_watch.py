"""Whether the site takes the crawl for signed in: at the start, and whenever an answer casts doubt on it.

The start page is requested without the login too, and the two differ in some marks, such as a link to log
out. If they do not differ, a few other pages are tried. An answer that lacks the marks waits until that page
has been seen with them again.
"""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from sitecrawl.crawling.course import Course, Stopped
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.crawling.probes import Prober
from sitecrawl.evidence import actions, shapes
from sitecrawl.evidence.fingerprint import Fingerprint, form_of_text
from sitecrawl.model.kinds import Kind
from sitecrawl.model.outcome import FAILED, FAULTS, CrawlStop
from sitecrawl.model.urls import Url

_IS_A_PAGE = "it is a page"
_LOGOUT = "it has a way to log out"
_RENEW = "Sign in again with `login=`, or export the cookies anew, and run the same command"
_IGNORED = "Warning: the pages are the same without the login, so the site ignores it or it has expired."
# Answers after which that is said, if the crawl has not ended. A public front page alone is no cause for it.
_ANSWERS_BEFORE_WARNING = 200
# Pages that are compared with and without the login. Past these, the site most likely ignores it.
_MOST_TRIED = 8
# Of those, pages in one part of the site, so that the others are spread over it.
_MOST_TRIED_ALIKE = 2


class _LoginSigns(NamedTuple):
    """What an answer shows of who asked."""

    sure: frozenset[str] = frozenset()
    other: frozenset[str] = frozenset()  # its lines and links, which may also differ by chance


def _login_signs(fetched: FetchedDocument) -> _LoginSigns | None:
    """Return None for a fault, which shows nothing."""
    response = fetched.response
    if not response or response.status in (408, 429) or response.status >= 500:
        return None
    if not response.ok or fetched.onward:
        return _LoginSigns()

    page = fetched.served
    sure = {_IS_A_PAGE}
    if not page:
        return _LoginSigns(frozenset(sure))

    addresses = (reference.url for reference in page.references if reference.url)
    if any(map(actions.logs_out, addresses)) or actions.on_page(page)[0]:
        sure.add(_LOGOUT)
    seen = Fingerprint(page)
    return _LoginSigns(frozenset(sure), frozenset(map(form_of_text, (*seen.phrases, *seen.links))))


class LoginWatch:
    """Lets an answer pass only once it is known that it was given to a member."""

    def __init__(self, course: Course, prober: Prober, warn: Callable[[str], None]) -> None:
        self._course = course
        self._prober = prober
        self._warn = warn
        self.must_be_member = False  # the copy has a member's pages
        self.is_in_browser = False  # the login is in local storage too, so no page as served need show it
        self.is_member: bool | None = None  # None until a page has been tried
        self.witness: Url | None = None  # the page that has shown it, also in an earlier run
        self._watched = ""  # the address at which the login is checked
        self._marks = _LoginSigns()  # that only a member gets there
        self._tried: list[Url] = []
        self._seems_ignored = False
        self._answers = 0  # while no page has shown the login
        self._has_warned = False
        self._checking = asyncio.Lock()
        self._checks_begun = 0
        self._last_check_passed = 0

    def send_warnings_to(self, warn: Callable[[str], None]) -> None:
        """Have the user warned while the crawl runs, rather than in its summary."""
        self._warn = warn

    async def confirm(self, fetched: FetchedDocument) -> None:
        """Return if an answer can be trusted. Otherwise halt the run, and raise `Stopped`."""
        if fetched.record.kind is Kind.PROBE:
            return
        if self.is_member and not self._is_doubtful(fetched):
            return

        self._answers += 1
        if self._answers == _ANSWERS_BEFORE_WARNING:
            self.warn_if_ignored()

        checks_before_answer = self._checks_begun
        async with self._checking:
            if self.is_member is None and self._course.has_start:  # this run resumes another
                await self._learn_from(await self._prober.probe(self._course.front))

            if self._is_worth_trying(fetched):
                await self._learn_from(fetched)
            elif self.is_member and self._is_doubtful(fetched):
                await self._check(checks_before_answer)

    def warn_if_ignored(self) -> None:
        if self._seems_ignored and not self.is_member and not self._has_warned:
            self._has_warned = True
            self._warn(_IGNORED)

    def _is_worth_trying(self, fetched: FetchedDocument) -> bool:
        """Return whether a page is the first, or may show the login although those that were tried do not."""
        if self.is_member or not fetched.response or not fetched.response.ok or fetched.onward:
            return False
        record = fetched.record
        if self.is_member is None:
            return record.kind is Kind.LINK

        if record.kind is not Kind.LINK or not fetched.page or len(self._tried) >= _MOST_TRIED:
            return False
        alike = [url for url in self._tried if shapes.area(url) == shapes.area(record.url)]
        return len(alike) < _MOST_TRIED_ALIKE

    async def _learn_from(self, signed_in: FetchedDocument) -> None:
        """Find whether the site takes the login, from a page that was requested with it."""
        record = signed_in.record
        self._tried.append(record.url)
        self._watched = record.requested
        marks = await self._marks_of_a_member(signed_in)
        is_member = bool(marks and any(marks))

        if not is_member and self.witness and self.witness not in self._tried:
            await self._learn_from(await self._prober.probe(self.witness))
            return

        if marks and is_member:
            self._marks = marks
            self.witness = record.url
            if self._has_warned:
                self._warn(f"The site does take the login, as {self.witness} shows.")
        elif marks and self.must_be_member:
            lost = "the copy was saved while signed in, but the site no longer takes this login"
            advice = f"{_RENEW}; `force=1` saves the site as a stranger sees it"
            self._course.halt(CrawlStop(f"{lost}. {advice}", FAILED))
            raise Stopped
        elif marks and not self.is_in_browser:
            self._seems_ignored = True
        self.is_member = is_member

    async def _marks_of_a_member(self, signed_in: FetchedDocument) -> _LoginSigns | None:
        """Return what a stranger does not get at the watched address, or None if that cannot be told."""
        ours = _login_signs(signed_in)
        theirs = _login_signs(await self._prober.probe(self._watched, Kind.ANONYMOUS))
        if not ours or not theirs:
            return None

        sure = ours.sure - theirs.sure
        other = ours.other - theirs.other
        if sure or not other:
            return _LoginSigns(sure)

        # Lines and links count only if the page stays the same from one visit to the next.
        again = _login_signs(await self._prober.probe(self._watched, Kind.ANONYMOUS))
        return _LoginSigns(other=other) if again == theirs else None

    def _is_doubtful(self, fetched: FetchedDocument) -> bool:
        response = fetched.response
        if not response or response.status == 304:
            return False
        is_a_file = response.ok and not fetched.is_page and not fetched.onward
        signs = None if is_a_file else _login_signs(fetched)
        if not signs:
            return False

        # Where a stranger is only kept out of the start page, a page in its place may still be a login form.
        asks_for_a_password = fetched.served is not None and "password" in fetched.served.source.text
        if asks_for_a_password and _LOGOUT not in signs.sure:
            return True
        return self._share_of_marks(signs) == 0

    def _share_of_marks(self, signs: _LoginSigns) -> float:
        if self._marks.sure:
            return float(self._marks.sure <= signs.sure)
        return len(self._marks.other & signs.other) / len(self._marks.other)

    async def _check(self, checks_before_answer: int) -> None:
        """See the watched page with its marks again. One check does for all the answers that came before."""
        if self._last_check_passed > checks_before_answer:
            return

        self._checks_begun += 1
        signs = _login_signs(await self._prober.probe(self._watched))
        if signs and self._share_of_marks(signs) <= 1 / 2:
            self._course.halt(CrawlStop(f"the login has lapsed. {_RENEW}", FAULTS))
            raise Stopped
        self._last_check_passed = self._checks_begun
