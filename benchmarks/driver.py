"""Times the driver suite against the mock, in multiples of pytest on one empty test.

    python benchmarks/driver.py [--rounds N]

The rounds interleave the commands, so load on the machine weighs on all of them. The exit code is
1 if the median ratio of the run without hooks is over the limit.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mockdriver import MockDriver

LIMIT = 10
_BASELINE = "pytest, one empty test"
_NO_HOOKS = "driver, no hooks, two nodes"


def timed(arguments: list[str], directory: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *arguments], cwd=directory, check=True, capture_output=True
    )
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 101), metavar="N")
    rounds = parser.parse_args().rounds
    with MockDriver() as mock, tempfile.TemporaryDirectory() as directory:
        Path(directory, "test_empty.py").write_text("def test_empty():\n    pass\n")
        nodes = ["--node-id=node-1", "--node-id=node-2"]
        commands = {
            _BASELINE: ["pytest", "-q", "test_empty.py"],
            _NO_HOOKS: ["conformance", "driver", f"--endpoint={mock.endpoint}", *nodes],
            "driver, self-test": ["conformance", "driver"],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds + 1):
            for name, arguments in commands.items():
                times[name].append(timed(arguments, directory))

    ratios = {}
    for name, seconds in times.items():
        # The first round only warms the caches.
        each = [ours / base for ours, base in zip(seconds, times[_BASELINE], strict=True)][1:]
        ratios[name] = statistics.median(each)
        print(
            f"{name:30}{statistics.median(seconds[1:]):6.2f} s{ratios[name]:6.1f}x"
            f"  ({min(each):.1f} to {max(each):.1f})"
        )
    return int(ratios[_NO_HOOKS] > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
