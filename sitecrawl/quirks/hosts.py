"""What each hosting service makes of a `_redirects` file, by its own documentation."""

from typing import NamedTuple


class Host(NamedTuple):
    """One service that reads the file."""

    name: str
    on_a_query: str = ""  # what it does with a file that has rules with a query, as the user is told
    most_rules: int | None = None
    most_bytes: int | None = None


HOSTS = (
    Host("Netlify"),
    Host("Cloudflare Pages", "passes over the rules with a query", most_rules=2000),
    Host(
        "GitLab Pages", "ignores all of it, as some rules have a query", most_rules=1000, most_bytes=64 * 1024
    ),
)
