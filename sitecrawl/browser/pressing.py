"""Pressing the controls of a site's pages, guided by what each press brings.

Every control of a page is pressed, whatever its markup. One that brings something new to the site is pressed
again until it does not, as "Next" must be. Waiting is what takes the time, so it ends for a kind of control
that has brought nothing a few times.
"""

from collections import Counter
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from sitecrawl.browser.tabs import Tab
from sitecrawl.model.reasons import SkipReason

Control = dict[str, Any]  # as pressing.js describes one

# Seconds for which one page's controls are pressed.
_LONGEST_PRESSING = 20.0
# The same, when exploring thoroughly.
_LONGEST_THOROUGH_PRESSING = 60.0

# Times that one control is pressed while it brings something new.
_MOST_REPEATS = 20
# The same, when exploring thoroughly.
_MOST_THOROUGH_REPEATS = 200

# Controls of a kind that are waited for in vain.
_TRIES_OF_A_KIND = 3
# Presses of one control in a row that may bring nothing new. A page-turner has its next few pages loaded.
_TRIES_OF_A_CONTROL = 3
# The same while each shows a new text, as the steps of a guide do. The months of a calendar would never end.
_TRIES_WITH_NEW_TEXT = 12
# Presses in a row that may bring nothing, while they bring up yet more controls. A calendar does so forever.
_MOST_TURNS_IN_VAIN = 100
# Pages on which a control must have brought nothing, or led an app to one address, for it to be known.
_PAGES_TO_AGREE = 2

# Seconds to wait for what one press sets off.
_WAIT_FOR_PRESS = 1.0


@dataclass
class _Page:
    """What the presses on one page have brought. The counts are by each control's key."""

    answers: set[str]
    deadline: float
    done_keys: list[str]  # of the controls that need no press
    texts: set[int] = field(default_factory=set)  # the hash of each that it has shown
    presses: Counter[str] = field(default_factory=Counter)
    in_vain: Counter[str] = field(default_factory=Counter)  # the latest presses in a row


class Presser:
    """Presses the controls of one site. Unless it `may_press`, only those that `click` selects."""

    def __init__(self, may_press: bool, thorough: bool, click: str | None) -> None:
        self._choice = {"mayPress": may_press, "selector": click}
        self._longest = _LONGEST_THOROUGH_PRESSING if thorough else _LONGEST_PRESSING
        self._most_repeats = _MOST_THOROUGH_REPEATS if thorough else _MOST_REPEATS

        self._known: set[str] = set()  # the answers and the links that the site's pages have had
        self._tries_in_vain = Counter[str]()  # by kind
        self._pages_in_vain = Counter[str]()  # by key, as a menu that all pages have is soon used up
        self._fruitful_kinds: set[str] = set()
        self._ways = Counter[tuple[str, str]]()  # each control's key, with the address that it has led to

    async def press_all(self, tab: Tab) -> bool:
        """Press a page's controls, and note any that are left. Return whether there were any to press."""
        self._known |= tab.traffic.answers | tab.links
        spared = await tab.call("spared", self._choice)
        if spared is not None:
            why = "as it may act" if self._choice["mayPress"] else "as you are signed in"
            tab.unreached[SkipReason.NOT_PRESSED] = _described(spared, why)

        known_keys = [key for (key, _), pages in self._ways.items() if pages >= _PAGES_TO_AGREE]
        page = _Page(set(tab.traffic.answers), monotonic() + self._longest, known_keys)
        vanished: dict[str, Control] = {}  # by key
        while True:
            presses_before = page.presses.total()
            has_ended = await self._press_in_turn(tab, page)
            page.done_keys, waiting, gone = await tab.call("progress")

            # A press may take its siblings away for good, as when a list gives way to one of its entries.
            vanished |= {
                control["key"]: control for control in gone if control["kind"] in self._fruitful_kinds
            }
            for key in page.done_keys:
                vanished.pop(key, None)
            if not has_ended or not vanished or page.presses.total() == presses_before:
                break
            await tab.load_again()

        idle_kinds = set(self._idle_kinds())
        left = [control for control in (*vanished.values(), *waiting) if control["kind"] not in idle_kinds]
        if left:
            why = "as it went away before its turn" if has_ended else "as the page has too many"
            tab.unreached[SkipReason.NOT_PRESSED] = _described(left[0]["label"], why)
        return bool(page.presses)

    async def _press_in_turn(self, tab: Tab, page: _Page) -> bool:
        """Press the controls of a page as it is now. Return False if a limit ends that."""
        turns_in_vain = 0
        while monotonic() < page.deadline and turns_in_vain < _MOST_TURNS_IN_VAIN:
            idle_keys = [key for key, pages in self._pages_in_vain.items() if pages >= _PAGES_TO_AGREE]
            kinds = {"idleOnes": self._idle_kinds() + idle_keys, "fruitfulKinds": list(self._fruitful_kinds)}
            order = {**self._choice, **kinds, "knownKeys": page.done_keys}
            control = await tab.call("pressNext", order)
            if not control:
                return True
            has_brought = await self._follow_up(tab, page, control)
            turns_in_vain = 0 if has_brought else turns_in_vain + 1
        return False

    async def _follow_up(self, tab: Tab, page: _Page, control: Control) -> bool:
        """Wait for what a press brings, and decide whether to repeat it. Return whether that was new."""
        await tab.settle(_WAIT_FOR_PRESS)
        links, text, away = await tab.call("afterPress")
        tab.links.update(links)
        if away:
            self._ways[control["key"], away] += 1
            await tab.settle(_WAIT_FOR_PRESS)

        news = (tab.traffic.answers | tab.links) - self._known
        self._known |= news
        is_new_here = not tab.traffic.answers <= page.answers
        page.answers |= tab.traffic.answers

        kind = control["kind"]
        key = control["key"]
        page.presses[key] += 1
        if not kind:  # many were pressed, and none had to be waited for
            return bool(news)

        if news:
            self._fruitful_kinds.add(kind)
            page.in_vain[key] = 0
        else:
            page.in_vain[key] += 1

        tries = _TRIES_OF_A_CONTROL if hash(text) in page.texts else _TRIES_WITH_NEW_TEXT
        page.texts.add(hash(text))
        has_tries = page.in_vain[key] < tries and kind not in self._idle_kinds()
        may_bring_more = news or (has_tries and (is_new_here or control["leadsOn"]))
        if may_bring_more and page.presses[key] >= self._most_repeats:
            why = f"after {self._most_repeats} presses"
            tab.unreached[SkipReason.NOT_PRESSED] = _described(control["label"], why)
        elif may_bring_more and not away:
            await tab.call("repeat")
        elif not news:
            self._tries_in_vain[kind] += 1
            if kind in self._fruitful_kinds and page.in_vain[key] == page.presses[key]:
                self._pages_in_vain[key] += 1
        return bool(news)

    def _idle_kinds(self) -> list[str]:
        tried = (kind for kind, tries in self._tries_in_vain.items() if tries >= _TRIES_OF_A_KIND)
        return [kind for kind in tried if kind not in self._fruitful_kinds]


def _described(label: str, why: str) -> str:
    return f'"{label}", {why}' if label else f"one with no words, {why}"
