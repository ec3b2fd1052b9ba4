"""Where cases run: the cluster, and the attacher to start or the mock that a running one serves."""

import ssl
from dataclasses import dataclass

from conformance.attacher.runtime.command import Command
from conformance.history.events import Subject
from conformance.kube.certificates import Credentials
from conformance.kube.client import Api


@dataclass(frozen=True)
class Environment:
    """One process's view of a run. Its cases share it."""

    run_id: str
    subject: Subject
    api: Api
    credentials: Credentials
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
