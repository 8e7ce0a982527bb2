"""First-in, first-out queues of URLs whose middles lie in a temporary file."""

import json
import os
import tempfile
from collections import deque
from functools import cached_property
from typing import IO

from sitecrawl.model.errors import writing
from sitecrawl.model.urls import Url

CHUNK = 1000  # URLs


class Overflow:
    """One file for all the queues of a crawl. It is made when first needed, and vanishes with the process."""

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def write(self, chunk: list[Url]) -> int:
        with writing(tempfile.gettempdir()):
            place = self._file.seek(0, os.SEEK_END)
            self._file.write(json.dumps(chunk).encode() + b"\n")
            self._file.flush()
        return place

    def read(self, place: int) -> list[Url]:
        self._file.seek(place)
        return list(json.loads(self._file.readline()))

    def close(self) -> None:
        if "_file" in vars(self):
            self._file.close()


class UrlQueue:
    """Holds at most two chunks in memory."""

    __slots__ = ("_head", "_middle", "_overflow", "_tail")

    def __init__(self, overflow: Overflow) -> None:
        self._overflow, self._middle = overflow, deque[int]()
        self._head: list[Url] = []  # in reverse
        self._tail: list[Url] = []

    def push(self, url: Url) -> None:
        self._tail.append(url)
        if len(self._tail) >= CHUNK:
            self._middle.append(self._overflow.write(self._tail))
            self._tail = []

    def peek(self) -> Url | None:
        if not self._head and self._middle:
            self._head = self._overflow.read(self._middle.popleft())[::-1]
        elif not self._head:
            self._head, self._tail = self._tail[::-1], []
        return self._head[-1] if self._head else None

    def pop(self) -> Url | None:
        return self._head.pop() if self.peek() else None
