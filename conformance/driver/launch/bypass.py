"""Tells whether a driver did its work past the relay, where no fault can reach it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from conformance.driver.launch.requests import BackendRequest, only_logs_in

Span = tuple[float, float]
"""A start and an end, in `time.monotonic`."""
_HOOKS = "or give --hook break-backend and mend-backend"


@dataclass(frozen=True)
class Traffic:
    """What the relay saw during one attempt at a call."""

    requests: Sequence[BackendRequest]
    unread: set[str]
    """The origins that were sent bytes in a tunnel, or on an upgraded connection."""


def why_bypassed(
    publishes: Sequence[Traffic],
    unpublishes: Sequence[Traffic],
    backends: Sequence[str],
    proxied: bool,
) -> str:
    """The reason, or "". A host that only one of the two calls met is taken for a login's."""
    publish, unpublish = _joined(publishes), _joined(unpublishes)
    unread = unpublish.unread & publish.unread
    if others := unread.difference(backends):
        options = " ".join(f"--backend {origin}" for origin in sorted(others))
        return f"the driver's calls also use a host that the relay does not open; add {options}"
    if unread:
        return (
            f"the driver's calls use an upgraded connection to {_listed(unread)}, such as a "
            "WebSocket, whose messages the relay cannot fail; give --hook break-backend and "
            "mend-backend"
        )
    requests = unpublish.requests
    acts = any(_is_own(request, publish.requests) for request in requests)
    # A back end that answers "accepted" with a link expects the driver to follow that.
    ends = [request for attempt in unpublishes for request in attempt.requests[-1:]]
    followed = [link for request in ends if request.status == 202 for link in request.links]
    links = followed if acts else [link for request in requests for link in request.links]
    if links and not proxied:
        return (
            f"an unpublish does its work at {_listed(links)}, which the back end named in a reply, "
            "and so past the relay; put the real URL in place of {backend}, and give each host "
            "with --backend, so that the relay is the driver's proxy"
        )
    if acts:
        return ""
    if proxied:
        return (
            f"an unpublish sent no detach to {_listed(backends)} through the relay; the driver "
            "must honour HTTPS_PROXY, which Go does not for a loopback address, or take {backend} "
            f"in --driver-command, {_HOOKS}"
        )
    return (
        f"an unpublish sent no detach to {_listed(backends)} through the relay; check where "
        f"{{backend}} stands in --driver-command, {_HOOKS}"
    )


def _joined(attempts: Sequence[Traffic]) -> Traffic:
    requests = [request for attempt in attempts for request in attempt.requests]
    return Traffic(requests, {origin for attempt in attempts for origin in attempt.unread})


def _is_own(request: BackendRequest, publish: Sequence[BackendRequest]) -> bool:
    """Whether it sets an unpublish apart from a publish, as the request to detach must."""
    if only_logs_in(request.path):
        return False
    if request.writes:
        return all(request.digest != other.digest for other in publish)
    return all(request.shape != other.shape for other in publish)


def _listed(origins: Iterable[str]) -> str:
    return ", ".join(sorted(set(origins)))
