"""Where cases run: the cluster, and the attacher to start or the mock that a running one serves."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from conformance.attacher.runtime.command import Command
from conformance.history.events import Subject
from conformance.kube.certificates import RunCredentials
from conformance.kube.client import Api
from conformance.kube.rbac import Account


@dataclass(frozen=True)
class Environment:
    """One process's view of a run. Its cases share it."""

    run_id: str
    subject: Subject
    api: Api
    credentials: RunCredentials
    tls: ssl.SSLContext
    """What the proxies serve with."""
    time_scale: float = 1
    command: Command | None = None
    """None for an attacher that someone else started."""
    mock_control: str | None = None
    forward: str | None = None
    """A real driver for the mock to forward to, in place of its own back end."""
    forwarded_name: str = ""
    tidy: bool = False
    """Whether cases remove their objects from the suite's own cluster too, as a long run needs."""
    previous: Command | None = None
    """The release to upgrade from."""
    account: Account | None = None
    """The ServiceAccount whose rights the attacher has, if not the suite's."""
    deployed_in: str = ""
    """The namespace of its pod, with --manifest."""
    hidden: tuple[str, ...] = field(default=(), repr=False)
    """The values in the options and the manifests that may be credentials."""
    lock: Path | None = None
    """Each case holds it, if two copies of the attacher cannot run at once."""
    debug: bool = False
    long: bool = False
    """Whether to run the cases that take minutes against a live attacher."""
    restart_hook: tuple[str, ...] = ()
    """The command that kills a live attacher, and has it started again."""
    first_pause: float = 0
    """The seconds before its first retry, if the suite cannot set that and a trial has shown it."""

    @property
    def namespace(self) -> str:
        """That of the attacher's pod, or "" if no manifest tells."""
        return self.account.namespace if self.account else self.deployed_in

    @property
    def pod_namespace(self) -> str:
        return self.namespace or "default"
