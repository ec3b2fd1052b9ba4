"""What an operator does, and sees, in the back end. The vendor's hooks do it."""

from conformance.driver.resources.storage import Volume
from conformance.driver.stage.features import bringing_about
from conformance.driver.stage.steps import Steps


class BackendControl:
    """Goes behind the driver's back. A verb whose hook was not given skips the case."""

    def __init__(self, steps: Steps) -> None:
        self._steps, self._storage = steps, steps.storage

    def is_attached(self, volume: Volume, node: str | None = None) -> bool:
        """The hook's answer, to assert on. `DriverStage.look` also works without a hook."""
        node = self._steps.node if node is None else node
        state = self._storage.ask_hook(volume, node)
        return (
            self._storage.is_attached(volume, node) if state == "changing" else state == "attached"
        )

    def detach(self, volume: Volume, node: str | None = None) -> None:
        """Use it to leave the driver with a record of an attachment that has ended."""
        with bringing_about(self._storage, "detached-by-hand"):
            self._storage.detach_behind_driver(volume, self._steps.node if node is None else node)

    def delete_volume(self, volume: Volume) -> None:
        """Use it to lose a volume that is attached, which DeleteVolume would refuse to do."""
        with bringing_about(self._storage, "volume-deleted-while-attached"):
            self._storage.delete_behind_driver(volume)

    def create_node(self) -> str:
        """A node that the scenario may delete. It is deleted at the end otherwise."""
        return self._storage.create_node()

    def stop_node(self, node: str) -> None:
        """Switch off a machine from `create_node`, as a crash or a power cut would."""
        with bringing_about(self._storage, "node-stopped"):
            self._storage.stop_node(node)

    def delete_node(self, node: str) -> None:
        """Use it to lose a machine from `create_node`, with or without volumes on it."""
        in_use = any(entry.nodes.get(node) for entry in self._storage.ledger.entries.values())
        situation = "node-deleted-while-attached" if in_use else "node-deleted-after-detach"
        with bringing_about(self._storage, situation):
            self._storage.delete_node(node)
