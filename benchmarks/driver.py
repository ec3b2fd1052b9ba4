"""Times the driver suite, against the mock or on slow storage.

    python benchmarks/driver.py [--rounds N]
    python benchmarks/driver.py --action-seconds 2 [--pytest]

The first is in multiples of pytest on one empty test. Its rounds interleave the commands, so load
on the machine weighs on all of them. The second is in actions of the tests' storage array, on
which each of four nodes takes one action at a time. The exit code is 1 if a run is over its limit,
or if the estimate that it printed is out by more than a factor of two.
"""

import argparse
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from mockdriver import MockDriver

LIMIT = 20
LIMIT_IN_ACTIONS = 100
_ROOT = Path(__file__).parents[1]
_HOOK = """
import socket, sys
host, port = sys.argv[1].split(":")
with socket.create_connection((host, int(port))) as array:
    array.sendall(f"GET /api/v1/hooks/{'/'.join(sys.argv[2:])} HTTP/1.0\\r\\n\\r\\n".encode())
    sys.exit(b" 200 " not in array.recv(64))
"""
_HOOKS = ("is-attached", "detach", "delete-volume", "create-node", "delete-node", "stop-node")
_BASELINE = "pytest, one empty test"
_NO_HOOKS = "driver, no hooks, two nodes"


def timed(arguments: list[str], directory: str) -> tuple[float, str]:
    """Also returns what it printed."""
    start = time.perf_counter()
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr + done.stdout)
    return time.perf_counter() - start, done.stderr + done.stdout


def on_slow_storage(seconds: float, through_pytest: bool) -> int:
    serve = [sys.executable, "-m", "tests.support.drivers.storage_array", str(seconds)]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(serve, cwd=_ROOT, stdin=pipe, stdout=pipe, text=True) as array,
        tempfile.TemporaryDirectory() as directory,
    ):
        assert array.stdout
        url = array.stdout.readline().strip()
        driver = [sys.executable, str(_ROOT / "tests/support/drivers/array_driver.py"), "{backend}"]
        hook = shlex.join([sys.executable, "-S", "-c", _HOOK, urlsplit(url).netloc])
        options = [
            "require-complete",
            "require-extended",
            f"backend={url}",
            f"driver-command={shlex.join([*driver, 'slow', 'has-session'])}",
            *(f"hook={name}={hook} {name}" for name in _HOOKS),
            *(f"node-id={node}" for node in range(11, 15)),
        ]
        if through_pytest:
            command = ["pytest", "-s", "--pyargs", "conformance.driver"]
            command += [f"--csi-{option}" for option in options]
        else:
            command = ["conformance", "driver", *(f"--{option}" for option in options)]
        taken, printed = timed([*command, "-n4"], directory)
    estimate = re.search(r"should take about (\d+) min", printed)
    ratio = 60 * int(estimate[1]) / taken if estimate else 0
    print(f"a complete run: {taken:.0f} s, or {taken / seconds:.0f} actions")
    print(f"its estimate: {ratio:.2f} times that" if estimate else "it printed no estimate")
    return int(taken / seconds > LIMIT_IN_ACTIONS or not 0.5 <= ratio <= 2)


def against_the_mock(rounds: int) -> int:
    with MockDriver() as mock, tempfile.TemporaryDirectory() as directory:
        Path(directory, "test_empty.py").write_text("def test_empty():\n    pass\n")
        nodes = ["--node-id=node-1", "--node-id=node-2"]
        commands = {
            _BASELINE: ["pytest", "-q", "test_empty.py"],
            _NO_HOOKS: [
                "conformance",
                "driver",
                f"--endpoint={mock.endpoint}",
                *nodes,
                "--allow-partial",
            ],
            "driver, self-test": ["conformance", "driver"],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds + 1):
            for name, arguments in commands.items():
                times[name].append(timed(arguments, directory)[0])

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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 101), metavar="N")
    parser.add_argument("--action-seconds", type=float, metavar="SECONDS")
    parser.add_argument("--pytest", action="store_true", help="on slow storage, use pytest")
    given = parser.parse_args()
    if given.action_seconds:
        return on_slow_storage(given.action_seconds, given.pytest)
    return against_the_mock(given.rounds)


if __name__ == "__main__":
    sys.exit(main())
