"""From the user's options to an environment that is known to work, or to one clear error."""

import secrets
import shlex
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from conformance.attacher.preflight import check_launched, check_live, check_mock
from conformance.attacher.runtime.case import forget_in_mock
from conformance.attacher.runtime.command import (
    KUBECONFIG,
    SOCKET,
    Command,
    inspect_command,
    split_command,
)
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.stage.attacher import flag_values
from conformance.errors import SetupError, UsageError
from conformance.history.events import Subject
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.certificates import RunCredentials
from conformance.kube.cleanup import remove_labelled
from conformance.kube.client import RUN_LABEL, Api, ApiError, Cluster, connect
from conformance.kube.control_plane import ControlPlane, control_plane
from conformance.kube.kubeconfig import NamedCluster, load_cluster, require_permissions
from conformance.kube.rbac import Account, grant, load_roles
from conformance.process.programs import program_of
from conformance.run.options import flag
from conformance.run.settings import Settings, without_passwords
from conformance.run.suite import Prepared
from mockdriver.control.client import AsyncClient
from mockdriver.support.loop import run

_EXCLUSIVE = (
    ("command", "image"),
    ("command", "mock_control"),
    ("image", "mock_control"),
    ("kubeconfig", "kubernetes"),
    ("previous_command", "previous_image"),
    ("previous_command", "mock_control"),
    ("previous_image", "mock_control"),
    ("attacher_arg", "mock_control"),
    ("rbac", "kubeconfig"),  # The suite would have to store roles in the user's cluster.
)


def prepare(settings: Settings, directory: Path, stack: ExitStack, **environment: Any) -> Prepared:
    """Once a run: find the subject, start or reach a cluster, and see the two work together.

    `environment` gives further fields of `Environment`.
    """
    _check_combination(settings)
    cache = Cache(settings.cache_dir, settings.channel, settings.offline)
    subject, command = _subject(settings, cache)
    shared: dict[str, Any] = {"run_id": secrets.token_hex(3), "environment": environment}
    previous = _previous(settings, cache)
    roles = load_roles(settings.rbac, command.always_elects) if settings.rbac and command else None
    shared["command"] = asdict(command) if command else None
    shared["previous"] = asdict(previous) if previous else None
    shared["account"] = asdict(roles.account) if roles else None
    shared["one_at_a_time"] = False
    if "kubeconfig" in settings.given:
        shared["credentials"] = str(RunCredentials.create(directory / "pki").directory)
        versions = _enter_cluster(settings, shared["run_id"], directory, stack)
    else:
        programs = control_plane_programs(cache, settings.kubernetes)
        plane = stack.enter_context(control_plane(programs, settings.time_scale, early=not roles))
        shared |= {"server": plane.server, "credentials": str(plane.credentials.directory)}
        versions = {"kubernetes": programs.kubernetes_version, "etcd": programs.etcd_version}

    prepared = Prepared(subject, shared, versions)
    with ExitStack() as trial:
        opened = open_environment(settings, prepared, directory, trial)
        if roles:
            run(grant(opened.api, roles))
        if settings.debug:  # The trial has a time limit, and would stop at a breakpoint too.
            return prepared
        if not command:
            check_live(opened)
        elif not check_launched(opened):
            shared["one_at_a_time"] = True
            print(
                "A second copy of the attacher does not start beside the first, as with a fixed "
                "port, so the cases run one at a time.",
                file=sys.stderr,
            )
    return prepared


def open_environment(
    settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack
) -> Environment:
    """Once in each process that runs cases."""
    shared = prepared.shared
    credentials = RunCredentials(Path(shared["credentials"]))
    if "server" in shared:
        cluster = ControlPlane(shared["server"], credentials).cluster()
    else:
        cluster = _users_cluster(settings, directory).cluster
    return Environment(
        shared["run_id"],
        prepared.subject,
        _api(cluster, stack),
        credentials,
        credentials.server_context(),
        settings.time_scale,
        Command(**shared["command"]) if shared["command"] else None,
        settings.mock_control,
        previous=Command(**shared["previous"]) if shared["previous"] else None,
        account=Account(**shared["account"]) if shared["account"] else None,
        lock=credentials.directory / "attacher.lock" if shared["one_at_a_time"] else None,
        debug=settings.debug,
        **shared["environment"],
    )


def _check_combination(settings: Settings) -> None:
    given = settings.given.keys()
    for pair in _EXCLUSIVE:
        if given >= set(pair):
            raise UsageError(f"{flag(pair[0])} and {flag(pair[1])} cannot be used together")
    for key in ("mock_control", "context"):
        if key in given and "kubeconfig" not in given:
            raise UsageError(f"{flag(key)} needs --kubeconfig: the suite never guesses a cluster")
    if "kubeconfig" in given and given.isdisjoint(("command", "image", "mock_control")):
        raise UsageError(
            "--kubeconfig needs a subject: --mock-control for an attacher that runs in that "
            "cluster, or --command or --image for one to start here"
        )


def _subject(settings: Settings, cache: Cache) -> tuple[Subject, Command | None]:
    if control := settings.mock_control:
        return Subject("attacher", f"the running attacher of {check_mock(control)}"), None
    if reference := settings.image:
        from conformance.install.images import extract_image

        image = extract_image(reference, cache)
        words = image.argv
        subject = Subject("attacher", Path(words[0]).name, image=reference, digest=image.digest)
    elif text := settings.command:
        words = split_command(text)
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
    elif text := settings.previous_command:
        option, words = "--previous-command", split_command(text, "--previous-command")
    else:
        return None
    return inspect_command(words, max(settings.time_scale, 1), option)


def _users_cluster(settings: Settings, directory: Path) -> NamedCluster:
    path = settings.kubeconfig
    assert path
    return load_cluster(path, settings.context, directory)


def _api(cluster: Cluster, stack: ExitStack) -> Api:
    api = run(connect(cluster))
    stack.callback(lambda: run(api.aclose()))
    return api


def _enter_cluster(
    settings: Settings, run_id: str, directory: Path, stack: ExitStack
) -> dict[str, str]:
    named = _users_cluster(settings, directory)
    print(f"Using {named}. Its objects are labelled {RUN_LABEL}={run_id}.", file=sys.stderr)
    api = _api(named.cluster, stack)
    run(require_permissions(api, named, proxied="mock_control" not in settings.given))
    stack.callback(lambda: run(_clean_up(api, run_id, settings.mock_control)))
    return {"kubernetes": str(run(api.request("GET", "/version")).get("gitVersion"))}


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
