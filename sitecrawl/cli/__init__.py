"""The `sitecrawl` command, which works in any folder."""

import gc
from typing import NoReturn

from sitecrawl.cli import interrupts


def main() -> NoReturn:
    interrupts.exit_at_once()
    gc.set_threshold(20_000, 20, 20)  # the usual would collect some hundred times during the imports alone
    from sitecrawl.cli import dispatch  # only now, as the imports are most of the start-up

    dispatch.run()
