"""Sets up a run on the built-in Kubernetes, and each of its cases."""

from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from filelock import FileLock

from conformance.attacher.runtime.environment import Environment
from conformance.attacher.setup import PackedEnvironment, prepare_environment
from conformance.errors import SetupError, UsageError
from conformance.install.assets import Cache, control_plane_programs, kubelet
from conformance.install.packages import version_numbers
from conformance.orchestrator.backend import Orchestrator
from conformance.orchestrator.kubernetes import Kubernetes, Release
from conformance.orchestrator.nodes.sandbox import require_namespaces
from conformance.orchestrator.runner import OrchestratorRunner
from conformance.process.children import private_directory
from conformance.process.signals import uninterrupted
from conformance.run.suite import Prepared, RunPlan
from mockdriver.support.loop import run


def prepare(plan: RunPlan, stack: ExitStack) -> Prepared:
    settings = plan.settings
    if settings.kubeconfig:
        raise UsageError(
            "the orchestrator suite cannot use --kubeconfig: it kills the controller manager, "
            "so it runs on a control plane of its own"
        )
    if settings.kubelet == "real":
        require_namespaces()
    cache = Cache(settings.cache_dir, settings.channel, settings.offline)
    programs = control_plane_programs(cache, settings.kubernetes or None)
    if programs.controller_manager is None:
        raise SetupError(
            f"there is no kube-controller-manager beside {programs.apiserver}; "
            "name one with TEST_ASSET_KUBE_CONTROLLER_MANAGER"
        )
    version = programs.kubernetes_version
    name, node_program = f"kube-controller-manager {version}", None
    if settings.kubelet == "real":
        node_program, node_version = kubelet(cache, version)
        name += f" and kubelet {node_version}"
    series = version_numbers(version)[:2]
    release = Release(series, programs.controller_manager, settings.manager_arg, node_program)

    environment, versions = prepare_environment(plan, stack)
    api, attacher = environment.api, environment.subject
    path = f"/api/v1/namespaces/{api.cluster.namespace}/serviceaccounts"
    run(api.request("POST", path, {"metadata": {"name": "default"}}))  # Pods need it.
    subject = replace(attacher, kind="orchestrator", name=f"{name} with {attacher.name}")
    packed = PackedEnvironment.of(replace(environment, subject=subject))
    return Prepared(subject, partial(_runner, packed, release), versions)


def _runner(packed: PackedEnvironment, release: Release, stack: ExitStack) -> OrchestratorRunner:
    environment = packed.open(stack)
    opening = partial(open_case, environment, release)
    return OrchestratorRunner(opening, environment.subject, environment.debug)


@contextmanager
def open_case(environment: Environment, release: Release) -> Iterator[Orchestrator]:
    turn = FileLock(environment.lock) if environment.lock else nullcontext()
    with turn, private_directory() as directory:
        orchestrator = Kubernetes(environment, release, directory)
        opened = AsyncExitStack()
        try:
            run(orchestrator.open(opened))
            yield orchestrator
        finally:
            with uninterrupted(then_stop=True):
                run(opened.aclose())
