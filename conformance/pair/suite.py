"""How the pair's cases are set up and run."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from conformance.attacher import setup
from conformance.attacher.runner import run_scenario
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.stage.errors import Unavailable
from conformance.attacher.stage.stage import Stage
from conformance.driver.journal import Journal
from conformance.driver.opening import join_driver, prepare_driver
from conformance.driver.resources.cleanup import clean_up, left_behind
from conformance.driver.resources.storage import Storage
from conformance.driver.stops import CannotRun, Stalled
from conformance.errors import UsageError
from conformance.history.events import (
    Backend,
    Call,
    Change,
    Doubt,
    Event,
    History,
    Recording,
    Reply,
    Step,
)
from conformance.pair.blame import assign_blame, stuck_section
from conformance.pair.stage import Pair, attach_secrets
from conformance.report.results import Section
from conformance.run.cases import Case, Prepared
from conformance.run.settings import Settings
from mockdriver.protocol.redact import scrub

ATTEMPTS = 2
_FIRST_OWN_CALL = 10**9
"""The suite's own calls to the driver are numbered clear of those that the mock forwards."""


def prepare(settings: Settings, directory: Path, stack: ExitStack) -> Prepared:
    if "kubeconfig" in settings.given:
        raise UsageError(
            "a pair cannot use --kubeconfig: that cluster's own attacher would join in"
        )
    options, plugin, shared = prepare_driver(settings, _folder(directory, "ledger"), stack)
    prepared = setup.prepare(
        settings, directory, stack, forward=options.endpoint, forwarded_name=plugin.name
    )
    attacher = prepared.subject
    subject = replace(
        attacher,
        kind="pair",
        name=f"{plugin.name} {plugin.version} with {attacher.name}",
        self_test=attacher.self_test or bool(shared["mock"]),
    )
    return Prepared(subject, prepared.shared | shared, prepared.versions)


def runner(
    settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack
) -> Callable[[Case], Recording]:
    new_storage = join_driver(settings, prepared.shared, _folder(directory, "ledger"), stack)
    environment = setup.open_environment(settings, prepared, directory, stack)

    def run(case: Case) -> Recording:
        storage = new_storage(Journal(ids=itertools.count(_FIRST_OWN_CALL)))
        given = storage.options.volume_id
        with FileLock(directory / "given-volume.lock") if given else nullcontext():
            return _record(case, environment, storage)

    return run


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    return [stuck_section(histories), *left_behind(_folder(directory, "ledger"))]


def _folder(directory: Path, name: str) -> Path:
    (directory / name).mkdir(exist_ok=True)
    return directory / name


def _record(case: Case, environment: Environment, storage: Storage) -> Recording:
    def scenario(stage: Stage) -> None:
        try:
            case.run(Pair(stage, storage))
        except CannotRun as stop:
            raise Unavailable(str(stop)) from None
        except Stalled as stop:
            reason = str(stop)
            stage.on_loop(lambda: stage.runtime.recorder.doubt(reason))

    recording = run_scenario(environment, scenario, case.name, case.rules, case.summary)
    clean_up(storage)
    events = tuple(_redacted(event, storage) for event in recording.history.events)
    history = assign_blame(History(recording.history.header, events))
    return Recording(history, storage.redactor.text(recording.log) + "".join(storage.journal.log))


def _redacted(event: Event, storage: Storage) -> Event:
    """A driver may echo a secret, and the attacher copies its words into the VolumeAttachment."""
    redactor = storage.redactor
    match event:
        case Call():
            return replace(event, request=redactor.fields(event.request))
        case Reply():
            response = redactor.fields(event.response)
            return replace(event, message=redactor.text(event.message), response=response)
        case Change():
            # The metadata must come out as the context did, which the mock has scrubbed already.
            sent = list(attach_secrets(storage).values())
            metadata = {key: scrub(value, sent) for key, value in event.metadata.items()}
            spec = dict(event.spec)
            if attributes := spec.get("csi", {}).get("volumeAttributes"):
                hidden = redactor.fields(attributes, "volume_context")
                spec["csi"] = spec["csi"] | {"volumeAttributes": hidden}
            return replace(
                event,
                metadata=redactor.fields(metadata, "publish_context"),
                attach_error=event.attach_error and redactor.text(event.attach_error),
                detach_error=event.detach_error and redactor.text(event.detach_error),
                spec=redactor.fields(spec),
            )
        case Step():
            return replace(event, text=redactor.id(event.text), name=redactor.id(event.name))
        case Backend():
            return replace(event, volume=redactor.id(event.volume), node=redactor.id(event.node))
        case Doubt():
            return replace(event, reason=redactor.id(event.reason))
    return event
