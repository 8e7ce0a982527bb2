"""Checking which pages a copy holds, by their words."""

from tests.support.running import contents
from tests.support.sprawl import prose


def assert_saved_once(out, seeds, besides=()):
    """Assert that each `prose(seed)` has one file to itself, and that the only other files are `besides`."""
    files = contents(out)
    holders = set()
    for seed in seeds:
        text = prose(seed).encode()
        names = [name for name, body in files.items() if text in body]
        assert len(names) == 1, f"the page {seed!r} is in {names}"
        assert names[0] not in holders, f"the page {seed!r} shares {names[0]} with another"
        holders.add(names[0])

    others = set(files) - holders
    assert others == set(besides), f"the other files are {sorted(others)}"
