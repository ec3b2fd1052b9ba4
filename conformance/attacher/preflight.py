"""One trial before the cases, so that a subject that cannot work is one error and not a hundred."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

from conformance.attacher.identity import identify
from conformance.attacher.runner import open_stage
from conformance.attacher.runtime.back_off import USUAL_CAP, first_pause
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import runtime_for
from conformance.attacher.stage.attacher import START_SECONDS
from conformance.errors import SetupError, UsageError
from conformance.history.events import PUBLISH, Call, Forbidden, Subject
from conformance.process.children import last_output
from conformance.recording.log import EventLog
from conformance.report.text import printable
from mockdriver.control.client import AsyncClient, State
from mockdriver.support.errors import ControlError, InputError
from mockdriver.support.loop import run

_LIVE_SECONDS = 30
_SOON = 10


def check_launched(environment: Environment) -> bool:
    """Return whether copies of the attacher can run side by side, as the cases would have them."""
    subjects = {"the attacher": environment}
    if previous := environment.previous:
        subjects["the previous release"] = replace(environment, command=previous, account=None)
    side_by_side = True
    for name, subject in subjects.items():
        with _started(subject) as problem:
            if problem:
                raise SetupError(f"{name} {problem}")
            if side_by_side and not subject.subject.self_test:
                with _started(subject) as collision:
                    side_by_side = not collision
    return side_by_side


@contextmanager
def _started(environment: Environment) -> Iterator[str]:
    """Have the attacher running during the block, which is given what went wrong, or ""."""
    runtime = runtime_for(environment, EventLog())
    with open_stage(runtime) as (stage, bridge):
        stage.attacher.start(wait=False)
        proxy, supervisor, events = runtime.proxy, runtime.supervisor, runtime.log.events
        assert proxy
        assert supervisor
        supervisor.restarts = 2
        seconds = START_SECONDS * max(environment.time_scale, 1)
        limit = time.monotonic() + seconds

        def called() -> bool:
            return any(isinstance(event, Call) for event in events)

        def started() -> bool:
            return called() and proxy.synced

        bridge.wait(lambda: started() or time.monotonic() > limit, "the attacher", seconds)
        if started():
            yield ""
            return
        if supervisor.exits:
            problem = f"exited at start with code {supervisor.exits[-1].code}."
        elif not called():
            problem = (
                f"did not connect to the driver within {seconds:g} s. Unless its --help offers "
                "--csi-address, put {csi_socket} and {kubeconfig} in the command."
            )
        elif not proxy.clients:
            problem = f"did not connect to the API server within {seconds:g} s."
        else:
            problem = f"did not watch VolumeAttachments within {seconds:g} s."
        if proxy.missed_v1beta1:
            problem += " It asked for the v1beta1 storage API, so pass --kubernetes 1.21."
        if refusals := [event.message for event in events if isinstance(event, Forbidden)]:
            problem += f" Its roles refused it: {printable(refusals[0])}."
        yield problem + last_output(runtime.output())


def check_mock(control: str) -> str:
    """Return the driver name of the mock that a running attacher serves."""

    async def read() -> State:
        mock = AsyncClient(control)
        try:
            return await mock.state()
        finally:
            await mock.close()

    try:
        state = run(read())
    except InputError as error:
        raise UsageError(f"--mock-control: {error}") from None
    except ControlError as error:
        raise SetupError(f"--mock-control: {error}") from None
    if state.forward:
        raise SetupError("--mock-control: that mock forwards to a real driver")
    if "PUBLISH_UNPUBLISH_VOLUME" not in state.capabilities:
        raise SetupError("--mock-control: that mock does not advertise PUBLISH_UNPUBLISH_VOLUME")
    return printable(state.name)


def check_live(environment: Environment) -> Subject:
    """Return which attacher it is."""
    runtime = runtime_for(environment, EventLog())
    with open_stage(runtime) as (stage, bridge):
        volume = stage.volume()
        volume.create_attachment()
        seconds = _LIVE_SECONDS * environment.time_scale

        def served() -> bool:
            events = runtime.log.events
            return any(isinstance(e, Call) and "volume_id" in e.request for e in events)

        if not bridge.run(runtime.waiting.watch(seconds, served)):
            state = volume.state()
            error = state.attach_error if state else None
            said = f" It says: {printable(error)}" if error else ""
            raise SetupError(
                "no attacher serves the mock: a VolumeAttachment for "
                f"{printable(runtime.driver)} "
                f"led to no publish within {seconds:g} s. Check that one runs on the mock's "
                f"socket, against this cluster, and that its RBAC lets it work.{said}"
            )
        bridge.run(runtime.waiting.watch(_SOON * environment.time_scale, lambda: volume.attached))
        return bridge.run(identify(environment.api, environment.subject, volume.va))


def measure_first_pause(environment: Environment) -> float:
    """The seconds before a first retry, if the suite cannot set them. It is 0 if none comes.

    Without it, a case could not tell a slow first retry from an attacher that has given up.
    """
    runtime = runtime_for(environment, EventLog())
    if runtime.has("fast-retries"):
        return 0
    with open_stage(runtime) as (stage, bridge):
        volume = stage.volume()
        publish = stage.driver.fail_publish(volume, "INTERNAL")
        volume.create_attachment()

        def pause() -> float:
            calls = [e.t for e in stage.events if isinstance(e, Call) and e.rpc == PUBLISH]
            return first_pause(after - before for before, after in pairwise(calls))

        def retried_within(seconds: float) -> bool:
            waiting, scaled = runtime.waiting, seconds * environment.time_scale
            return bridge.run(waiting.watch(scaled, lambda: pause() or publish.fired > 5))

        if not retried_within(_SOON) and publish.fired:
            print(
                f"Waiting up to {USUAL_CAP // 60} minutes for the attacher's first retry. "
                "With so slow a back-off, the run takes several times as long.",
                file=sys.stderr,
            )
            retried_within(USUAL_CAP)
        return pause()
