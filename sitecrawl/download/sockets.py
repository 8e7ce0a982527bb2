"""How many connections a run may hold, so that it never runs out of file handles."""

import errno
import sys

_MOST = 500  # select(), which Windows has, fails above 512
_OTHER_FILES = 32


def allowance() -> int:
    """Return the number of sockets, busy and idle together."""
    if sys.platform == "win32":
        return _MOST
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST if limit < 0 else max(4, min(_MOST, (limit - _OTHER_FILES) * 3 // 4))


def ran_out(error: Exception) -> bool:
    """Return whether an error says that no file handle is left."""
    return getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE)
