"""The names that the package offers."""

import sitecrawl


def test_every_public_name_exists():
    assert all(getattr(sitecrawl, name) for name in sitecrawl.__all__)
