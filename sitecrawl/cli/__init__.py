"""The `sitecrawl` command, which works in any folder."""

import gc
from typing import NoReturn

from sitecrawl.cli import interrupts

# New objects between runs of the garbage collector, and runs between those over older objects. With the
# usual 700, it would run some hundred times during the imports alone.
GC_THRESHOLDS = (20_000, 20, 20)


def main() -> NoReturn:
    interrupts.exit_at_once()
    gc.set_threshold(*GC_THRESHOLDS)

    from sitecrawl.cli import dispatch  # only now, as the imports are most of the start-up

    dispatch.run()
