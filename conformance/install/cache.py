"""The cache of downloaded programs. An entry appears in one step, so none is ever half there."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.errors import SetupError
from conformance.paths import user_path

_RECORD = "entry.json"


@dataclass(frozen=True, slots=True)
class Cache:
    """A field that is None is taken from its environment variable, or else has its default."""

    directory: Path | None = None
    channel: str | None = field(default=None, repr=False)  # its URL may hold a password
    offline: bool = False

    @property
    def root(self) -> Path:
        chosen = self.directory or os.environ.get("CSI_CONFORMANCE_CACHE_DIR")
        if not chosen:
            from platformdirs import user_cache_path

            chosen = user_cache_path("csi-conformance")
        return user_path(chosen).absolute()

    @property
    def source(self) -> str:
        chosen = self.channel or os.environ.get("CSI_CONFORMANCE_CHANNEL", "")
        return chosen.strip() or "conda-forge"

    @contextmanager
    def staging(self, name: str) -> Iterator[Path]:
        """Lock `name` against other processes, and yield an empty folder to prepare entries in."""
        from filelock import FileLock, Timeout

        folder = self.root / "partial" / name
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder.parent / f"{name}.lock")
            try:
                lock.acquire(timeout=1)
            except Timeout:
                print(f"Waiting for another process that is filling {self.root}", file=sys.stderr)
                lock.acquire()
            try:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                lock.release()
        except OSError as error:
            raise SetupError(
                f"cannot write to the cache at {self.root}: {error.strerror or error}; "
                "choose another folder with --cache-dir"
            ) from None


def trust_variables() -> dict[str, str]:
    """rattler and crane read SSL_CERT_FILE, but not the variables of pip, conda and curl."""
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if bundle := os.environ.get(variable):
            return {"SSL_CERT_FILE": bundle}
    return {}


def publish_entry(staged: Path, entry: Path, facts: dict[str, Any]) -> None:
    """Move a finished folder of programs into place, in one step."""
    sizes = {
        str(path.relative_to(staged)): path.stat().st_size
        for path in staged.rglob("*")
        if path.is_file()
    }
    (staged / _RECORD).write_text(json.dumps({"facts": facts, "sizes": sizes}))
    entry.parent.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(entry, ignore_errors=True)
    staged.rename(entry)


def read_entry(entry: Path) -> dict[str, Any] | None:
    """The facts that an entry was published with, or None if it is absent or damaged."""
    try:
        record = json.loads((entry / _RECORD).read_bytes())
        whole = all(
            (entry / name).stat().st_size == size and os.access(entry / name, os.X_OK)
            for name, size in record["sizes"].items()
        )
        return dict(record["facts"]) if whole else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
