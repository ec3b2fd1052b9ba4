"""Restarts a live attacher through the user's hook, and checks that the hook did that.

The mock holds a publish of one more volume, the canary. If that call ends before its deadline, the
attacher was killed. When the call comes again, the attacher is back.
"""

from conformance.attacher.runtime.back_off import USUAL_CAP
from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.bridge import Bridge
from conformance.attacher.stage.driver import DriverFault
from conformance.attacher.stage.objects import ClusterVolume
from conformance.errors import SetupError, Stalled
from conformance.history.calls import CallIndex, Exchange
from conformance.history.events import Process
from conformance.process.children import Child, last_output, private_directory

_RETURN_SECONDS = USUAL_CAP + 60
"""A kubelet waits up to five minutes before it starts a container that keeps exiting."""
_TOUCH_EVERY = 5


def restart_by_hook(
    runtime: CaseRuntime, bridge: Bridge, canary: ClusterVolume, publish: DriverFault
) -> None:
    log, scale = runtime.log, runtime.environment.time_scale

    def calls() -> list[Exchange]:
        return [x for x in CallIndex(runtime.history()).exchanges if x.volume == canary.id]

    canary.create_attachment()
    publish.wait_reached()
    log.add(Process(log.now(), "kill"))  # From here on, any repeated call may be the new process's.
    _run_hook(runtime)
    bridge.run(runtime.recorder.drain())
    so_far = len(calls())
    # The hook may return before the attacher is dead, or after it is back.
    bridge.wait(lambda: any(map(_cut_short, calls())) or calls()[so_far - 1].reply, "the kill")
    killed = next((number for number, call in enumerate(calls(), 1) if _cut_short(call)), 0)
    if not killed:
        reason = "the attacher's call outlived --hook restart-attacher, which must send SIGKILL"
        log.doubt(reason, spoils=True)
        raise Stalled(reason)

    for _ in range(_RETURN_SECONDS // _TOUCH_EVERY):
        if bridge.run(runtime.waiting.watch(_TOUCH_EVERY * scale, lambda: publish.fired > killed)):
            log.add(Process(log.now(), "start"))
            publish.clear()
            return
        canary.touch()  # One that misses what was there at its start is for the rules to find.
    raise SetupError(
        f"the attacher was not back {_RETURN_SECONDS * scale:g} s after --hook restart-attacher, "
        "which must also have it started again"
    )


def _run_hook(runtime: CaseRuntime) -> None:
    with private_directory() as folder:
        try:
            hook = Child(runtime.environment.restart_hook, folder / "log")
        except OSError as error:
            raise SetupError(f"--hook restart-attacher cannot start: {error.strerror}") from None
        try:
            if (status := hook.wait(_RETURN_SECONDS)) == 0:
                hook.disown()  # It may have started the attacher itself.
                return
        finally:
            hook.kill()
        problem = f"exited with {status}" if status else f"did not end in {_RETURN_SECONDS} s"
        said = last_output(runtime.log.redactor.text((folder / "log").read_text(errors="replace")))
    raise SetupError(f"--hook restart-attacher {problem}.{said}")


def _cut_short(held: Exchange) -> bool:
    timeout = held.call.timeout or float("inf")
    return held.reply is not None and held.reply.t - held.call.t < 0.9 * timeout
