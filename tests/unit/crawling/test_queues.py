"""The order in which queued URLs are handed out."""

import math

import pytest

from sitecrawl.crawling.queues import CHUNK, HostQueues, UrlQueue
from sitecrawl.model.kinds import Kind
from sitecrawl.model.records import Hint, State, UrlRecord
from sitecrawl.model.scratch import Scratch


def numbered_urls(count):
    return [f"http://a.test/{n}" for n in range(count)]


@pytest.mark.parametrize("count", [0, 1, CHUNK - 1, CHUNK, 2 * CHUNK, 3 * CHUNK + 7])
def test_urls_leave_in_the_order_in_which_they_came(count):
    chunks = Scratch()
    queue = UrlQueue(chunks)
    urls = numbered_urls(count)
    for url in urls:
        queue.push(url)

    assert len(chunks.counts()) == count // CHUNK
    assert list(iter(queue.pop, None)) == urls
    assert chunks.counts() == {}


def test_the_order_holds_when_urls_leave_while_others_come():
    queue = UrlQueue(Scratch())
    urls = numbered_urls(6 * CHUNK)
    popped = []
    for n, url in enumerate(urls):
        queue.push(url)
        if n % 5 == 0:
            popped.append(queue.pop())

    popped.extend(iter(queue.pop, None))
    assert popped == urls


def test_peek_leaves_the_url_in_the_queue():
    queue = UrlQueue(Scratch())
    queue.push("http://a.test/")
    assert queue.peek() == "http://a.test/"
    assert queue.pop() == "http://a.test/"
    assert queue.peek() is None


def page(address, depth=1, hint=None):
    return UrlRecord(f"http://{address}", Kind.LINK, depth, hint=hint)


def asset(address, depth=1):
    return UrlRecord(f"http://{address}", Kind.ASSET, depth)


def queued(records, per_host=100):
    by_url = {record.url: record for record in records}
    queues = HostQueues(per_host, by_url.get, Scratch())
    for record in records:
        queues.push(record)
    return queues


def hand_out(queues, deepest=math.inf):
    """Take all that may go out now, as the frontier does, and return the addresses."""
    addresses = []
    while record := queues.pop(deepest):
        record.state = State.ACTIVE
        addresses.append(record.url.removeprefix("http://"))
    return addresses


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (asset("a.test/i.gif", depth=9), page("a.test/", depth=0)),
        (page("a.test/near", depth=1), page("a.test/far", depth=2)),
        (page("a.test/far", depth=99), page("a.test/login", hint=Hint.NOFOLLOW)),
        (page("a.test/?a=1", depth=9, hint=Hint.VARIANT), page("a.test/?a=1&b=2", hint=Hint.VARIANT)),
        (page("a.test/listed", hint=Hint.LISTED), page("a.test/far", depth=2)),
    ],
    ids=["assets", "depth", "likely junk", "fewer parameters", "a hint that is not of junk"],
)
def test_which_of_two_goes_first(first, second):
    queues = queued([second, first])
    assert queues.pop(math.inf) is first
    assert queues.pop(math.inf) is second


def test_hosts_take_turns():
    addresses = ["a.test/1", "a.test/2", "a.test/3", "b.test/1", "b.test/2", "c.test/1"]
    queues = queued([page(address) for address in addresses])
    assert hand_out(queues) == ["a.test/1", "b.test/1", "c.test/1", "a.test/2", "b.test/2", "a.test/3"]


def test_a_full_host_waits_for_an_answer_and_holds_up_no_other():
    records = [page("a.test/1"), page("a.test/2"), page("b.test/1")]
    queues = queued(records, per_host=1)
    assert hand_out(queues) == ["a.test/1", "b.test/1"]

    queues.count_back(records[0])
    assert hand_out(queues) == ["a.test/2"]


def test_a_page_that_is_too_deep_waits():
    queues = queued([page("a.test/far", depth=3), page("b.test/near", depth=2)])
    assert hand_out(queues, deepest=2) == ["b.test/near"]
    assert hand_out(queues, deepest=3) == ["a.test/far"]


def test_a_record_that_has_moved_up_goes_out_once():
    moved = page("a.test/moved", depth=3)
    queues = queued([page("a.test/other", depth=2), moved])
    moved.depth = 1
    queues.push(moved)
    assert hand_out(queues) == ["a.test/moved", "a.test/other"]
