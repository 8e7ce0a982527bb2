"""Repairing an HTTP response as its bytes arrive."""

import random

import pytest

from sitecrawl.download.header_repair import HeaderRepair
from tests.support.sloppy_answers import SAY_HI, TWO


@pytest.mark.parametrize("answer", [*SAY_HI, b"HTTP/1.1 304 Not Modified\r\n" + TWO + b"\r\nhi"])
def test_it_makes_no_difference_how_the_bytes_arrive(answer):
    for seed in range(50):
        cuts, mender = sorted(random.Random(seed).sample(range(len(answer)), 6)), HeaderRepair()
        pieces = [answer[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert b"".join(map(mender.feed, pieces)) == HeaderRepair().feed(answer)
