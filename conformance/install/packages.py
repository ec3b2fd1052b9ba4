"""A conda package that the suite needs, and the versions of its programs."""

import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import SetupError
from conformance.install.cache import Cache


@dataclass(frozen=True, slots=True)
class Package:
    """A conda package, and the programs to keep from it."""

    name: str
    programs: tuple[str, ...]
    """The first must be there, and must print its version when given `version_argument`."""
    elsewhere: str
    """What to do on a platform for which the channel lacks it."""
    series: tuple[int, ...] = ()
    """What its version must start with."""
    oldest: tuple[int, ...] = ()
    version_argument: str | None = "--version"
    """None for a program that must never be run outside its sandbox."""

    def accepts(self, version: str) -> bool:
        numbers = version_numbers(version)
        return (
            bool(numbers) and numbers[: len(self.series)] == self.series and numbers >= self.oldest
        )

    def versions_folder(self, cache: Cache) -> Path:
        """The folder of its versions. Machines of several kinds may share one cache."""
        return cache.root / "programs" / f"{platform.system()}-{platform.machine()}" / self.name

    def __str__(self) -> str:
        return f"{self.name} {'.'.join(map(str, self.series))}".strip()


def version_numbers(version: str) -> tuple[int, ...]:
    """Empty for anything but a plain release, so that a pre-release is never chosen."""
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})*", version):
        return ()
    return tuple(map(int, version.split(".")))


def run_program(
    program: Path, arguments: list[str], seconds: int, env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            env=env,
        )
    except OSError as error:
        raise SetupError(f"cannot run {program}: {error.strerror}") from None


def program_version(program: Path, argument: str = "--version") -> str:
    """Ask a program for its version, which also shows that it runs on this machine."""
    try:
        done = run_program(program, [argument], 120)
    except subprocess.TimeoutExpired:
        raise SetupError(f"`{program} {argument}` did not end") from None
    if done.returncode or not (version := re.search(r"[0-9]+\.[0-9]+\.[0-9]+", done.stdout)):
        said = (done.stderr + done.stdout).strip()[-300:]
        raise SetupError(f"`{program} {argument}` gave no version (exit {done.returncode}): {said}")
    return version[0]
