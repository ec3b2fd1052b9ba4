"""The back end on disk, so that what the mock has acknowledged survives a kill.

The file is JSON Lines: a header, the whole state, and then a line for each save, with only the
objects that changed. So a save costs the same however many volumes there are. A kill can cut the
last line short; its call was never answered, and the line is ignored. At each start, and when the
file has doubled, the whole state is written to a new file, which is renamed over the old one.

There is no fsync: the file must outlive the process, not a power cut.
"""

import codecs
import fcntl
import os
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from mockdriver.plugin.backend import MockBackend, StoredSnapshot, StoredVolume
from mockdriver.support.errors import InputError

HEADER = b'{"format":"csi-mockdriver-state","version":2}'
SLACK_BYTES = 1024 * 1024
"""The file may grow by this much more than double, so that a small one is not always rewritten."""


class _StateLine(BaseModel):
    """One line. An object that is None was deleted."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    last_serial: int
    nodes: list[str] | None = None
    """All the nodes, if any changed."""
    volumes: dict[str, StoredVolume | None] = {}
    snapshots: dict[str, StoredSnapshot | None] = {}


class _Version1(BaseModel):
    """The earlier format: one JSON object, whose volumes had the paths of one Node service."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    version: Literal[1]
    last_serial: int
    nodes: list[str]
    volumes: list[dict[str, Any]]

    def upgraded(self) -> _StateLine:
        for volume in self.volumes:
            paths = {key: volume.pop(key, {}) for key in ("staged", "targets")}
            volume["mounts"] = {"": paths} if any(paths.values()) else {}
        volumes = {volume["id"]: volume for volume in self.volumes}
        return _StateLine.model_validate(
            {"last_serial": self.last_serial, "nodes": self.nodes, "volumes": volumes}
        )


class StateFile:
    """Locks the file from `load` to `close`. Raises `InputError`."""

    def __init__(self, path: Path, backend: MockBackend) -> None:
        self._shown = path
        self._path = Path(os.path.realpath(path))
        self._backend = backend
        self._file: BinaryIO | None = None
        self._size = 0
        self._rewrite_at = 0

    def load(self) -> bool:
        """Fill the empty back end. False if nothing has been saved yet."""
        try:
            state = _read(self._lock())
            if state:
                self._restore(state)
        except OSError as error:
            verb = "read" if os.access(self._path, os.F_OK) else "write"
            raise self._cannot(verb, error) from None
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"state file {self._shown} is damaged, or is not one of csi-mockdriver's; "
                "move it away to start afresh"
            ) from None
        return state is not None

    def save(self) -> None:
        """Write what is unsaved. After a failure it is still unsaved."""
        try:
            # If someone has removed, replaced or cut the file, it is written anew.
            as_left = os.fstat(self._lock().fileno()).st_size == self._size > 0
            if not (as_left and self._append()):
                self._rewrite()
        except OSError as error:
            raise self._cannot("write", error) from None
        self._backend.unsaved.clear()
        if self._size > self._rewrite_at:
            self._rewrite_at += self._rewrite_at // 2  # when to try again, should this fail
            with suppress(OSError):
                self._rewrite()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                if self._holds_path() and self._path.stat().st_size == 0:
                    self._path.unlink()  # made only to be locked, by a mock that failed to start
            self._file.close()
            self._file = None

    def _lock(self) -> BinaryIO:
        while not self._holds_path():  # again if its owner replaced it before we got the lock
            self.close()
            self._size = 0
            if self._path.exists() and not self._path.is_file():
                raise InputError(f"state file {self._shown} is not an ordinary file")
            # NFS locks only a file that is open for writing. A read-only one can still be replaced.
            read_only = self._path.exists() and not os.access(self._path, os.W_OK)
            flags = os.O_RDONLY if read_only else os.O_RDWR
            file = os.fdopen(os.open(self._path, flags | os.O_CREAT, 0o666), "rb")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                raise InputError(f"state file {self._shown} is in use by another mock") from None
            self._file = file
        assert self._file
        return self._file

    def _holds_path(self) -> bool:
        with suppress(FileNotFoundError):
            if self._file:
                return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        return False

    def _restore(self, state: _StateLine) -> None:
        self._backend.set_nodes(state.nodes or ())
        for volume in sorted(filter(None, state.volumes.values()), key=lambda v: v.serial):
            self._backend.insert(volume)
        for snapshot in sorted(filter(None, state.snapshots.values()), key=lambda s: s.serial):
            self._backend.put_snapshot(snapshot)
        self._backend.last_serial = max(self._backend.last_serial, state.last_serial)

    def _append(self) -> bool:
        """False if there is no room. A rewrite may still fit, since it is shorter."""
        assert self._file
        unsaved = self._backend.unsaved
        line = self._line(unsaved.volumes, unsaved.snapshots, unsaved.nodes)
        try:
            _write(self._file, line, self._size)
        except OSError:
            return False
        self._size += len(line)
        return True

    def _rewrite(self) -> None:
        assert self._file
        state = self._line(self._backend.volumes, self._backend.snapshots, nodes=True)
        data, old = HEADER + b"\n" + state, os.fstat(self._file.fileno())
        draft = self._path.with_name(f".{self._path.name}.new")
        draft.unlink(missing_ok=True)
        with ExitStack() as undo:
            new = os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
            undo.enter_context(new)
            undo.callback(draft.unlink)
            fcntl.flock(new, fcntl.LOCK_EX)  # before the rename, so that the path is never unlocked
            with suppress(PermissionError):
                os.fchown(new.fileno(), old.st_uid, old.st_gid)
            os.fchmod(new.fileno(), stat.S_IMODE(old.st_mode))
            _write(new, data, 0)
            draft.replace(self._path)
            undo.pop_all()
        self._file.close()
        self._file, self._size, self._rewrite_at = new, len(data), 2 * len(data) + SLACK_BYTES

    def _line(self, volumes: Iterable[str], snapshots: Iterable[str], nodes: bool) -> bytes:
        backend = self._backend
        line = _StateLine.model_construct(
            last_serial=backend.last_serial,
            nodes=list(backend.nodes) if nodes else None,
            volumes={id: backend.volumes.get(id) for id in volumes},
            snapshots={id: backend.snapshots.get(id) for id in snapshots},
        )
        return line.model_dump_json().encode() + b"\n"

    def _cannot(self, verb: str, error: OSError) -> InputError:
        return InputError(f"cannot {verb} state file {self._shown}: {error.strerror}")


def _read(file: BinaryIO) -> _StateLine | None:
    """The file's lines merged into one. There is no limit on size: what was written must open."""
    start = file.readline(4096).removeprefix(codecs.BOM_UTF8)
    if not start:
        return None
    if start.strip() != HEADER:
        if start.lstrip()[:1] not in b"{":
            raise ValueError("not JSON")  # before a large file of another kind is read
        return _Version1.model_validate_json(start + file.read()).upgraded()
    state = _StateLine.model_validate_json(file.readline())
    for line in filter(bytes.strip, file):
        try:
            change = _StateLine.model_validate_json(line)
        except ValidationError:
            if line.endswith(b"\n"):
                raise
            break
        state.last_serial = change.last_serial
        if change.nodes is not None:
            state.nodes = change.nodes
        state.volumes.update(change.volumes)
        state.snapshots.update(change.snapshots)
    return state


def _write(file: BinaryIO, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):  # a full disk takes a part, and says why only at the next attempt
        written += os.pwrite(file.fileno(), data[written:], offset + written)
