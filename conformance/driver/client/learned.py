"""What a run has found out about its driver, so that no other case pays for it again."""

import hashlib
import json
import os
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class SharedValue(Generic[T]):
    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self) -> T | None:
        try:
            value: T = json.loads(self._path.read_text())
        except FileNotFoundError:
            return None
        return value

    def set(self, value: T) -> bool:
        """The first value stays. Return whether this is it."""
        draft = self._path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(value))
        try:
            self._path.hardlink_to(draft)
        except FileExistsError:
            return False
        finally:
            draft.unlink()
        return True


class SharedSet:
    """It stores only digests, since a member may quote the driver."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix

    def add(self, member: str) -> None:
        self._path(member).touch()

    def __contains__(self, member: str) -> bool:
        return self._path(member).exists()

    def _path(self, member: str) -> Path:
        digest = hashlib.sha256(member.encode(errors="replace")).hexdigest()
        return self._prefix.with_suffix(f".{digest[:16]}")


class Learned:
    """Every process of the run sees the same, through files in `directory`."""

    def __init__(self, directory: Path) -> None:
        (folder := directory / "learned").mkdir(exist_ok=True)
        self.in_use_errors = SharedSet(folder / "in-use")
        """The errors that a publish gets while another node has the volume."""
        self.lasting_errors = SharedSet(folder / "lasting")
        """Errors that came where OK was due, and that a longer wait would not have ended."""
        self.kinds_not_created = SharedSet(folder / "not-created")
        self.kinds_not_shared = SharedSet(folder / "not-shared")
        """Kinds of multi-node volume that the driver creates, but gives to no second node."""
        self.create_seconds = SharedValue[float](folder / "create-seconds")
        self.short_deadline = SharedValue[float](folder / "short-deadline")
        """Once a call has been shown to hang, a deadline that is ample for those that do not."""
        self.repeats_refusals = SharedValue[bool](folder / "repeats-refusals")
        """Whether a refused publish starts a back-off, during which the refusal is repeated."""
        self.never_attached = SharedValue[bool](folder / "never-attached")
        """Whether the suite has waited in vain for the is-attached hook to confirm a publish."""
        self.crash_reproduced = SharedValue[bool](folder / "crash-reproduced")
        """Whether a case has crashed the driver while no other ran."""
        self.failed_alone = SharedSet(folder / "failed-alone")
        """The rules that the driver has broken while no copy of it was at work."""
        self.estimated_seconds = SharedValue[float](folder / "estimated-seconds")
