"""Whether a program that was taken out of its image can start on this machine."""

import os
import platform
import shutil
import struct
import subprocess
from pathlib import Path
from typing import BinaryIO

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}
_ELF_MACHINES = {3: "386", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "amd64", 183: "arm64"}
_PT_INTERP = 3


def this_platform() -> str:
    """In the words of an image's configuration, such as `linux/amd64`."""
    machine = platform.machine().lower()
    return f"{platform.system().lower()}/{_ARCHITECTURES.get(machine, machine)}"


def obstacle(program: Path) -> str | None:
    """What keeps it from starting, to follow "its entry point"."""
    with program.open("rb") as file:
        start = file.read(256)
        if start.startswith(b"#!"):
            return _script_obstacle(os.fsdecode(start[2:].partition(b"\n")[0]))
        if not start.startswith(b"\x7fELF"):
            return "is neither a Linux program nor a script"
        try:
            machine, loader = _read_elf(file, start)
        except (struct.error, OverflowError, ValueError, OSError):
            return "is a damaged program"
    here = this_platform()
    built_for = f"linux/{_ELF_MACHINES.get(machine, f'machine {machine}')}"
    if built_for != here and here.partition("/")[2] in _ELF_MACHINES.values():
        return f"is built for {built_for}, and this machine is {here}"
    return _loader_obstacle(program, loader) if loader else None


def _script_obstacle(line: str) -> str | None:
    interpreter, *arguments = [word for word in line.replace("\t", " ").split(" ") if word] or [""]
    needed = [interpreter]
    if Path(interpreter).name == "env":
        needed += [word for word in arguments if not word.startswith("-") and "=" not in word][:1]
    for name in needed:
        if "\0" in name or not shutil.which(name):
            return f"is a script for the interpreter {name}, which this machine lacks"
    return None


def _loader_obstacle(program: Path, loader: str) -> str | None:
    if not (loader.startswith("/") and shutil.which(loader)):
        return f"needs the dynamic loader {loader}, which this machine lacks"
    if not Path(loader).name.startswith("ld"):
        return f"names {loader} as its dynamic loader, which is not one"
    listing = subprocess.run(
        [loader, "--list", program],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if listing.returncode:
        said = listing.stderr.replace(f"{program}: ", "").strip()[:300]
        return f"needs libraries that this machine lacks ({said})"
    return None


def _read_elf(file: BinaryIO, start: bytes) -> tuple[int, str]:
    """The machine that it is for, and its dynamic loader if it has one."""
    order, wide = "<" if start[5:6] == b"\1" else ">", start[4:5] == b"\2"
    header = order + ("18xH12xQ14xHH" if wide else "18xH8xI10xHH")
    segment = struct.Struct(order + ("I4xQ16xQ" if wide else "II8xI"))
    machine, table, entry_size, entries = struct.unpack_from(header, start)
    for number in range(entries):
        file.seek(table + number * entry_size)
        kind, offset, size = segment.unpack(file.read(segment.size))
        if kind == _PT_INTERP:
            file.seek(offset)
            return machine, os.fsdecode(file.read(min(size, 4096)).partition(b"\0")[0])
    return machine, ""
