"""Repairing an HTTP response as its bytes arrive."""

import asyncio
import random

import pytest
from aiohttp.client_proto import ResponseHandler

from sitecrawl.download.header_repair import HeaderRepair
from tests.support.sloppy_answers import SAY_HI, TWO


@pytest.mark.parametrize("answer", [*SAY_HI, b"HTTP/1.1 304 Not Modified\r\n" + TWO + b"\r\nhi"])
def test_it_makes_no_difference_how_the_bytes_arrive(answer):
    for seed in range(50):
        cuts, mender = sorted(random.Random(seed).sample(range(len(answer)), 6)), HeaderRepair()
        pieces = [answer[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert b"".join(map(mender.feed, pieces)) == HeaderRepair().feed(answer)


async def parsed(answer):
    """Return the status and the body that aiohttp reads from a connection that sends this and closes."""
    connection = ResponseHandler(asyncio.get_running_loop())
    connection.set_response_params(read_until_eof=True)
    connection.data_received(answer)
    connection.connection_lost(None)

    head, body = await connection.read()
    while head.code < 200:
        head, body = await connection.read()
    return head.code, await body.read()


@pytest.mark.parametrize("answer", SAY_HI)
def test_what_a_browser_takes_is_read_once_it_is_repaired(answer):
    repaired = HeaderRepair().feed(answer)
    assert asyncio.run(parsed(repaired)) == (200, b"hi")
