"""Everything that one case runs on, wired together. It lives on the shared event loop."""

import asyncio
import re
import secrets
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from typing import Any, Literal

import aiohttp

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.rest import RestMeter
from conformance.attacher.runtime.stalls import StallMeter
from conformance.attacher.runtime.supervisor import AttacherSupervisor
from conformance.attacher.runtime.waiting import Waiting
from conformance.errors import CannotRun
from conformance.history.events import Change, Header, History
from conformance.history.steps import Action
from conformance.kube.cleanup import remove_labelled
from conformance.kube.client import (
    CASE_LABEL,
    MERGE_PATCH,
    NODE,
    RUN_LABEL,
    Api,
    ApiError,
    Object,
    explain,
    lines,
)
from conformance.kube.run_marker import marker_uid
from conformance.recording.log import EventLog
from conformance.recording.objects import RECORDED, ObjectRecorder
from conformance.recording.recorder import Recorder
from mockdriver import Fault
from mockdriver.control.client import AsyncClient, ControlError

TAG = re.compile(r"-cc([0-9a-f]{6})(?:[0-9a-f]{6}){1,2}$")
"""Ends the name of everything that a case makes. Its group is the run's ID.

The first release made the shorter form, which `clean` must still find.
"""
_LONG_START = "a-name.like-those-of-real-clusters.with-dots.and-longer-than-a-label."

Feature = Literal[
    "process",
    "restart",
    "proxy",
    "own-mock",
    "fast-retries",
    "many-volumes",
    "many-failures",
    "time",
    "previous-release",
    "roles",
]
LONG_FEATURES = ("many-volumes", "many-failures", "time")
"""Only a run against a live attacher can lack these, and --long gives them."""
_WHY_NEEDED: dict[Feature, str] = {
    "process": "it needs the attacher's process: give it with --command or --image",
    "restart": "it needs to restart the attacher: give --hook restart-attacher=COMMAND",
    "proxy": "it needs the API proxy: give the attacher with --command or --image",
    "own-mock": "it needs a mock of its own, to drop connections or change capabilities: "
    "give the attacher with --command or --image",
    "fast-retries": "20 retries take an hour with the usual back-off: give an attacher with "
    "--command whose --help offers --retry-interval-start and --retry-interval-max, "
    "and set neither",
    "many-volumes": "so many volumes use up a live attacher's API rate: give --long",
    "many-failures": "so many failures in a row take minutes with this back-off: give --long",
    "time": "it would make a run against a live attacher much longer: give --long",
    "previous-release": "it needs the release to upgrade from: give --previous-command or "
    "--previous-image",
    "roles": "it needs the attacher's roles: give their manifests with --rbac, or --manifest",
}


