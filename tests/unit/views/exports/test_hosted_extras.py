"""The rules that an export writes for web servers."""

import pytest

from sitecrawl.views.exports import hosted_extras


@pytest.mark.parametrize("rules", [hosted_extras.nginx_rules, hosted_extras.apache_rules])
def test_an_address_is_never_configuration(rules):
    text = "\n".join(rules([('/a";}\n$x %{y}', '/b";\n$x')], "/"))
    assert (
        '";}' not in text
        and "$x" not in text
        and "%{y}" not in text
        and "/b%22%3B%0A%24x" in text.replace("\\", "")
    )
