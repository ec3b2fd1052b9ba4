"""Times the driver suite, against the mock or on slow storage.

    python benchmarks/driver.py [--rounds N]
    python benchmarks/driver.py --action-seconds 2

The first is in multiples of pytest on one empty test. Its rounds interleave the commands, so load
on the machine weighs on all of them. The second is in actions of the tests' storage array, on
which each of four nodes takes one action at a time. The exit code is 1 if the run without hooks,
or without the extended rules, is over its limit.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from conformance.rules import rules_of
from mockdriver import MockDriver

LIMIT = 20
LIMIT_IN_ACTIONS = 60
_ROOT = Path(__file__).parents[1]
_IS_ATTACHED = """
import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1])
connection.request("GET", "/api/v1/attachments/" + "/".join(sys.argv[2:]))
sys.exit(connection.getresponse().status != 200)
"""
_BASELINE = "pytest, one empty test"
_NO_HOOKS = "driver, no hooks, two nodes"


def timed(arguments: list[str], directory: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", *arguments], cwd=directory, check=True, capture_output=True
    )
    return time.perf_counter() - start


def actions_taken(seconds: float, extended: bool) -> float:
    """For the extended rules, or for all the others."""
    serve = [sys.executable, "-m", "tests.support.drivers.storage_array", str(seconds)]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(serve, cwd=_ROOT, stdin=pipe, stdout=pipe, text=True) as array,
        tempfile.TemporaryDirectory() as directory,
    ):
        assert array.stdout
        url = array.stdout.readline().strip()
        driver = [sys.executable, str(_ROOT / "tests/support/drivers/array_driver.py"), "{backend}"]
        hook = [sys.executable, "-S", "-c", _IS_ATTACHED, urlsplit(url).netloc]
        command = [
            *("conformance", "driver", "-n4", f"--backend={url}"),
            f"--driver-command={shlex.join([*driver, 'slow'])}",
            f"--hook=is-attached={shlex.join(hook)}",
            *(f"--node-id={node}" for node in range(11, 15)),
        ]
        rules = [f"--rule={rule.id}" for rule in rules_of("driver") if rule.extended == extended]
        return timed([*command, *rules], directory) / seconds


def on_slow_storage(seconds: float) -> int:
    core = actions_taken(seconds, extended=False)
    print(f"without the extended rules{core:6.0f} actions", flush=True)
    # Their cases run alone, so their time adds to that of the others.
    print(f"with them                 {core + actions_taken(seconds, extended=True):6.0f} actions")
    return int(core > LIMIT_IN_ACTIONS)


def against_the_mock(rounds: int) -> int:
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 101), metavar="N")
    parser.add_argument("--action-seconds", type=float, metavar="SECONDS")
    given = parser.parse_args()
    if given.action_seconds:
        return on_slow_storage(given.action_seconds)
    return against_the_mock(given.rounds)


if __name__ == "__main__":
    sys.exit(main())
