"""How the pair's cases are set up and run."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from conformance.attacher import setup
from conformance.attacher.runner import run_scenario
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.stage import AttacherStage
from conformance.driver.opening import join_driver, prepare_driver
from conformance.driver.resources.cleanup import clean_up, left_behind
from conformance.driver.resources.storage import Storage
from conformance.errors import UsageError
from conformance.history.events import History, Recording
from conformance.pair import test_pair
from conformance.pair.blame import assign_blame, stuck_section
from conformance.pair.stage import PairStage
from conformance.report.results import Section
from conformance.rules import rules_of
from conformance.run.cases import Case, cases_in
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, Runner, Suite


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


def runner(settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack) -> Runner:
    new_storage = join_driver(settings, prepared.shared, _folder(directory, "ledger"), stack)
    environment = setup.open_environment(settings, prepared, directory, stack)
    given = new_storage().options.volume_id

    def run(case: Case) -> Recording:
        with FileLock(directory / "given-volume.lock") if given else nullcontext():
            return _record(case, environment, new_storage())

    return run


def sections(histories: Sequence[History], directory: Path) -> list[Section]:
    return [_coverage(), stuck_section(histories), *left_behind(_folder(directory, "ledger"))]


def _coverage() -> Section:
    judged = [rule.id for rule in PAIR_SUITE.rules if rule.side == "driver"]
    others = [rule.id for rule in rules_of("driver") if rule.id not in judged]
    rows = [
        ("Driver rules judged", ", ".join(judged)),
        ("Left to `csi-conformance driver`", ", ".join(others)),
    ]
    caveat = f"only {len(judged)} of the {len(judged) + len(others)} driver rules were judged"
    data = {"driver_rules": judged, "other_driver_rules": others}
    return Section("coverage", "What this verdict covers", rows, data, caveat=caveat)


def _folder(directory: Path, name: str) -> Path:
    (directory / name).mkdir(exist_ok=True)
    return directory / name


def _record(case: Case, environment: Environment, storage: Storage) -> Recording:
    def scenario(stage: AttacherStage) -> None:
        pair = PairStage(stage, storage)
        try:
            case.run(pair)
        finally:
            pair.check_driver()

    log = storage.log
    recording = run_scenario(
        environment, scenario, case.name, case.rules, case.summary, log, case.needs
    )
    clean_up(storage)
    printed = recording.log + "".join(log.notes) + storage.caller.monitor.driver_log()
    return Recording(assign_blame(recording.history), printed)


PAIR_SUITE = Suite(
    "pair",
    cases_in(test_pair),
    prepare,
    runner,
    attempts=2,
    not_covered=(
        "Races, restarts and failures of the back end: run `driver` and `attacher` for those.",
        "The Node service, the kubelet and the controller manager.",
    ),
    sections=sections,
)
