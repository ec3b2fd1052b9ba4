"""The nodes of a case, each both in the API and in the mock's back end."""

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.bridge import Bridge
from conformance.history.events import CSI_NODE
from conformance.history.steps import Action
from conformance.kube.client import NODE, Object

OTHER_DRIVER = "other.csi-conformance.example"
_MAX_DRIVER_NAME = 63


def look_alikes(runtime: CaseRuntime) -> list[str]:
    """Other drivers' names: this one's with more at either end, or with less."""
    names = [f"{runtime.driver}-other", f"x.{runtime.driver}"]
    if runtime.environment.api.cluster.private:  # In a user's cluster, that one might exist.
        names.append(runtime.driver[:-1])
    return [name for name in names if 0 < len(name) <= _MAX_DRIVER_NAME and name[-1].isalnum()]


class ClusterNode:
    """A machine. Its name and its ID differ, as they do in a cloud."""

    def __init__(self, runtime: CaseRuntime, bridge: Bridge, number: int, id: str | None) -> None:
        self._runtime, self._bridge = runtime, bridge
        self.name = runtime.long_if_lifelike(f"host-{number}-{runtime.tag}")
        self.id = id or runtime.backend_id(f"node-{number}")
        self._number, self._generation = number, 1
        self._bridge.run(self._register())

    def remove_objects(self) -> None:
        """Delete the Node and CSINode. The machine lives on, with its disks attached."""
        self._bridge.run(self._remove())

    def restore_objects(self) -> None:
        """Undo `remove_objects`: the same machine registers again."""
        if self._runtime.objects.current[CSI_NODE, self.name].gone:
            self._bridge.run(self._register(new=False))

    def remove_driver(self) -> None:
        """Take the driver's entry out of the CSINode, as the kubelet does when its pod stops."""

        async def remove() -> None:
            if self._runtime.objects.current[CSI_NODE, self.name].gone:
                return
            text = f"remove the driver from the CSINode of {self.id}"
            await self._runtime.recorder.step(Action.EDIT, text, CSI_NODE, self.name)
            left = self._others()[:1]  # An attacher might take a lone entry for its own.
            await self._runtime.patch(CSI_NODE, self.name, {"spec": {"drivers": left}})

        self._bridge.run(remove())

    def replace(self) -> None:
        """Let a new machine take the name. The old one lives on, with its disks attached."""
        self._bridge.run(self._remove())
        self._take_new_id()
        self._bridge.run(self._register())

    def reinstall_driver(self) -> None:
        """Have the driver's entry come back with a new ID, in the same CSINode."""

        async def register() -> None:
            await self._runtime.add_to_backend(nodes=[self.id])
            text = f"register {self.id} in the same CSINode"
            await self._runtime.recorder.step(Action.EDIT, text, CSI_NODE, self.name)
            await self._runtime.patch(CSI_NODE, self.name, self._csi_node())

        self.remove_driver()  # The API server lets no one change an entry.
        self._take_new_id()
        self._bridge.run(register())

    def vanish(self) -> None:
        """Delete the machine in the back end, and leave its objects."""
        self._bridge.step(Action.VANISH, f"delete {self.id} in the back end", NODE, self.id)
        self._bridge.run(self._runtime.mock.delete_node(self.id))

    def _take_new_id(self) -> None:
        self._generation += 1
        self.id = self._runtime.backend_id(f"node-{self._number}-v{self._generation}")

    def _csi_node(self) -> Object:
        ours = {"name": self._runtime.driver, "nodeID": self.id}
        last = {"name": f"z.{OTHER_DRIVER}", "nodeID": "other-drivers-node"}
        return {"spec": {"drivers": [*self._others(), ours, last]}}

    def _others(self) -> list[Object]:
        """Other drivers' entries. They come first, to catch an attacher that takes any."""
        names = OTHER_DRIVER, *look_alikes(self._runtime)
        return [{"name": name, "nodeID": "other-drivers-node"} for name in names]

    async def _register(self, new: bool = True) -> None:
        runtime = self._runtime
        if new:
            await runtime.add_to_backend(nodes=[self.id])
        if runtime.environment.api.cluster.private:
            await runtime.create(NODE, self.name, {})
        await runtime.recorder.step(Action.CREATE, f"register {self.id}", CSI_NODE, self.name)
        await runtime.create(CSI_NODE, self.name, self._csi_node())

    async def _remove(self) -> None:
        runtime = self._runtime
        if not runtime.objects.current[CSI_NODE, self.name].gone:
            text = f"delete the objects of {self.id}"
            await runtime.recorder.step(Action.DELETE, text, CSI_NODE, self.name)
            await runtime.delete(CSI_NODE, self.name)
            if runtime.environment.api.cluster.private:
                await runtime.delete(NODE, self.name)
