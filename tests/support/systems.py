"""What the tests do differently on Windows."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.running import PROJECT

WINDOWS = sys.platform == "win32"
# On Windows, any signal ends a process at once, and is then its exit code.
KILL = signal.SIGTERM if WINDOWS else signal.SIGKILL
KILLED = KILL if WINDOWS else -KILL

# Runs a module, in which it raises the signal of Ctrl-C once a file appears.
_AWAIT_CTRL_C = """
import os, runpy, signal, sys, threading, time
def watch(flag):
    while not os.path.exists(flag):
        time.sleep(0.02)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=watch, args=[sys.argv.pop(1)], daemon=True).start()
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


def is_wine():
    return WINDOWS and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


def needs(what):
    """Mark a test that needs what Windows lacks."""
    return pytest.mark.skipif(WINDOWS, reason=f"Windows has no {what}")


@contextmanager
def interruptible(command, **options):
    """Start `python -m …`. Yield its process, and a function that presses Ctrl-C there.

    Windows would send the real key to every process of the console, and so to the tests too.
    """
    with tempfile.TemporaryDirectory() as folder:
        flag = Path(folder, "pressed")
        if WINDOWS:
            command = [sys.executable, "-c", _AWAIT_CTRL_C, flag, *command[2:]]
        with subprocess.Popen(command, cwd=PROJECT, **options) as process:
            yield process, flag.touch if WINDOWS else lambda: process.send_signal(signal.SIGINT)


def has_ended(process_id):
    try:
        if WINDOWS:
            import _winapi

            handle = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, process_id)
            return _winapi.GetExitCodeProcess(handle) != _winapi.STILL_ACTIVE
        os.kill(process_id, 0)
    except OSError:
        return True
    return False


def with_files_up_to(size):
    """Return the function by which a child process can write no larger file."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def make_symlink(link, target):
    try:
        link.symlink_to(target)
    except OSError:
        pytest.skip("symbolic links need a privilege")
    if not os.path.islink(link):
        pytest.skip("Wine makes no symbolic links")
