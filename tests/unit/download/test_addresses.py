"""Which IP addresses are public."""

import pytest

from sitecrawl.download.addresses import is_public


@pytest.mark.parametrize(
    ("addresses", "public"),
    [
        ("127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1", False),
        ("::1 :: fe80::1%lo fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1::", False),
        ("1.2.3.4 2a00::1 64:ff9b::102:304", True),
    ],
)
def test_which_addresses_are_public(addresses, public):
    assert [address for address in addresses.split() if is_public(address) != public] == []
