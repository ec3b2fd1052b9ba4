"""A driver's requests to its back end, and which of them are worth failing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_READS = ("GET", "HEAD", "OPTIONS")
# An API with one URL for everything gives a look-up, an action and a poll the same shape.
_MAX_ALIKE = 5
# Unless it names the operation in a query, a header, JSON or a form, as most of them do.
_OPERATION = re.compile(
    r"""\b(?:action|command|method|operation|soapaction|x-amz-target)"?\s*[:=]\s*"?([a-z][\w./:#]*)""",
    re.IGNORECASE,
)
_ABOUT_NO_VOLUME = re.compile(
    r"/(o?auth\w*|tokens?|login|sessions?|account|version|healthz?|ping)/?$", re.IGNORECASE
)


@dataclass(frozen=True)
class BackendRequest:
    time: float
    """Of `time.monotonic`, which the processes of a machine share."""
    method: str
    path: str
    shape: str
    """It may hold a word of the query or the body, so it is never recorded."""
    status: int
    """0 if the back end gave none."""
    fault: str

    @property
    def writes(self) -> bool:
        return self.method not in _READS

    @property
    def refused(self) -> bool:
        """Whether it met a rate limit or a failure, and so no answer about its subject."""
        return self.status in (0, 429) or self.status >= 500

    @property
    def accepted(self) -> bool:
        return 0 < self.status < 400


@dataclass(frozen=True)
class RequestFault:
    kind: str
    """500, 429, dropped (not delivered), lost (delivered, but not answered) or held."""
    shape: str | None = None
    """None matches every request."""
    skip: int = 0
    """How many matching requests pass first."""
    lasting: bool = False
    """Whether it also hits the matching requests after the first."""


def shape_of(method: str, path: str, rest: str = "") -> str:
    """What a request has in common with the same request of another call."""
    operation = named[1] if (named := _OPERATION.search(rest)) else ""
    return f"{method} {re.sub(r'[^/]*[0-9][^/]*', '*', path)} {re.sub('[0-9]', '', operation)}"


def only_logs_in(path: str) -> bool:
    """Whether it is one of the requests with which drivers start, and that show no volume."""
    return bool(_ABOUT_NO_VOLUME.search(path))


def possible_actions(requests: Sequence[BackendRequest]) -> list[int]:
    """The positions of the requests that may set work going. Some APIs do everything by GET."""
    steps = distinct_steps(requests)
    return [at for at in steps if requests[at].writes] or steps


def distinct_steps(requests: Sequence[BackendRequest]) -> list[int]:
    """The positions of one call's requests, less the repeats of a poll."""
    reads_only = not any(request.writes for request in requests)
    steps: list[int] = []
    seen: Counter[str] = Counter()
    read_since_write: set[str] = set()
    for position, request in enumerate(requests):
        if request.writes or reads_only:
            seen[request.shape] += 1
            if seen[request.shape] <= _MAX_ALIKE:
                steps.append(position)
                read_since_write.clear()
        elif request.shape not in read_since_write:
            read_since_write.add(request.shape)
            steps.append(position)
    return steps


def aimed_at(
    requests: Sequence[BackendRequest], position: int, kind: str, lasting: bool = False
) -> RequestFault:
    """A fault for the request that will stand in this one's place when the call is made again."""
    shape = requests[position].shape
    earlier = sum(request.shape == shape for request in requests[:position])
    return RequestFault(kind, shape, earlier, lasting)
