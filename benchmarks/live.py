"""Times a run against a live attacher, through the command and through pytest.

    python benchmarks/live.py PATH/TO/csi-attacher [WAY...] [--attacher-arg=A] [--suite-arg=A]

The ways run side by side, since they mostly wait. They share a control plane, and each has its own
mock and attacher, which keeps its default flags. The exit code is 1 if a run fails, or if `command`
or `pytest-n10` misses the limits.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.control_plane import control_plane
from conformance.process.children import Child, private_directory
from conformance.rules import RULES
from mockdriver import Config, MockDriver

SECONDS_LIMIT = 150
FEWEST_RULES = 26
_COMMAND = ["-m", "conformance", "attacher"]
_PYTEST = ["-m", "pytest", "--pyargs", "conformance.attacher", "-p", "no:cacheprovider"]
WAYS = {
    "command": _COMMAND,
    "pytest-n10": [*_PYTEST, "-n", "10"],
    "restart-hook": _COMMAND,
    "long": [*_COMMAND, "--long"],
    "pytest": _PYTEST,
}
_LIMITED = ("command", "pytest-n10")
_KEEP_RUNNING = 'while :; do "$@" & echo $! >pid; wait; sleep 1; done'
"""Starts the attacher again whenever it is killed, as a kubelet would."""


def run(way: str, folder: Path, kubeconfig: Path, options: argparse.Namespace) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    with MockDriver(Config(name=f"{folder.name}.csi-conformance.example")) as mock:
        settings = [f"--kubeconfig={kubeconfig}", f"--mock-control={mock.control}"]
        settings += [f"--report-dir={folder / 'report'}", *options.suite_arg]
        if way == "restart-hook":
            kill = ["sh", "-c", 'kill -KILL "$(cat "$0")"', str(folder / "pid")]
            settings.append(f"--hook=restart-attacher={shlex.join(kill)}")
        if way.startswith("pytest"):
            settings = [f"--csi-{setting[2:]}" for setting in settings]
        flags = [f"--csi-address={mock.endpoint}", f"--kubeconfig={kubeconfig}"]
        argv = [str(options.binary.absolute()), *flags, *options.attacher_arg]
        with ExitStack() as stack, (folder / "output").open("w") as output:
            kept = ["sh", "-c", _KEEP_RUNNING, "sh", *argv]
            stack.callback(Child(kept, folder / "attacher.log", folder).kill)
            began = time.monotonic()
            suite = [sys.executable, *WAYS[way], *settings]
            code = subprocess.call(suite, cwd=folder, stdout=output, stderr=output)
            seconds = time.monotonic() - began
    if not (report := folder / "report" / "report.json").exists():
        print(f"{way}: exit {code}\n{(folder / 'output').read_text()}")
        return False
    rules = json.loads(report.read_text())["rules"]
    required = {r["id"]: r["outcome"] for r in rules if RULES[r["id"]].profile != "strict"}
    judged = sum(outcome in ("pass", "fail") for outcome in required.values())
    wrong = [f"{id}: {how}" for id, how in required.items() if how in ("fail", "inconclusive")]
    coverage = f"{judged} of {len(required)} required rules judged"
    print(f"{way:13}{seconds:5.0f} s, exit {code}", coverage, *wrong, sep="; ", flush=True)
    within_limits = seconds <= SECONDS_LIMIT and judged >= FEWEST_RULES
    return code == 0 and (way not in _LIMITED or within_limits)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    parser.add_argument("ways", nargs="*", help=f"of {', '.join(WAYS)}; default: each once")
    parser.add_argument("--attacher-arg", action="append", default=[])
    parser.add_argument("--suite-arg", action="append", default=[], help="as the command spells it")
    parser.add_argument("--kubernetes", help="the control plane's version")
    parser.add_argument("--keep", type=Path, help="a folder for the reports and logs")
    options = parser.parse_args()
    if unknown := set(options.ways) - WAYS.keys():
        parser.error(f"no such way: {', '.join(unknown)}")
    ways = options.ways or list(WAYS)
    programs = control_plane_programs(Cache(), options.kubernetes)
    with ExitStack() as stack:
        plane = stack.enter_context(control_plane(programs))
        directory = stack.enter_context(private_directory())
        plane.credentials.write_kubeconfig(kubeconfig := directory / "kubeconfig", plane.server)
        root = options.keep.absolute() if options.keep else directory
        pool = stack.enter_context(ThreadPoolExecutor(len(ways)))
        runs = [
            pool.submit(run, way, root / f"{way}-{number}", kubeconfig, options)
            for number, way in enumerate(ways)
        ]
        return int(not all([each.result() for each in runs]))  # noqa: C419


if __name__ == "__main__":
    raise SystemExit(main())
