"""The back end on disk, so that volumes and attachments survive a kill."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from mockdriver.plugin.backend import MockBackend, StoredVolume
from mockdriver.support.errors import InputError

MAX_BYTES = 64 * 1024 * 1024


def _upgrade(volume: Any) -> Any:
    """A volume that was saved when the mock had only one Node service."""
    if isinstance(volume, dict) and "mounts" not in volume:
        return volume | {"mounts": {"": volume}}
    return volume


class _State(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: Literal[1]
    last_serial: int
    nodes: list[str]
    volumes: list[Annotated[StoredVolume, BeforeValidator(_upgrade)]]


def restore(path: Path, backend: MockBackend) -> bool:
    """Fill an empty back end from the file. False if nothing has been saved there yet."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"state file {path} is not an ordinary file")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"cannot read state file {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"state file {path} is larger than the limit of 64 MiB")
    if not data:
        return False
    try:
        state = _State.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        for node in state.nodes:
            backend.add_node(node)
        for volume in sorted(state.volumes, key=lambda volume: volume.serial):
            backend.insert(volume)
    except (ValidationError, KeyError):
        raise InputError(
            f"state file {path} is damaged, or is not one of csi-mockdriver's; "
            "move it away to start afresh"
        ) from None
    backend.last_serial = max(backend.last_serial, state.last_serial)
    return True


def save(path: Path, backend: MockBackend) -> None:
    """Replace the file in one step. There is no fsync: it must outlive a kill, not a power cut."""
    state = _State.model_construct(
        version=1,
        last_serial=backend.last_serial,
        nodes=list(backend.nodes),
        volumes=list(backend.volumes.values()),
    )
    real = path.resolve()
    draft = real.with_name(f".{real.name}.new")
    try:
        draft.write_text(state.model_dump_json(), encoding="utf-8")
        draft.replace(real)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise InputError(f"cannot write state file {path}: {error.strerror}") from None
