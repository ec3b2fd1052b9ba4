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
    test_flags,
    test_inputs,
    test_listing,
    test_nodes,
    test_plugin,
    test_recovery,
    test_replicas,
    test_status,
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
        test_flags,
        test_inputs,
        test_listing,
        test_nodes,
        test_plugin,
        test_recovery,
        test_status,
        test_replicas,
        test_deployment,
    ),
    prepare,
    runner,
    attempts=3,
    not_covered=(
        "A real driver, kubelet or controller manager: the suite plays all three.",
        "Speed, memory and thousands of volumes, and faults that take more than minutes to show.",
        "Metrics, Events, health endpoints, and the log but for secrets in it.",
        "Flags and feature gates that neither the suite nor the command sets.",
        "In-tree plugins other than AWS EBS and GCE PD.",
    ),
)
