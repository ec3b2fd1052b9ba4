"""Keeps the machine's trouble, such as a full disk, from looking like the subject's."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from conformance.errors import SetupError

_MIN_FREE_BYTES = 4 * 1024 * 1024


@contextmanager
def machine_errors() -> Iterator[None]:
    """Raise a `SetupError` for an error of the system, or if TMPDIR filled up during the block."""
    folder = Path(tempfile.gettempdir())
    try:
        yield
    except Exception as error:
        require_room(folder)
        if isinstance(error, OSError):
            raise SetupError(os_problem(error)) from None
        raise
    require_room(folder)


def default_workers(per_core: int = 3) -> int:
    """Cases mostly wait, so more than one a core pays. Each worker costs up to 130 MB."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(per_core * (cores or 1), 12)


def os_problem(error: OSError) -> str:
    where = f" on {error.filename}" if error.filename else ""
    return f"the operating system reported an error{where}: {error.strerror or error}"


def require_room(folder: Path) -> None:
    usage = shutil.disk_usage(folder)
    if usage.free < _MIN_FREE_BYTES <= usage.total:  # Some file systems report no size at all.
        raise disk_full(folder) from None


def disk_full(folder: Path) -> SetupError:
    return SetupError(f"the disk that holds {folder} is full; make room, or set TMPDIR")


def tolerate_unwritable_stderr() -> None:
    """Progress and messages that cannot be written are lost, and the exit code stays true."""
    if (stream := sys.stderr) is sys.__stderr__ and stream is not None:
        raw = _Forgiving(stream.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(raw, stream.encoding, "backslashreplace", write_through=True)


class _Forgiving(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes
