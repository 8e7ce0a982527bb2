"""The `sitecrawl` command, which works in any folder."""

from typing import NoReturn

from sitecrawl.cli import interrupts


def main() -> NoReturn:
    interrupts.exit_at_once()
    from sitecrawl.cli import dispatch  # only now, as the imports are most of the start-up

    dispatch.run()
