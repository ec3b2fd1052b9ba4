"""How the driver suite's cases are set up and run."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock

from conformance.driver import test_converge, test_missing, test_publish, test_unpublish
from conformance.driver.client.caller import CONNECT_SECONDS
from conformance.driver.opening import join_driver, prepare_driver
from conformance.driver.resources.cleanup import clean_up, left_behind
from conformance.driver.resources.storage import Storage
from conformance.driver.stage import DriverStage, Inapplicable
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import End, Header, History, Recording, Reply, Skip, Subject
from conformance.report.results import Section
from conformance.run.cases import Case, cases_in
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, Runner, Suite


def prepare(settings: Settings, directory: Path, stack: ExitStack) -> Prepared:
    _, plugin, shared = prepare_driver(settings, directory, stack)
    subject = Subject("driver", plugin.name, plugin.version, self_test=bool(shared["mock"]))
    return Prepared(subject, shared)


def runner(settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack) -> Runner:
    new_storage = join_driver(settings, prepared.shared, directory, stack)
    return lambda case: record(case, prepared.subject, new_storage(), directory)


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    return left_behind(directory)


def record(case: Case, subject: Subject, storage: Storage, directory: Path) -> Recording:
    """Play a case and clean up. After an interrupt or an error, the run's sweep does that."""
    log = storage.log
    with ExitStack() as claims:
        lock = FileLock(directory / "given-volume.lock")
        _play(case, DriverStage(storage, lambda: claims.enter_context(lock)))
        _check_still_there(storage)
        log.add(End(log.now()))
        clean_up(storage)
    header = Header(
        case.name,
        subject,
        case.rules,
        case.summary,
        driver=storage.plugin.name,
        time_scale=storage.options.time_scale,
    )
    return Recording(History(header, tuple(log.events)), "".join(log.notes))


def _play(case: Case, stage: DriverStage) -> None:
    storage, log = stage.storage, stage.storage.log
    try:
        case.run(stage)
        stage.witness.check_refusals()
    except Inapplicable as stop:
        storage.caller.step(stop.fact, str(stop))
    except CannotRun as stop:
        log.add(Skip(log.now(), str(stop)))
    except Stalled as stop:
        log.doubt(str(stop))


def _check_still_there(storage: Storage) -> None:
    """Otherwise every remaining case would retry until --call-timeout."""
    codes = [event.code for event in storage.log.events if isinstance(event, Reply)]
    connection = storage.caller.connection
    seconds = CONNECT_SECONDS * storage.options.time_scale
    if codes[-1:] == ["UNAVAILABLE"] and not connection.answers(seconds):
        raise SetupError(f"the driver at {connection.endpoint} stopped answering")


DRIVER_SUITE = Suite(
    "driver",
    cases_in(test_converge, test_missing, test_publish, test_unpublish),
    prepare,
    runner,
    attempts=2,
    sections=sections,
)
