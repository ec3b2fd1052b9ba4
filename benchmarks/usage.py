"""Runs a command, and samples the time, CPU and memory of all the processes under it."""

import compileall
import contextlib
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

import conformance
import mockdriver

_MEMORY_EVERY = 5
"""Reading the memory at every sample would take a tenth of a core from the command."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu: dict[str, float]
    """Seconds, for "others" and "suite": its Python processes, and whatever no sample caught."""
    peak: Counter[str]
    """Bytes, for those two and for "all". A page that processes share is counted once."""


def measure(arguments: Sequence[str], directory: Path) -> Usage:
    """Run `csi-conformance`. The subject must not be written in Python."""
    # As pip does. Under PYTHONDONTWRITEBYTECODE, every process would compile a checkout anew.
    for package in (conformance, mockdriver):
        compileall.compile_dir(package.__path__[0], quiet=1)
    began, used_before = time.monotonic(), _cpu_of_ended_children()
    process = psutil.Popen(
        [sys.executable, "-m", "conformance", *arguments],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    others: dict[int, float] = {}
    peak: Counter[str] = Counter()
    samples = 0
    while process.poll() is None:
        samples += 1
        memory: Counter[str] = Counter()
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in (process, *process.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    side = "suite" if member.name().startswith("python") else "others"
                    if member.ppid() == process.pid:
                        # A worker's attachers are too brief to sample, so they count once ended.
                        times = member.cpu_times()
                        others[member.pid] = sum(times[2:4] if side == "suite" else times[:2])
                    if samples % _MEMORY_EVERY == 0:
                        memory[side] += member.memory_full_info().pss
        memory["all"] = memory.total()
        peak |= memory
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    if process.returncode not in (0, 1):
        raise SystemExit(f"csi-conformance {' '.join(arguments)} exited with {process.returncode}")
    seconds, theirs = time.monotonic() - began, sum(others.values())
    cpu = {"suite": _cpu_of_ended_children() - used_before - theirs, "others": theirs}
    return Usage(seconds, cpu, peak)


def _cpu_of_ended_children() -> float:
    return sum(psutil.Process().cpu_times()[2:4])
