"""From the user's options to an environment that is known to work, or to one clear error."""

import secrets
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

from conformance.attacher.preflight import check_launched, check_live, measure_first_pause
from conformance.attacher.runtime.case import forget_in_mock
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.subject import find_previous, find_subject
from conformance.errors import SetupError
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.certificates import RunCredentials
from conformance.kube.cleanup import remove_labelled
from conformance.kube.client import RUN_LABEL, Api, ApiError, Cluster, connect
from conformance.kube.control_plane import control_plane
from conformance.kube.kubeconfig import NamedCluster, load_cluster, require_permissions
from conformance.kube.rbac import grant
from conformance.kube.run_marker import marking_run
from conformance.run.suite import RunPlan
from mockdriver.control.client import AsyncClient
from mockdriver.support.loop import run


@dataclass(frozen=True)
class PackedEnvironment:
    """An `Environment` less its connections, which cannot be pickled for a worker."""

    cluster: Cluster
    fields: Mapping[str, Any]

    @classmethod
    def of(cls, environment: Environment) -> Self:
        fields = {k: v for k, v in vars(environment).items() if k not in ("api", "tls")}
        return cls(environment.api.cluster, fields)

    def open(self, stack: ExitStack) -> Environment:
        tls = self.fields["credentials"].server_context()
        return Environment(api=_api(self.cluster, stack), tls=tls, **self.fields)


def prepare_environment(
    plan: RunPlan, stack: ExitStack, forward: str | None = None, forwarded_name: str = ""
) -> tuple[Environment, dict[str, str]]:
    """Once a run: find the subject, start or reach a cluster, and see the two work together.

    The second result has the versions of the cluster's programs.
    """
    settings, run_id = plan.settings, secrets.token_hex(3)
    cache = Cache(settings.cache_dir, settings.channel, settings.offline)
    found = find_subject(settings, cache)
    previous, roles = find_previous(settings, cache), found.roles
    if settings.kubeconfig:
        credentials = RunCredentials.create(plan.directory / "pki")
        named = load_cluster(settings.kubeconfig, settings.context or None, plan.directory)
        api = _enter_cluster(named, run_id, settings.mock_control, stack)
        versions = {"kubernetes": str(run(api.request("GET", "/version")).get("gitVersion"))}
    else:
        programs = control_plane_programs(cache, settings.kubernetes or None)
        plane = stack.enter_context(control_plane(programs, settings.time_scale, early=not roles))
        credentials, api = plane.credentials, _api(plane.cluster(), stack)
        versions = {"kubernetes": programs.kubernetes_version, "etcd": programs.etcd_version}
    plan.sections.extend(found.sections(run(grant(api, roles)) if roles else []))
    environment = Environment(
        run_id,
        found.subject,
        api,
        credentials,
        credentials.server_context(),
        settings.time_scale,
        found.command,
        settings.mock_control or None,
        forward=forward,
        forwarded_name=forwarded_name,
        previous=previous,
        account=roles.account if roles else None,
        deployed_in=found.deployed.account.namespace if found.deployed else "",
        hidden=(*settings.hidden, *(found.deployed.credentials if found.deployed else ())),
        debug=settings.debug,
    )
    # The trial has a time limit, and would stop at a breakpoint too.
    return environment if settings.debug else _tried_out(environment), versions


def _tried_out(environment: Environment) -> Environment:
    if not environment.command:
        environment = replace(environment, subject=check_live(environment))
    elif not check_launched(environment):
        print(
            "A second copy of the attacher does not start beside the first, as with a fixed "
            "port, so the cases run one at a time.",
            file=sys.stderr,
        )
        lock = environment.credentials.directory / "attacher.lock"
        environment = replace(environment, lock=lock)
    if environment.forward:  # The trial needs a volume, and those of a pair are real.
        return environment
    return replace(environment, first_pause=measure_first_pause(environment))


def _api(cluster: Cluster, stack: ExitStack) -> Api:
    api = run(connect(cluster))
    stack.callback(lambda: run(api.aclose()))
    return api


def _enter_cluster(named: NamedCluster, run_id: str, mock_control: str, stack: ExitStack) -> Api:
    print(f"Using {named}. Its objects are labelled {RUN_LABEL}={run_id}.", file=sys.stderr)
    api = _api(named.cluster, stack)
    run(require_permissions(api, named, proxied=not mock_control))
    stack.callback(lambda: run(_clean_up(api, run_id, mock_control)))
    stack.enter_context(marking_run(api, run_id))
    return api


async def _clean_up(api: Api, run_id: str, mock_control: str | None) -> None:
    """Each case cleans up after itself. This is for those that were cut short."""
    if mock_control:
        mock = AsyncClient(mock_control)
        await forget_in_mock(mock, f"cc{run_id}")
        await mock.close()
    try:
        await remove_labelled(api, f"{RUN_LABEL}={run_id}")
    except ApiError as error:
        raise SetupError(f"{error}; run `csi-conformance clean` to remove what is left") from None
