"""Requests to an API server, as the suite makes them."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from conformance.errors import SetupError
from conformance.history.events import CSI_NODE, PV, SECRET, VA
from conformance.report.text import printable

Object = dict[str, Any]
NODE = "Node"
RUN_LABEL = "csi-conformance.example/run"
CASE_LABEL = "csi-conformance.example/case"
SECOND_NAMESPACE = "csi-conformance-second"
"""For a Secret whose name the first one has too. Only the suite's own cluster gets it."""
MERGE_PATCH = "application/merge-patch+json"
PLURALS = {
    VA: "volumeattachments",
    PV: "persistentvolumes",
    CSI_NODE: "csinodes",
    NODE: "nodes",
    SECRET: "secrets",
}
_RETRIES = 10
_LONGEST_PAUSE = 5  # With _RETRIES, it keeps the pauses within a request's 60 s.


def group_of(kind: str) -> str:
    return "storage.k8s.io" if kind in (VA, CSI_NODE) else ""


@dataclass(frozen=True)
class Cluster:
    """How to reach an API server. It can be pickled, for the workers."""

    server: str
    tls: Callable[[], ssl.SSLContext]
    credentials: Callable[[], dict[str, str]] = field(default=dict, repr=False)
    """Gives the headers of the next request. An exec plugin's token may change."""
    namespace: str = "default"
    server_name: str | None = None
    proxy_url: str | None = field(default=None, repr=False)
    private: bool = False
    """Whether it is the suite's own, and goes away with the run."""
    on_rejected: Callable[[dict[str, str]], None] | None = None
    """Called with the headers that got a 401, if `credentials` may then give others."""
    cause_of_death: Callable[[], str] | None = None
    """For the suite's own: which of its programs has died, or "" if all run."""


class ApiError(SetupError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """Create it on the loop that will use it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=cluster.tls(), limit=0),
            timeout=aiohttp.ClientTimeout(total=None, connect=20),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
        )

    async def aclose(self) -> None:
        await self._session.close()

    def path(self, kind: str, name: str = "", namespace: str = "") -> str:
        root = f"/apis/{group_of(kind)}/v1" if group_of(kind) else "/api/v1"
        scope = f"/namespaces/{namespace or self.cluster.namespace}" if kind == SECRET else ""
        return f"{root}{scope}/{PLURALS[kind]}/{name}".rstrip("/")

    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> aiohttp.ClientResponse:
        """Return the server's answer as it is, except that a refused token is renewed once."""
        cluster = self.cluster
        credentials: dict[str, str] = {}

        async def attempt() -> aiohttp.ClientResponse:
            nonlocal credentials
            if cluster.on_rejected:  # Renewing may run a program, which must not stall the loop.
                credentials = await asyncio.to_thread(cluster.credentials)
            else:
                credentials = cluster.credentials()
            return await self._session.request(
                method,
                cluster.server.rstrip("/") + path,
                params=query,
                data=body,
                headers={"Accept": "application/json", **(headers or {}), **credentials},
                proxy=cluster.proxy_url,
                server_hostname=cluster.server_name,
                allow_redirects=False,
            )

        try:
            response = await attempt()
            if response.status == 401 and cluster.on_rejected:
                response.release()
                cluster.on_rejected(credentials)
                response = await attempt()
        except (aiohttp.ClientError, OSError):
            await self._raise_if_dead()
            raise
        return response

    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> aiohttp.ClientResponse:
        """Like `send`, but wait and try again while the server answers 429 Too Many Requests."""
        for _ in range(_RETRIES):
            response = await self.send(method, path, query, body, headers)
            if response.status != 429:
                return response
            response.release()
            seconds = response.headers.get("Retry-After", "")
            await asyncio.sleep(min(float(seconds), _LONGEST_PAUSE) if seconds.isdecimal() else 1)
        return await self.send(method, path, query, body, headers)

    async def _raise_if_dead(self) -> None:
        """After a failure: a dead etcd or API server is a better explanation than a lost socket."""
        if self.cluster.cause_of_death:
            for _ in range(40):  # The process that started them needs a moment to notice.
                if cause := self.cluster.cause_of_death():
                    raise ApiError(0, cause)
                await asyncio.sleep(0.05)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Mapping[str, str] | None = None,
        media: str = "application/json",
    ) -> Object:
        data = None if body is None else json.dumps(body).encode()
        try:
            async with (
                asyncio.timeout(60),
                await self.open(method, path, query, data, {"Content-Type": media}) as response,
            ):
                text = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            await self._raise_if_dead()
            raise self.unreachable(error) from None
        if response.status >= 500:
            await self._raise_if_dead()
        try:
            reply = dict(json.loads(text))
        except (TypeError, ValueError):
            reply = {"message": text[:200].decode(errors="replace")}
        if response.status >= 300:
            reason = printable(str(reply.get("message")))
            message = f"the API server answered {method} {path} with {response.status}: {reason}"
            raise ApiError(response.status, message)
        if path != "/readyz" and not reply.keys() & {"kind", "gitVersion"}:
            raise ApiError(0, f"{self.cluster.server} does not answer like a Kubernetes API server")
        return reply

    def unreachable(self, error: Exception) -> ApiError:
        return ApiError(0, f"cannot reach {self.cluster.server}: {explain(error)}")

    async def find(self, kind: str, name: str) -> Object | None:
        try:
            return await self.request("GET", self.path(kind, name))
        except ApiError as error:
            if error.status != 404:
                raise
        return None


def explain(error: BaseException) -> str:
    """The error's text, without the password of any proxy URL that it quotes."""
    return printable(re.sub(r"(?<=://)[^/\s]*@", "", str(error))) or "it did not answer"


async def connect(cluster: Cluster) -> Api:
    return Api(cluster)


async def lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The events of a watch. aiohttp's own line reader refuses long ones."""
    rest = b""
    async for chunk in response.content.iter_any():
        *whole, rest = (rest + chunk).split(b"\n")
        for line in whole:
            yield line
