"""How the attacher suite's cases are set up and run."""

from contextlib import ExitStack
from pathlib import Path

from conformance.attacher import (
    test_attach,
    test_back_off,
    test_deployment,
    test_detach,
    test_errors,
    test_finalizers,
    test_nodes,
    test_plugin,
    test_recovery,
    test_replicas,
)
from conformance.attacher.runner import run_scenario
from conformance.attacher.setup import open_environment, prepare
from conformance.run.cases import cases_in
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, Runner, Suite


def runner(settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack) -> Runner:
    environment = open_environment(settings, prepared, directory, stack)
    return lambda case: run_scenario(
        environment, case.run, case.name, case.rules, case.summary, needs=case.needs
    )


ATTACHER_SUITE = Suite(
    "attacher",
    cases_in(
        test_attach,
        test_back_off,
        test_detach,
        test_errors,
        test_finalizers,
        test_nodes,
        test_plugin,
        test_recovery,
        test_replicas,
        test_deployment,
    ),
    prepare,
    runner,
    attempts=3,
)
