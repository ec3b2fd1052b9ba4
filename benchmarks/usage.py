"""Runs a command, and samples the time, CPU and memory of all the processes under it."""

import contextlib
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu: dict[str, float]
    """Seconds, for "suite" (its Python processes) and "others"."""
    peak: Counter[str]
    """Bytes, for those two and for "all". A page that processes share is counted once."""


def measure(arguments: Sequence[str], directory: Path) -> Usage:
    """Run `csi-conformance`. The subject must not be written in Python."""
    began = time.monotonic()
    process = psutil.Popen(
        [sys.executable, "-m", "conformance", *arguments],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    latest: dict[int, tuple[str, float]] = {}
    peak: Counter[str] = Counter()
    while process.poll() is None:
        memory: Counter[str] = Counter()
        with contextlib.suppress(psutil.NoSuchProcess):
            for member in (process, *process.children(recursive=True)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    side = "suite" if member.name().startswith("python") else "others"
                    latest[member.pid] = side, sum(member.cpu_times()[:2])
                    memory[side] += member.memory_full_info().pss
        memory["all"] = memory.total()
        peak |= memory
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    if process.returncode not in (0, 1):
        raise SystemExit(f"csi-conformance {' '.join(arguments)} exited with {process.returncode}")
    cpu = {
        who: sum(used for side, used in latest.values() if side == who)
        for who in ("suite", "others")
    }
    return Usage(time.monotonic() - began, cpu, peak)
