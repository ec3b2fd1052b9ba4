"""A driver's requests to its back end, and which of them are worth failing."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_READS = ("GET", "HEAD", "OPTIONS")
_READING_OPERATION = re.compile(r"(?:^|[._])(?:[Dd]escribe|[Ll]ist|[Gg]et|[Qq]uery)(?![a-z])")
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
_STANDING = re.compile(r"/(leases?|heartbeats?|keep-?alive|renew[\w-]*|watch)(/|$)", re.IGNORECASE)
_STREAMING = re.compile(r"(^|&)watch=(true|1)\b|\baccept: text/event-stream", re.IGNORECASE)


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
    operation: str = ""
    """Such as DetachVolume, for an API that does not tell its operations apart by path."""
    origin: str = ""
    began: float = 0
    digest: int = 0
    """The same for requests with the same method, path, query and body."""
    links: tuple[str, ...] = ()
    """The origins of the URLs in the body of its reply."""

    @property
    def writes(self) -> bool:
        if self.operation and _READING_OPERATION.search(self.operation):
            return False
        return self.method not in _READS and not self.path.endswith("/wait")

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
    """A status (401, 403, 429, 500), dropped (not delivered), lost (delivered, but not answered),
    held, or expired (401 for each session that the back end has handed out so far)."""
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


def operation_of(rest: str) -> str:
    """The operation's name, if it is fit to record: a value with digits may be an ID or a key."""
    named = _OPERATION.search(rest)
    words = re.search(r"(?:^|(?<=[./:#]))[A-Za-z_.]{1,64}$", named[1]) if named else None
    return words[0] if words else ""


def is_background(path: str, rest: str, volumes: Collection[str]) -> bool:
    """Whether it is a watch or a lease's renewal, which goes on whether or not a call is open.

    Some back ends attach a volume by leasing it, so a request that names a volume never is.
    """
    if not (_STANDING.search(path) or _STREAMING.search(rest)):
        return False
    return not any(re.split(r"[/:#]", id)[-1] in f"{path} {rest}" for id in list(volumes))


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
