"""The runtimes for an attacher that a case starts: before a mock, or before a real driver."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.case import CaseRuntime, Feature
from conformance.attacher.runtime.command import directory_for
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.live import LiveRuntime
from conformance.attacher.runtime.replicas import ReplicaSet
from conformance.attacher.runtime.supervisor import AttacherSupervisor
from conformance.history.steps import Action
from conformance.process.output import CapturedOutput
from conformance.process.sandbox import share
from conformance.recording.log import EventLog
from conformance.recording.recorder import Recorder
from mockdriver import Config
from mockdriver.server.server import Server

PUBLISHING = ("PUBLISH_UNPUBLISH_VOLUME",)
Release = Literal["previous", "current"]


def runtime_for(environment: Environment, log: EventLog) -> CaseRuntime:
    if environment.mock_control:
        return LiveRuntime(environment, log)
    return (ForwardedRuntime if environment.forward else LaunchedRuntime)(environment, log)


class LaunchedRuntime(CaseRuntime):
    """The case starts the attacher, between a proxy and a mock of its own."""

    def has(self, feature: Feature) -> bool:
        if feature == "fast-retries":
            return self.offers("retry-interval-start") and self.offers("retry-interval-max")
        if feature == "previous-release":
            return self.environment.previous is not None
        return feature != "roles" or self.environment.account is not None

    async def _connect(self) -> None:
        environment, credentials = self.environment, self.environment.credentials
        folder = directory_for(environment.command, environment.previous)
        self._directory = self._stack.enter_context(folder)
        show_as = "attacher" if environment.debug else ""
        self._output = CapturedOutput(self._redacted, self.log.redactor.finds_planted, show_as)
        self._stack.callback(self._output.close)
        self.driver = environment.forwarded_name or f"{self.tag}.csi-conformance.example"
        self._socket = self._directory / "csi" / "csi.sock"
        self._socket.parent.mkdir()
        if any(c and c.sandboxed for c in (environment.command, environment.previous)):
            share(self._socket.parent)
        server = Server(
            Config(name=self.driver),
            f"unix://{self._socket}",
            f"unix://{self._directory / 'control.sock'}",
            **self._mock_options(),
        )
        await server.start(serve_control=environment.debug)
        self._stack.push_async_callback(server.stop)
        self.mock, self._control = server.client, server.control
        await self._record(Recorder(self.log, self.mock))

        token = credentials.proxy_token
        self.proxy = Proxy(environment.api, self.recorder, self.objects, self._selector, token)
        self._url = await self.proxy.start(environment.tls)
        self._stack.push_async_callback(self.proxy.aclose)
        self.kubeconfig = self._directory / "kubeconfig"
        credentials.write_kubeconfig(self.kubeconfig, self._url, token)

        self.replicas = ReplicaSet(self.recorder, self.proxy, self._socket, self._launch)
        self._stack.push_async_callback(self.replicas.aclose)
        self._command, self.proxy.rights.account = environment.command, environment.account
        if account := environment.account:
            self.log.step(Action.ROLES, f"give the attacher the rights of {account.user}")

    def _mock_options(self) -> dict[str, Any]:
        return {"forward": self.environment.forward}

    async def start(self, capabilities: Sequence[str] | None, flags: Mapping[str, str]) -> None:
        await self.advertise(PUBLISHING if capabilities is None else capabilities)
        self._flags = flags
        self.supervisor = self.waiting.supervisor = self._launch(self._socket, flags)
        self._stack.callback(self.supervisor.close)

    async def use_release(self, release: Release) -> None:
        environment, previous = self.environment, release == "previous"
        await self.recorder.step(Action.SWITCH, f"use the {release} release", release=release)
        self._command = environment.previous if previous else environment.command
        assert self._command
        assert self.proxy
        self.proxy.rights.account = None if previous else environment.account
        if self.supervisor:
            self._configure(self.supervisor, self._socket, self.kubeconfig, self._flags)

    def _launch(
        self, socket: Path, flags: Mapping[str, str], replica: int = 0
    ) -> AttacherSupervisor:
        proxy, kubeconfig, credentials = self.proxy, self.kubeconfig, self.environment.credentials
        assert proxy
        if replica:
            kubeconfig = self._directory / f"kubeconfig-{replica}"
            token = f"{credentials.proxy_token}.{replica}"
            credentials.write_kubeconfig(kubeconfig, self._url, token)
        supervisor = AttacherSupervisor(
            self.recorder,
            self._output,
            on_start=(lambda: None) if replica else proxy.forget_attacher,
            may_exit=partial(proxy.leases.overdue, replica),
            replica=replica,
        )
        self._configure(supervisor, socket, kubeconfig, flags, replica)
        supervisor.start()
        return supervisor

    def _configure(
        self,
        supervisor: AttacherSupervisor,
        socket: Path,
        kubeconfig: Path,
        flags: Mapping[str, str],
        replica: int = 0,
    ) -> None:
        """Have its next start run the chosen release."""
        command = self._command
        assert command
        ours = {"KUBECONFIG": str(kubeconfig), "CSI_ENDPOINT": f"unix://{socket}"}
        # What stays in a buffer is not in the log when that is searched for secrets.
        ours["PYTHONUNBUFFERED"] = "1"
        if namespace := self.environment.namespace:
            ours["POD_NAMESPACE"] = namespace
        if command.sandboxed:
            share(kubeconfig)
        supervisor.argv = command.argv(str(socket), str(kubeconfig), flags, replica)
        supervisor.environment = command.environment(self._directory, replica, **ours)
        supervisor.no_root = command.sandboxed

    def output(self) -> str:
        return self._output.text()

    def _redacted(self, text: str) -> str:
        token = self.environment.credentials.proxy_token
        return self.log.redactor.text(text.replace(token, "<redacted>"))

    def addresses(self) -> str:
        lines = [f"mock: unix://{self._socket}", f"mock control: {self._control}"]
        if (cluster := self.environment.api.cluster).private:
            # Not the attacher's own file: the history would take the user's requests for its.
            path = self._directory / "admin-kubeconfig"
            self.environment.credentials.write_kubeconfig(path, cluster.server)
            lines.insert(0, f"kubeconfig: {path}")
        return "\n".join(lines)

    def printed_a_secret(self) -> bool:
        return self._output.found()


class ForwardedRuntime(LaunchedRuntime):
    """The mock forwards to a real driver, which has its own capabilities, volumes and nodes."""

    timeout_option = "--call-timeout"

    async def advertise(self, capabilities: Sequence[str]) -> None:
        pass

    async def add_to_backend(self, volumes: Sequence[str] = (), nodes: Sequence[str] = ()) -> None:
        pass
