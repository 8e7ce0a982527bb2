"""`max_rate`: one limit on the bytes a second of all of a run's downloads."""

from time import monotonic

# Seconds' worth of bytes that may be taken at once after a pause. With less, each small page would wait.
_BURST = 0.1


class Bandwidth:
    """Says how long to wait before reading on. While nothing is read, the server is held up in turn."""

    def __init__(self, rate: int | None) -> None:
        self._rate = rate
        self._due = 0.0  # when all that has been taken so far would have come at the rate

    def take(self, size: int) -> None:
        if self._rate:
            self._due = max(self._due, monotonic() - _BURST) + size / self._rate

    def wait(self) -> float:
        """Return the seconds until more may be taken."""
        return max(0.0, self._due - monotonic()) if self._rate else 0.0
