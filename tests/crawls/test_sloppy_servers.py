"""Answers that break HTTP's rules. Each result is what Chromium makes of the same bytes."""

import socketserver
import threading

import pytest

import sitecrawl
from tests.support.loopback import Served, a
from tests.support.running import NO_RETRIES
from tests.support.sloppy_answers import OK, TWO


def save_answer(answer, out):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(answer)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            start = f"127.0.0.1:{server.server_address[1]}"
            return sitecrawl.save(start, out=out, settings=NO_RETRIES | {"ROBOTSTXT_OBEY": False})
        finally:
            server.shutdown()


def test_what_a_browser_takes_is_saved(out):
    answer = OK + TWO + TWO + b"No colon\r\n\r\nhi, and more than was announced"
    assert save_answer(answer, out).front_page.read_bytes() == b"hi"


@pytest.mark.parametrize(
    "answer", [OK + TWO + b"Content-Length: 3\r\n\r\nhi!", OK + TWO + b"\r\nh", b"SSH-2.0\r\n"]
)
def test_what_it_refuses_is_not(answer, out):
    with pytest.raises(sitecrawl.CrawlError, match="cannot get"):
        save_answer(answer, out)


@pytest.mark.parametrize("odd", ["\x01", "\xff", "\x7f"])
def test_odd_bytes_in_a_header_that_is_sent_back(site, save, odd):
    headers = {"ETag": f'"{odd}"', "Set-Cookie": f"id=a{odd}b", "Last-Modified": odd}
    site.update({"/": Served(a("/two"), headers=headers), "/two": "two"})
    assert [save().counts["pages"] for _ in range(2)] == [2, 2]
