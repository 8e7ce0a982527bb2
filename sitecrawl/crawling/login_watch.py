"""Whether the site takes the crawl for signed in: at the start, and whenever an answer casts doubt on it.

The start page is requested without the login too, and the two differ in some marks, such as a link to log
out. If they do not differ, a few other pages are tried. An answer that lacks the marks waits until that page
has been seen with them again.
"""

from collections.abc import Callable
from typing import NamedTuple

from sitecrawl.crawling.controls import Controls
from sitecrawl.crawling.fetched import FetchedDocument
from sitecrawl.evidence import actions, shapes
from sitecrawl.evidence.fingerprint import Fingerprint, form_of_text
from sitecrawl.model.kinds import CONTROLS, Kind
from sitecrawl.model.outcome import FAILED, FAULTS, CrawlStop
from sitecrawl.model.records import UrlRecord
from sitecrawl.model.urls import Url

_IS_A_PAGE, _LOGOUT = "it is a page", "it has a way to log out"
_RENEW = "Sign in again, export the cookies anew, and run the same command"
_IGNORED = "Warning: the start page is the same without the login, so the site ignores it or it has expired."
_MOST_TRIED = 8  # pages


class _LoginSigns(NamedTuple):
    """What an answer shows of who asked."""

    sure: frozenset[str] = frozenset()
    other: frozenset[str] = frozenset()  # its lines and links, which may also differ by chance


def _login_signs(fetched: FetchedDocument) -> _LoginSigns | None:
    """Return None for a fault, which shows nothing."""
    response, page = fetched.response, fetched.served
    if not response or response.status in (408, 429) or response.status >= 500:
        return None
    if not page or not response.ok or fetched.onward:
        return _LoginSigns(frozenset([_IS_A_PAGE]) if response.ok and not fetched.onward else frozenset())
    named = (reference.url for reference in page.references if reference.url)
    logs_out = any(map(actions.logs_out, named)) or actions.on_page(page)[0]
    seen = Fingerprint(page)
    return _LoginSigns(
        frozenset([_IS_A_PAGE, _LOGOUT] if logs_out else [_IS_A_PAGE]),
        frozenset(map(form_of_text, (*seen.phrases, *seen.links))),
    )


class LoginWatch:
    """Holds back answers until it is known that they were given to a member."""

    def __init__(self, controls: Controls, halt: Callable[[CrawlStop], None], warn: Callable[[str], None]):
        self._controls, self._halt, self._warn = controls, halt, warn
        self.must_be_member = False  # the copy has a member's pages
        self.is_member: bool | None = None
        self.witness: Url | None = None  # the page that has shown it, also in an earlier run
        self._front: UrlRecord | None = None  # the page that is watched
        self._tried: list[Url] = []
        self._has_warned = False
        self._marks = _LoginSigns()  # that only a member's start page has
        self._checking: list[Callable[[], None]] | None = None  # what waits for the check that is under way
        self._waiting: list[Callable[[], None]] = []  # for the next

    def resume(self, front: UrlRecord) -> None:
        self._front, self._checking = front, self._checking or []
        self._controls.visit_again(front, self._begin)

    def holds_back(self, fetched: FetchedDocument, is_front: bool, go_on: Callable[[], None]) -> bool:
        if fetched.record.kind in CONTROLS or fetched.record.kind is Kind.PROBE:
            return False
        is_ok = fetched.response and fetched.response.ok and not fetched.onward
        if is_ok and ((is_front and not self._front) or self._is_worth_trying(fetched)):
            self._front, self._checking, self.is_member = fetched.record, [go_on], None
            self._begin(fetched)
        elif self.is_member is None and self._checking is not None:
            self._waiting.append(go_on)
        elif self.is_member and self._is_doubtful(fetched):
            self._waiting.append(go_on)
            self._check()
        else:
            return False
        return True

    def _is_worth_trying(self, fetched: FetchedDocument) -> bool:
        """Return whether a page may show the login, although those that were tried do not."""
        if self.is_member is not False or not fetched.served or len(self._tried) >= _MOST_TRIED:
            return False
        alike = [url for url in self._tried if shapes.area(url) == shapes.area(fetched.record.url)]
        return fetched.record.kind is Kind.LINK and fetched.is_page and len(alike) < 2

    def _begin(self, signed_in: FetchedDocument) -> None:
        assert self._front
        self._tried.append(self._front.url)
        front, own = self._front, _login_signs(signed_in)

        def compare(anonymous: FetchedDocument) -> None:
            theirs = _login_signs(anonymous)
            if not own or not theirs:
                self._conclude(None)
            elif (sure := own.sure - theirs.sure) or not (other := own.other - theirs.other):
                self._conclude(_LoginSigns(sure))
            else:
                self._controls.visit_again(
                    front,
                    lambda again: self._conclude(
                        _LoginSigns(other=other) if _login_signs(again) == theirs else None
                    ),
                    Kind.ANONYMOUS,
                )

        self._controls.visit_again(front, compare, Kind.ANONYMOUS)

    def _conclude(self, marks: _LoginSigns | None) -> None:
        """With no marks, the site shows a stranger the same. None says that this cannot be told."""
        assert self._front
        self._marks = marks or _LoginSigns()
        if not any(self._marks) and self.witness and self.witness not in self._tried:
            self.resume(UrlRecord(self.witness, Kind.LINK, 0))
            return
        self.is_member, was_warned = any(self._marks), self._has_warned
        self.witness = self._front.url if self.is_member else self.witness
        if self.is_member and was_warned:
            self._warn(f"The site does take the login, as {self.witness} shows.")
        if marks and not self.is_member and self.must_be_member:
            lost = "the copy was saved while signed in, but the site no longer takes this login"
            self._halt(CrawlStop(f"{lost}. {_RENEW}; `force=1` saves the site as a stranger sees it", FAILED))
            return
        if marks and not self.is_member and not was_warned:
            self._has_warned = True
            self._warn(_IGNORED)
        self._release()

    def _has_marks(self, look: _LoginSigns, every: bool) -> bool:
        if self._marks.sure:
            return self._marks.sure <= look.sure
        found = len(self._marks.other & look.other)
        return found > len(self._marks.other) / 2 if every else found > 0

    def _is_doubtful(self, fetched: FetchedDocument) -> bool:
        response = fetched.response
        if (
            not response
            or response.status == 304
            or (response.ok and not fetched.is_page and not fetched.onward)
        ):
            return False
        # Where a stranger is only kept out of the start page, a page in its place may still be a login form.
        is_a_form = fetched.served is not None and "password" in fetched.served.source.text
        look = _login_signs(fetched)
        return look is not None and (
            not self._has_marks(look, every=False) or (is_a_form and _LOGOUT not in look.sure)
        )

    def _check(self) -> None:
        if self._checking is None and self._waiting and self._front:
            self._checking, self._waiting = self._waiting, []
            self._controls.visit_again(self._front, self._checked)

    def _checked(self, front: FetchedDocument) -> None:
        look = _login_signs(front)
        if look and not self._has_marks(look, every=True):
            self._halt(CrawlStop(f"the login has lapsed. {_RENEW}", FAULTS))
        else:
            self._release()

    def _release(self) -> None:
        released, self._checking = self._checking or [], None
        if not self.is_member:
            released, self._waiting = [*released, *self._waiting], []
        for go_on in released:
            go_on()
        self._check()
