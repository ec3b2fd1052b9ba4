"""The reference attacher as a program, with the flags of external-attacher that it needs."""

import argparse
import logging
import re
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

import uvloop

from conformance.reference.election import Election
from conformance.version import __version__

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Runnable(Protocol):
    def run(self) -> Coroutine[Any, Any, None]: ...


def main(
    attacher: Callable[[argparse.Namespace], Runnable], election: type[Election] = Election
) -> None:
    parser = argparse.ArgumentParser("python -m conformance.reference", description=__doc__)
    parser.add_argument("--version", action="version", version=f"reference v{__version__}")
    parser.add_argument("--csi-address", required=True, help="the driver's socket")
    parser.add_argument("--kubeconfig", required=True, help="with a token and the server's CA")
    parser.add_argument("--timeout", type=duration, default=15, help="of one call to the driver")
    parser.add_argument("--retry-interval-start", type=duration, default=1)
    parser.add_argument("--retry-interval-max", type=duration, default=300)
    parser.add_argument("--reconcile-sync", type=duration, default=60, help="between listings")
    parser.add_argument("--max-entries", type=int, default=0, help="in a page of ListVolumes")
    parser.add_argument("--resync", type=duration, default=600, help="between lists of objects")
    parser.add_argument("--default-fstype", default="", help="for a volume that names none")
    parser.add_argument("--leader-election", action="store_true", help="for several replicas")
    parser.add_argument("--leader-election-namespace", default="default", help="of the Lease")
    parser.add_argument("--leader-election-lease-duration", type=duration, default=15)
    parser.add_argument("--leader-election-renew-deadline", type=duration, default=10)
    parser.add_argument("--leader-election-retry-period", type=duration, default=5)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    work = attacher(options).run
    try:
        uvloop.run(election(options, work).run() if options.leader_election else work())
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def duration(text: str) -> float:
    if not (match := re.fullmatch(r"([\d.]+)(ms|s|m|h)", text)):
        raise ValueError(text)
    return float(match[1]) * _UNITS[match[2]]
