"""Times the commands that should feel instant, from start to exit.

    python benchmarks/commands.py REPORT

REPORT is the folder of a whole run of the attacher suite. The large input has each of its cases ten
times. The exit code is 1 if that takes more than ten times as long, or --help is over its limit.
"""

import argparse
import compileall
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import conformance
import mockdriver
from conformance.history.jsonl import dump_lines
from conformance.report.saved import read_history

HELP_LIMIT = 3
"""In starts of a Python that imports click."""
_TIMES = 10
_ROUNDS = 3


def seconds(arguments: Sequence[object], folder: Path, rounds: int = _ROUNDS) -> float:
    """The median. A command that serves counts until its first line."""
    times = []
    for _ in range(rounds):
        began, argv = time.perf_counter(), [sys.executable, *map(str, arguments)]
        with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE) as process:
            assert process.stdout
            if "serve" in arguments:
                printed = process.stdout.readline()
                process.kill()
            else:
                printed = process.communicate()[0]
        times.append(time.perf_counter() - began)
        if not printed:
            raise SystemExit(f"{' '.join(argv)} printed nothing")
    return statistics.median(times)


def multiply(report: Path, folder: Path) -> None:
    folder.mkdir()
    for path in report.glob("cases/*/history.jsonl"):
        history = read_history(path)
        for number in range(_TIMES):
            name = history.header.case + f"-{number}" * bool(number)
            copy = replace(history, header=replace(history.header, case=name))
            (folder / f"{name}.jsonl").write_text("".join(dump_lines(copy)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path)
    report = parser.parse_args().report.absolute()
    for package in (conformance, mockdriver):  # As pip does.
        compileall.compile_dir(package.__path__[0], quiet=1)
    ours, pytest = ("-m", "conformance"), ("-m", "pytest", "-pno:cacheprovider")
    commands: dict[str, Sequence[object]] = {
        "bare": ("-c", "import click; print(click)"),
        "--help": (*ours, "--help"),
        "rules": (*ours, "rules"),
        "cases": (*ours, "cases"),
        "check": (*ours, "check", report, "--report-dir=small"),
        "check, large": (*ours, "check", "histories", "--report-dir=large"),
        "compare": (*ours, "compare", "small", "small"),
        "compare, large": (*ours, "compare", "large", "large"),
        "the mock's start": ("-m", "mockdriver", "serve", "--endpoint=csi.sock"),
        "empty pytest run": (*pytest, "empty"),
        "the same without our plugin": (*pytest, "empty", "-pno:csi_conformance"),
    }
    took = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        multiply(report, folder / "histories")
        (folder / "empty").mkdir()
        for what, arguments in commands.items():
            took[what] = seconds(arguments, folder, 1 if what == "check, large" else _ROUNDS)
            print(f"{what:28} {took[what]:6.2f} s")
    scales = all(took[f"{what}, large"] <= _TIMES * took[what] for what in ("check", "compare"))
    return int(not scales or took["--help"] > HELP_LIMIT * took["bare"])


if __name__ == "__main__":
    raise SystemExit(main())
