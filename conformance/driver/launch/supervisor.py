"""Starts the --driver-command, waits until it serves, and starts it again after an exit."""

import socket
import threading
import time
from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from conformance.driver.client.connection import CONNECT_SECONDS, Connection
from conformance.driver.client.waiting import Wait
from conformance.driver.launch.bypass import Span, why_bypassed
from conformance.driver.launch.credentials import Credentials
from conformance.driver.launch.relay.engine import FaultEngine
from conformance.driver.launch.relay.origin import Origin
from conformance.driver.launch.requests import BackendRequest, RequestFault
from conformance.driver.options import BACKEND, KUBECONFIG, SOCKET, DriverOptions
from conformance.errors import SetupError
from conformance.process import supervisor
from conformance.process.children import child_environment, last_output, private_directory
from conformance.process.output import CapturedOutput
from conformance.process.supervisor import Exit
from conformance.recording.redaction import Redactor
from mockdriver.support.loop import run

if TYPE_CHECKING:  # Few runs need a cluster, and the others need not load its client.
    from conformance.driver.launch.cluster import ClusterObjects

_POLL_SECONDS = 0.01
_PAUSES_BETWEEN_STARTS = (0.1, 1.0)


class Supervisor:
    """Workers call its methods through `remote`, so any thread may. Text leaves it redacted."""

    def __init__(
        self, options: DriverOptions, stack: ExitStack, cluster: "ClusterObjects | None" = None
    ) -> None:
        """`revive` starts the driver. It runs until `stack` closes."""
        folder = stack.enter_context(private_directory())
        self._socket = folder / "csi.sock"
        self.endpoint = f"unix://{self._socket}"
        self._timeout = max(options.call_timeout, 30) * max(1.0, options.time_scale)
        self._redactor = Redactor(options.call_secrets.values, options.hidden)
        self._credentials = Credentials()
        self._lock = threading.RLock()
        self._closed = False
        backends = options.backend
        self._engine = engine = FaultEngine(list(map(Origin.of, backends)), self._credentials)
        self._proxied = not options.command_has(BACKEND)
        variables, url = {"CSI_ENDPOINT": self.endpoint}, ""
        if backends:
            from conformance.driver.launch.relay.transports import Gateway, Proxy

            relay = Proxy(engine) if self._proxied else Gateway(engine)
            run(relay.start())
            stack.callback(lambda: run(relay.close()))
            if isinstance(relay, Proxy):
                self._credentials.add(relay.password)
                variables |= relay.variables(folder)
            else:
                url = relay.url_for(backends[0])
        values = {SOCKET: str(self._socket), BACKEND: url}
        if cluster:
            values[KUBECONFIG] = str(cluster.kubeconfig)
            self._credentials.add(cluster.token)
            variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), urlsplit(cluster.server).netloc)
        argv = list(options.driver_command)
        for placeholder, value in values.items():
            argv = [word.replace(placeholder, value) for word in argv]
        self._debug = options.debug
        self._output = CapturedOutput(self.hide, show_as="driver" if self._debug else "")
        stack.callback(self._output.close)
        self._process = supervisor.Supervisor(argv, child_environment(**variables), self._output)
        stack.callback(self._close)

    def revive(self) -> None:
        """Start the driver unless it runs, and wait until it listens. Raises `SetupError`."""
        with self._lock:
            if self._process.running:
                return
            self._process.reap()
            # Many drivers call their back end as they start, and exit if it refuses that once.
            for pause in (*_PAUSES_BETWEEN_STARTS, None):
                if self._closed or (code := self._start()) is None:
                    return
                if pause is None:
                    raise self._failure(f"exited with {code} before it listened on {SOCKET}")
                time.sleep(pause)

    def restart(self) -> None:
        """Kill the driver, as a lost machine would, and start it again.

        A held request reaches the back end before the new driver can learn anything from it.
        So however long the start takes, the driver finds what it would after an instant one.
        """
        with self._lock:
            self._process.reap()
            self._process.close()
            self.release_on_request()
            self.revive()

    def exits(self, since: int, within: float = 0) -> list[Exit]:
        """The times that the driver ended by itself, after the first `since`."""
        deadline = time.monotonic() + within
        while True:
            with self._lock:
                self._process.reap()
            if len(self._process.exits) > since or time.monotonic() >= deadline:
                return self._process.exits[since:]
            time.sleep(_POLL_SECONDS)

    def cursors(self) -> tuple[int, int, int]:
        """The values of `since` with which `exits`, `requests` and `log` give only what is new."""
        return len(self._process.exits), len(self._engine.requests), self._output.position()

    def requests(self, since: int, volumes: Collection[str] = ()) -> list[BackendRequest]:
        """From now on, no request that names one of `volumes` is taken for background traffic."""
        self._engine.volumes.update(volumes)
        return self._engine.requests[since:]

    def unopened_hosts(self) -> list[str]:
        return [self._hide_in_advice(host) for host in sorted(self._engine.unopened)]

    def logs_in(self) -> bool:
        """Whether the driver has used a session that its back end handed out."""
        return self._engine.sessions.used

    def bypassed(self, publish: list[Span], unpublish: list[Span]) -> str:
        """Why faults cannot reach the work of these calls, given by their attempts; or ""."""
        publishes = [self._engine.traffic(*attempt) for attempt in publish]
        unpublishes = [self._engine.traffic(*attempt) for attempt in unpublish]
        backends = list(map(str, self._engine.backends))
        return self._hide_in_advice(why_bypassed(publishes, unpublishes, backends, self._proxied))

    def log(self, since: int) -> str:
        return self._output.text(since)

    def hide(self, text: str) -> str:
        return self._redactor.text(self._credentials.hide(text))

    def inject(self, fault: RequestFault | None) -> None:
        run(self._engine.inject(fault))

    def release_on_request(self) -> None:
        """Deliver the held request just before the next one that could show its effect."""
        run(self._engine.release_on_request())

    def backend_trouble(self) -> str:
        """Words to append to an error, if a connection through the relay has failed."""
        return self._engine.trouble and f" {self._hide_in_advice(self._engine.trouble)}"

    def _hide_in_advice(self, text: str) -> str:
        """The suite's own words stay, though an argument such as `driver` is one of them."""
        return self._redactor.id(self._credentials.hide(text))

    def _start(self) -> int | None:
        """Return its exit code, if it ends before it serves."""
        self._socket.unlink(missing_ok=True)
        try:
            self._process.start()
        except SetupError as error:
            raise SetupError(f"--driver-command: {error}") from None
        wait = Wait("the driver to listen", self._debug)
        while not self._listens():
            if (code := self._process.exit_code()) is not None:
                self._process.close()
                return code
            if self._closed or wait.outlasts(self._timeout):
                self._process.close()
                limit = f"within {self._timeout:g}s"
                raise self._failure(f"did not listen on {SOCKET} or $CSI_ENDPOINT {limit}")
            wait.tick()
            time.sleep(_POLL_SECONDS)
        # It may open its socket first, and give up before it serves. If it only stays silent, the
        # next call says so.
        with closing(Connection(self.endpoint)) as connection:
            deadline = time.monotonic() + CONNECT_SECONDS
            while time.monotonic() < deadline and not connection.answers(0.2):
                if (code := self._process.exit_code()) is not None:
                    self._process.close()
                    return code
        return None

    def _failure(self, problem: str) -> SetupError:
        output = last_output(self._process.log())
        return SetupError(f"--driver-command {problem}.{self.backend_trouble()}{output}")

    def _listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as peer, suppress(OSError):
            peer.connect(str(self._socket))
            return True
        return False

    def _close(self) -> None:
        self._closed = True
        with self._lock:
            self._process.close()
