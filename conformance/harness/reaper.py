"""A program that cleans up after its parent, even one that was killed with SIGKILL.

It reads JSON lines of `[keep, item]`, where an item is a process group or a folder. When its input
closes, it kills and removes what is still listed. It runs with no site packages, to stay small.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import time


def main() -> None:
    listed: set[int | str] = set()
    for line in sys.stdin:
        keep, item = json.loads(line)
        if keep:
            listed.add(item)
        else:
            listed.discard(item)
    for group in (item for item in listed if isinstance(item, int)):
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    if folders := [item for item in listed if isinstance(item, str)]:
        time.sleep(0.5)  # What was just killed, and xdist's workers, may still be writing there.
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
