"""Starting the `sitecrawl` command, or another of its modules, as a child process."""

import os
import sys
from pathlib import Path


def command(*words: str, module: str = "sitecrawl") -> list[str]:
    """-P keeps Python from importing from the working folder, which may be a saved site."""
    return [sys.executable, "-P", "-m", module, *words]


def environment(**added: str) -> dict[str, str]:
    """Return the environment in which a child finds this very package, installed or not."""
    package_parent = str(Path(__file__).parents[1])
    python_path = os.pathsep.join(filter(None, [package_parent, os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": python_path, "PYTHONIOENCODING": "utf-8", **added}