class CaseRuntime(ABC):
    """What the stage sees of any subject. `subjects.py` has one subclass for each kind."""

    mock: AsyncClient
    driver = ""
    """The name that the attacher knows the driver by."""
    timeout_option = "--time-scale"
    """What the user should raise if calls time out by themselves."""

    def __init__(self, environment: Environment, log: EventLog) -> None:
        self.environment, self.log = environment, log
        log.redactor.add(environment.hidden)
        self.tag = f"cc{environment.run_id}{secrets.token_hex(6)}"
        self.proxy: Proxy | None = None
        self.supervisor: AttacherSupervisor | None = None
        self.retry_cap: float | None = None
        self.placed_finalizers: set[str] = set()
        self.lifelike = False
        self._selector = f"{CASE_LABEL}={self.tag}"
        self._numbers: Counter[str] = Counter()
        self._stack = AsyncExitStack()
        self._deleted: set[str] = set()
        """The UIDs of the objects that the scenario deleted."""
        self._marker = ""

    @abstractmethod
    def has(self, feature: Feature) -> bool: ...

    @abstractmethod
    async def _connect(self) -> None:
        """Set `mock` and `driver`, call `_record`, and start the proxy if there is one."""

    @abstractmethod
    async def start(self, capabilities: Sequence[str] | None, flags: Mapping[str, str]) -> None:
        """Have the attacher running, beside a driver with these capabilities or its usual ones."""

    @abstractmethod
    def output(self) -> str:
        """What the attacher has printed, or the start and the end of it."""

    @abstractmethod
    def addresses(self) -> str:
        """For --debug: how the user can look at the cluster and the mock."""

    def printed_a_secret(self) -> bool:
        """Whether a planted secret is anywhere in what the attacher has printed."""
        return False

    async def open(self) -> None:
        if not self.environment.api.cluster.private:
            self._marker = await marker_uid(self.environment.api, self.environment.run_id)
        await self._connect()
        tuned, scale = self.has("fast-retries"), self.environment.time_scale
        self.waiting = Waiting(self.recorder, self.proxy, tuned, scale)
        self.waiting.back_off.first_pause = self.environment.first_pause
        self.waiting.debug = self.environment.debug
        self.waiting.stalls = StallMeter(self.environment.api)
        self.recorder.spawn(self.waiting.stalls.run())
        self.waiting.cause_of_death = self.environment.api.cluster.cause_of_death
        if self.proxy:
            RestMeter(self.recorder, self.proxy, self.waiting)

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def provide(self, feature: Feature) -> None:  # noqa: B027
        """Make ready a feature that this set-up has, for the rest of the case."""

    async def check_objects(self) -> None:
        """At the end: in a user's cluster, others may have done what looks like the attacher."""
        api = self.environment.api
        if api.cluster.private:
            return
        if await marker_uid(api, self.environment.run_id) != self._marker:
            self.log.doubt("`clean` removed the run's objects during the case", spoils=True)
        for change in self.log.events:
            if isinstance(change, Change) and (change.deleting or change.gone):
                by_attacher = self.proxy and change.by == "attacher"
                if change.uid not in self._deleted and not by_attacher:
                    self.log.doubt(f"someone else deleted the case's {change.kind}", spoils=True)
                    return
                self._deleted.add(change.uid)

    def need(self, feature: Feature) -> None:
        reason = _WHY_NEEDED[feature]  # A misspelt feature fails in every set-up.
        if not self.has(feature):
            raise CannotRun(reason, "long" if feature in LONG_FEATURES else "scope")

    def offers(self, flag: str) -> bool:
        return self.environment.command is not None and flag in self.environment.command.flags

    def history(self, case: str = "", rules: tuple[str, ...] = (), summary: str = "") -> History:
        header = Header(
            case,
            self.environment.subject,
            rules,
            summary,
            driver=self.driver,
            proxied=self.has("proxy"),
            retry_cap=self.retry_cap,
            time_scale=self.environment.time_scale,
        )
        return History(header, tuple(self.log.events))

    def numbered(self, prefix: str) -> str:
        self._numbers[prefix] += 1
        return f"{prefix}-{self._numbers[prefix]}"

    def object_name(self, prefix: str) -> str:
        return f"{self.numbered(prefix)}-{self.tag}"

    def long_if_lifelike(self, name: str) -> str:
        """Not for a Secret: on older API servers, a PV can refer only to a short name."""
        return _LONG_START + name if self.lifelike else name

    def backend_id(self, name: str) -> str:
        return name

    async def add_to_backend(self, volumes: Sequence[str] = (), nodes: Sequence[str] = ()) -> None:
        if volumes:
            await self.mock.add_volume(*volumes)
        for node in nodes:
            await self.mock.add_node(node)

    async def add_fault(self, fault: Fault) -> None:
        await self.mock.add_fault(fault)

    async def advertise(self, capabilities: Sequence[str]) -> None:
        self.need("own-mock")
        await self.mock.configure(capabilities=list(capabilities))
        await self._note_capabilities()

    async def create(self, kind: str, name: str, body: Object, **metadata: Any) -> None:
        ours = {RUN_LABEL: self.environment.run_id, CASE_LABEL: self.tag}
        metadata |= {"name": name, "labels": metadata.get("labels", {}) | ours}
        path = self.environment.api.path(kind, namespace=metadata.get("namespace", ""))
        await self._write(kind, "POST", path, body | {"metadata": metadata})

    async def delete(self, kind: str, name: str, version: int | None = None) -> None:
        if known := self.objects.current.get((kind, name)):
            self._deleted.add(known.uid)
        only_if = {"preconditions": {"resourceVersion": str(version)}} if version else None
        await self._write(kind, "DELETE", self.environment.api.path(kind, name), only_if)

    async def patch(self, kind: str, name: str, patch: Object, subresource: str = "") -> None:
        path = self.environment.api.path(kind, name) + subresource
        await self._write(kind, "PATCH", path, patch, MERGE_PATCH)

    async def _write(
        self,
        kind: str,
        method: str,
        path: str,
        body: object = None,
        media: str = "application/json",
    ) -> None:
        since = len(self.log.events)
        # Cancelled half-way, a creation could land after the clean-up has looked for it.
        request = asyncio.ensure_future(
            self.environment.api.request(method, path, body, media=media)
        )
        try:
            item = await asyncio.shield(request)
        except asyncio.CancelledError:
            self._stack.push_async_callback(asyncio.wait, [request])
            raise
        if kind in RECORDED:
            await self.objects.credit("suite", method, kind, item, since)

    async def _record(self, recorder: Recorder) -> None:
        if self.environment.tidy or not self.environment.api.cluster.private:
            self._stack.push_async_callback(self._remove_objects)
        self.recorder = await self._stack.enter_async_context(aclosing(recorder))
        await recorder.start()
        watch = partial(_watch, self.environment.api, self._selector)
        self.objects = ObjectRecorder(recorder, watch, self.has("proxy"))
        await self.objects.start()

    async def _note_capabilities(self) -> None:
        names = list((await self.mock.state()).capabilities)
        text = f"advertise {', '.join(names) or 'no Controller service'}"
        await self.recorder.step(Action.CAPABILITIES, text, names=names)

    async def _remove_objects(self) -> None:
        api, selector = self.environment.api, self._selector
        with suppress(ApiError):  # The run's own clean-up tries again, and reports.
            await remove_labelled(api, selector)
            if api.cluster.private:
                await api.request("DELETE", api.path(NODE), query={"labelSelector": selector})


