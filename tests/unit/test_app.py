"""The app's words for what the commands say, and its readings."""

import asyncio
import threading

import pytest

from sitecrawl.app import advice
from sitecrawl.app.readings import NotReady, Readings
from sitecrawl.views.archive.hit_pages import fragment_for, marked


@pytest.mark.parametrize(
    ("said", "shown", "remedy"),
    [
        ("The copy is whole; there is nothing more to do.", None, None),
        (
            "The copy is not whole: 3 URLs went unfetched; raise --max-pages N and run it again.",
            "The copy is not whole: 3 URLs went unfetched.",
            "limits",
        ),
        (
            "A reader will miss something: 2 pages lack a script. --complete gets all that can be had.",
            "A reader will miss something: 2 pages lack a script.",
            "complete",
        ),
        (
            "It may not be whole: a login is asked for (--cookies FILE); more. Add --report FILE.",
            "It may not be whole: a login is asked for; more.",
            None,
        ),
        ("cannot get http://a.test/x--y: no such host", "Cannot get http://a.test/x--y: no such host.", None),
    ],
)
def test_what_to_type_becomes_a_button(said, shown, remedy):
    assert advice.without_advice(said) == (shown or said)
    assert advice.remedy_for(said, has_browser=True) == remedy


def test_with_no_browser_the_remedy_needs_none():
    assert advice.remedy_for("--complete gets all that can be had.", has_browser=False) == "assets"


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("The Héron, a heron's herons", "heron", ["Héron", "heron"]),
        ("Die Straße hier", "STRASSE", ["Straße"]),
        ("東京の地図です", "地図", ["地図"]),
        ("a+b (c)", "(", []),
    ],
)
def test_words_are_marked_as_they_are_found(text, words, expected):
    pieces = marked(text, words)
    assert "".join(piece.text for piece in pieces) == text
    assert [piece.text for piece in pieces if piece.is_marked] == expected


def test_a_hit_is_found_by_its_phrase_or_else_its_word():
    assert fragment_for(marked("See the well-known mill", "well")) == "#:~:text=well%2Dknown%20mill&text=well"


def test_a_slow_reading_is_not_waited_for_and_an_earlier_one_may_stand_in():
    released = threading.Event()

    async def read():
        readings = Readings()
        assert await readings.get("key", 1, lambda: "first") == "first"
        with pytest.raises(NotReady):
            await readings.get("key", 2, lambda: released.wait(60) and "second")
        assert await readings.get("key", 2, lambda: "third", may_lag=True) == "first"
        released.set()
        while True:
            if await readings.get("key", 2, lambda: "third", may_lag=True) == "second":
                return

    asyncio.run(read())
