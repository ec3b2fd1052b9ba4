"""What the suite has made or attached, on disk, so that another process can undo it."""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

NAME_PREFIX = "csi-conformance-"


def fresh_name(prefix: str = "") -> str:
    return prefix + NAME_PREFIX + secrets.token_hex(8)


@dataclass
class Entry:
    kind: Literal["volume", "borrowed", "node", "outage"]
    """A `borrowed` volume is one that the suite did not create. It is never deleted.

    An `outage` is a back end that a hook has broken.
    """
    id: str = ""
    """Empty until the driver or the hook has answered."""
    name: str = field(default_factory=fresh_name)
    access_mode: str = ""
    access_type: str = ""
    nodes: dict[str, bool] = field(default_factory=dict)
    """Every node that may have had the volume, and whether it may have it still."""
    refused: bool = False
    """Whether CreateVolume answered only that it was busy, to a request that it may not support."""
    leaked: bool = False
    """Whether a clean-up has tried to delete it, and failed."""


class Ledger:
    """One file an entry, so that workers never write to the same one."""

    def __init__(self, directory: Path) -> None:
        self.root = directory
        self._directory = directory / "ledger"
        self._directory.mkdir(exist_ok=True)
        self.entries: dict[str, Entry] = {}
        """Those that this object saved or adopted, by name."""

    def save(self, entry: Entry) -> Entry:
        partial = self._directory / f"{entry.name}.partial"
        partial.write_text(json.dumps(asdict(entry)))
        partial.replace(partial.with_suffix(".json"))
        self.entries[entry.name] = entry
        return entry

    def drop(self, entry: Entry) -> None:
        (self._directory / f"{entry.name}.json").unlink(missing_ok=True)
        self.entries.pop(entry.name, None)

    def leave_to_sweep(self, entry: Entry) -> None:
        del self.entries[self.save(entry).name]

    def find(self, id: str, *kinds: str) -> Entry | None:
        return next((e for e in self.entries.values() if e.id == id and e.kind in kinds), None)

    def adopt_all(self) -> None:
        """Take over what any process of the run has left."""
        self.entries = {entry.name: entry for entry in self.saved()}

    def saved(self) -> Iterator[Entry]:
        """The entries of every process of the run."""
        for path in sorted(self._directory.glob("*.json")):
            with suppress(FileNotFoundError):  # Its worker may have dropped it since.
                yield Entry(**json.loads(path.read_text()))
