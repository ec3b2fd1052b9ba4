"""From the user's options to an environment that is known to work, or to one clear error."""

import secrets
import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from conformance.attacher.preflight import check_launched, check_live, check_mock
from conformance.attacher.runtime.case import forget_in_mock
from conformance.attacher.runtime.command import (
    KUBECONFIG,
    SOCKET,
    Command,
    inspect_command,
)
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.stage.attacher import flag_values
from conformance.errors import SetupError
from conformance.history.events import Subject
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.certificates import RunCredentials
from conformance.kube.cleanup import remove_labelled
from conformance.kube.client import RUN_LABEL, Api, ApiError, Cluster, connect
from conformance.kube.control_plane import control_plane
from conformance.kube.kubeconfig import NamedCluster, load_cluster, require_permissions
from conformance.kube.rbac import grant, load_roles
from conformance.kube.run_marker import marking_run
from conformance.process.programs import program_of
from conformance.run.settings import Settings, without_passwords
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
    subject, command = _subject(settings, cache)
    previous = _previous(settings, cache)
    roles = load_roles(settings.rbac, command.always_elects) if settings.rbac and command else None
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
    if roles:
        run(grant(api, roles))
    environment = Environment(
        run_id,
        subject,
        api,
        credentials,
        credentials.server_context(),
        settings.time_scale,
        command,
        settings.mock_control or None,
        forward=forward,
        forwarded_name=forwarded_name,
        previous=previous,
        account=roles.account if roles else None,
        debug=settings.debug,
    )
    # The trial has a time limit, and would stop at a breakpoint too.
    return environment if settings.debug else _tried_out(environment), versions


def _tried_out(environment: Environment) -> Environment:
    if not environment.command:
        check_live(environment)
    elif not check_launched(environment):
        print(
            "A second copy of the attacher does not start beside the first, as with a fixed "
            "port, so the cases run one at a time.",
            file=sys.stderr,
        )
        return replace(environment, lock=environment.credentials.directory / "attacher.lock")
    return environment


def _subject(settings: Settings, cache: Cache) -> tuple[Subject, Command | None]:
    if control := settings.mock_control:
        return Subject("attacher", f"the running attacher of {check_mock(control)}"), None
    if reference := settings.image:
        from conformance.install.images import extract_image

        image = extract_image(reference, cache)
        words = image.argv
        subject = Subject("attacher", Path(words[0]).name, image=reference, digest=image.digest)
    elif settings.command:
        words = list(settings.command)
        program = program_of(words)
        subject = Subject("attacher", program.name, checksum=program.checksum)
    else:
        # -P keeps a `conformance` folder of the user's from shadowing ours.
        words = [sys.executable, "-P", "-m", "conformance.reference"]
        subject = Subject("attacher", "reference attacher", self_test=True)
    command = inspect_command([*words, *settings.attacher_arg], max(settings.time_scale, 1))
    argv = command.argv(SOCKET, KUBECONFIG, flag_values(settings.time_scale))
    shown = without_passwords(shlex.join(argv))
    return replace(subject, version=command.version, command=shown), command


def _previous(settings: Settings, cache: Cache) -> Command | None:
    if reference := settings.previous_image:
        from conformance.install.images import extract_image

        option, words = "--previous-image", extract_image(reference, cache).argv
    elif settings.previous_command:
        option, words = "--previous-command", list(settings.previous_command)
    else:
        return None
    return inspect_command(words, max(settings.time_scale, 1), option)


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