async def _watch(api: Api, selector: str, kind: str, version: int) -> AsyncIterator[bytes]:
    async def read() -> AsyncIterator[bytes]:
        try:
            async with response:
                response.raise_for_status()
                async for line in lines(response):
                    yield line
        except aiohttp.ClientError as error:
            raise ConnectionError(explain(error)) from None

    query = {"watch": "true", "labelSelector": selector, "resourceVersion": str(version)}
    try:
        response = await api.open("GET", api.path(kind), query)
    except (aiohttp.ClientError, OSError) as error:
        raise api.unreachable(error) from None
    return read()


async def runs_in_mock(mock: AsyncClient) -> set[str]:
    """The IDs of the runs that have something in a shared mock."""
    state, faults = await mock.state(), await mock.list_faults()
    names = (*state.volumes, *state.nodes, *(status.name for status in faults))
    return {match[1] for match in map(TAG.search, names) if match}


async def forget_in_mock(mock: AsyncClient, tag: str, dry_run: bool = False) -> list[str]:
    """Remove from a shared mock what the cases whose tags start with `tag` made, and name it."""

    def ours(name: str) -> bool:
        return (match := TAG.search(name)) is not None and match[0][1:].startswith(tag)

    removed = []
    with suppress(ControlError):  # A mock that is gone has nothing of ours.
        faults = [status.name for status in await mock.list_faults() if ours(status.name)]
        if faults and not dry_run:
            await mock.clear_faults(*faults)
        state = await mock.state()
        for kind, names, delete in (
            ("volume", state.volumes, mock.delete_volume),
            ("node", state.nodes, mock.delete_node),
        ):
            for name in filter(ours, names):
                if not dry_run:
                    await delete(name)
                removed.append(f"{kind} {name}")
    return removed
