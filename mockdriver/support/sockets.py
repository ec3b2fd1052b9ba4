"""Folders for Unix sockets."""

import re
import tempfile
from pathlib import Path

# A socket's path holds about 100 bytes. Programs also read it as a URL, where `#`, `%` and `?` mean
# something, or as an item of a comma-separated list, and no way of escaping suits them all.
_FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,60}", re.ASCII)


def make_socket_folder(prefix: str) -> Path:
    """A new folder that only this user can enter: in TMPDIR if that is fit, and else in /tmp."""
    base = tempfile.gettempdir()
    fit = base if _FIT_FOR_SOCKETS.fullmatch(base) else "/tmp"
    return Path(tempfile.mkdtemp(prefix=prefix, dir=fit))
