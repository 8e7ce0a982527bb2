"""The password from the start URL, and the headers that may hold a secret."""

import base64

from sitecrawl.model import urls

SECRET_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie", "set-cookie2"})


def authorization(start: urls.Start | None, url: str) -> str | None:
    """Return the header for a request to the site. A password given for https never goes over http."""
    if not start or not start.login or (start.url.startswith("https") and not url.startswith("https")):
        return None
    return "Basic " + base64.b64encode(":".join(start.login).encode()).decode()
