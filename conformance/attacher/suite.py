"""How the attacher suite's cases are set up and run."""

from contextlib import ExitStack
from functools import partial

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
    test_mixed,
    test_nodes,
    test_outages,
    test_plugin,
    test_recovery,
    test_replicas,
    test_status,
)
from conformance.attacher.live_plan import (
    WORKERS,
    advise_on_workers,
    restart_hook,
    with_live_options,
)
from conformance.attacher.runner import AttacherRunner
from conformance.attacher.setup import PackedEnvironment, prepare_environment
from conformance.process.machine import default_workers
from conformance.run.cases import cases_in
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, RunPlan, Suite


def prepare(plan: RunPlan, stack: ExitStack) -> Prepared:
    restart_hook(plan.settings)  # A bad one is refused before anything starts.
    environment, versions = prepare_environment(plan, stack)
    if environment.mock_control:
        environment = with_live_options(environment, plan)
        advise_on_workers(plan, [ATTACHER_SUITE.cases[name] for name in plan.cases])
    runner = partial(_runner, PackedEnvironment.of(environment))
    return Prepared(environment.subject, runner, versions)


def _workers(settings: Settings, asked: int | None) -> int:
    if asked is not None:
        return asked
    return WORKERS if settings.mock_control else default_workers(6)


def _runner(environment: PackedEnvironment, stack: ExitStack) -> AttacherRunner:
    return AttacherRunner(environment.open(stack))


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
        test_mixed,
        test_nodes,
        test_outages,
        test_plugin,
        test_recovery,
        test_status,
        test_replicas,
        test_deployment,
    ),
    prepare,
    attempts=3,
    workers=_workers,
    not_covered=(
        "A real driver, kubelet or controller manager: the suite plays all three.",
        "Speed, memory and thousands of volumes, and faults that take more than minutes to show.",
        "Metrics, Events, health endpoints, and the log but for secrets in it.",
        "Flags and feature gates that neither the suite nor the command sets.",
        "Streaming lists, the default of current clients, unless your own etcd or cluster serves "
        "them: the built-in etcd is too old, so the attacher falls back to a list and a watch.",
        "In-tree plugins other than AWS EBS and GCE PD.",
    ),
)
