"""Which hosts are reached without the proxy."""

import pytest

from sitecrawl.download import proxies


@pytest.mark.parametrize(
    ("host", "no_proxy", "exempt"),
    [
        ("10.1.2.3", "a.test, 10.0.0.0/8", True),
        ("11.1.2.3", "10.0.0.0/8,2.3", False),
        ("[fd00::1]", "fd00::/8", True),
        ("www.a.test", ".A.test", True),
        ("a.test", "b.test a.test", True),
        ("nota.test", "a.test", False),
        ("a.test", "*", True),
        ("a.test", "", False),
    ],
)
def test_no_proxy(host, no_proxy, exempt):
    assert proxies.is_exempt(host, no_proxy) is exempt
