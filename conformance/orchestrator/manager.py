"""One case's kube-controller-manager, which runs only the attach/detach controller."""

from collections.abc import Sequence
from pathlib import Path

from conformance.attacher.runtime.environment import Environment
from conformance.orchestrator.proxy import ManagerProxy
from conformance.process.children import child_environment
from conformance.process.output import CapturedOutput
from conformance.process.supervisor import Supervisor

_FLAGS = (
    "--kubeconfig=kubeconfig",
    "--controllers=attachdetach",
    "--attach-detach-reconcile-sync-period=2s",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-content-type=application/json",  # The proxy reads its writes.
    "--kube-api-qps=500",
    "--kube-api-burst=500",
    "--v=2",
)


class ControllerManager:
    """It lives on the shared event loop."""

    def __init__(
        self,
        program: Path,
        arguments: Sequence[str],
        environment: Environment,
        proxy: ManagerProxy,
        directory: Path,
    ) -> None:
        self._environment, self._proxy, self._directory = environment, proxy, directory
        output = CapturedOutput(
            lambda text: text.replace(environment.credentials.token, "<redacted>"),
            show_as="manager" if environment.debug else "",
        )
        flex = f"--flex-volume-plugin-dir={directory / 'flex'}"  # It makes this folder.
        argv = [str(program), *_FLAGS, flex, *arguments]
        self.process = Supervisor(argv, child_environment(), output, directory)

    async def open(self) -> None:
        url = await self._proxy.start(self._environment.tls)
        self._environment.credentials.write_kubeconfig(self._directory / "kubeconfig", url)

    async def aclose(self) -> None:
        await self.kill()
        await self._proxy.aclose()
        self.process.output.close()

    async def kill(self) -> None:
        self.process.close()
        await self._proxy.disconnect()

    def busy(self) -> bool:
        return self._proxy.in_flight > 0 or self.process.wants_cpu()
