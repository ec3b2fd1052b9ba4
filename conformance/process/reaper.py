"""A program that cleans up after its parent, even one that was killed with SIGKILL.

It reads JSON lines of `[keep, item]`, where an item is a session's leader or a folder. When its
input closes, it kills and removes what is still listed. It loads no site packages, to stay small.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator


def kill_session(leader: int) -> None:
    """Kill its group and, on Linux, the session's other groups, such as the one `timeout` makes."""
    groups, killed = {leader}, set[int]()
    while groups:
        for group in groups:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)
        killed |= groups
        groups = set(_groups_of(leader)) - killed


def _groups_of(session: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
            with contextlib.suppress(OSError):
                if os.getsid(pid) == session:
                    yield os.getpgid(pid)


def main() -> None:
    listed: set[int | str] = set()
    for line in sys.stdin:
        keep, item = json.loads(line)
        if keep:
            listed.add(item)
        else:
            listed.discard(item)
    for leader in (item for item in listed if isinstance(item, int)):
        kill_session(leader)
    if folders := [item for item in listed if isinstance(item, str)]:
        time.sleep(0.5)  # What was just killed, and xdist's workers, may still be writing there.
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
