"""Which attacher the options name, how it is started, and which roles it has."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from conformance.attacher.preflight import check_mock
from conformance.attacher.runtime.command import KUBECONFIG, SOCKET, Command, inspect_command
from conformance.attacher.stage.attacher import flag_values
from conformance.errors import UsageError
from conformance.history.events import Subject
from conformance.install.assets import Cache
from conformance.kube.manifests import KubeObject, read_objects
from conformance.kube.rbac import Roles, check_namespace, find_roles, missing_role
from conformance.process.programs import program_of
from conformance.recording.commands import Masker
from conformance.report.results import Section
from conformance.report.text import printable
from conformance.run.settings import Settings

if TYPE_CHECKING:
    from conformance.attacher.deployed import Deployed
    from conformance.install.images import Image


@dataclass(frozen=True)
class FoundSubject:
    subject: Subject
    command: Command | None = None
    """None for an attacher that someone else started."""
    roles: Roles | None = None
    deployed: "Deployed | None" = None

    def sections(self, dangling: Sequence[KubeObject]) -> tuple[Section, ...]:
        """For the report. `dangling` are the bindings whose role does not exist.

        A chart may bind a role of its platform's. In `--rbac` alone, that is a mistake.
        """
        if deployed := self.deployed:
            missing = [missing_role(binding) for binding in dangling]
            ran = self.subject.image == deployed.image
            return (deployed.section(ran, self.roles is not None, missing),)
        if dangling:
            raise UsageError(f"{dangling[0].where}: there is no {missing_role(dangling[0])}")
        return ()


def find_subject(settings: Settings, cache: Cache) -> FoundSubject:
    if control := settings.mock_control:
        return FoundSubject(Subject("attacher", f"the running attacher of {check_mock(control)}"))
    check_namespace(settings.namespace, "--namespace")
    objects = read_objects(settings.manifest, "--manifest") if settings.manifest else []
    objects += read_objects(settings.rbac, "--rbac") if settings.rbac else []
    deployed = None
    if settings.manifest:
        from conformance.attacher.deployed import find_attacher  # Its models take time to build.

        deployed = find_attacher(objects, settings.container, settings.namespace)

    subject, program = _program(settings, deployed, cache)
    command = inspect_command(
        [*program, *(deployed.arguments if deployed else ()), *settings.attacher_arg],
        max(settings.time_scale, 1),
        variables=deployed.variables if deployed else None,
        sandboxed=bool(subject.image),
    )
    roles = None
    if deployed:
        roles = deployed.roles(command.always_elects)
    elif settings.rbac:
        source = f"--rbac {settings.rbac}"
        roles = find_roles(objects, settings.namespace, command.always_elects, source)

    words = list(command.words)
    if deployed:
        words[len(program) : len(program) + len(deployed.typed)] = deployed.typed
    argv = replace(command, words=words).argv(SOCKET, KUBECONFIG, flag_values(settings.time_scale))
    shown = Masker().command(shlex.join(argv)).shown
    subject = replace(subject, version=command.version, command=shown)
    return FoundSubject(subject, command, roles, deployed)


def find_previous(settings: Settings, cache: Cache) -> Command | None:
    scale = max(settings.time_scale, 1)
    if reference := settings.previous_image:
        words = _extract(reference, cache).argv
        return inspect_command(words, scale, "--previous-image", sandboxed=True)
    if settings.previous_command:
        return inspect_command(settings.previous_command, scale, "--previous-command")
    return None


def _program(
    settings: Settings, deployed: "Deployed | None", cache: Cache
) -> tuple[Subject, Sequence[str]]:
    if words := settings.command:
        found = program_of(words)
        return Subject("attacher", found.name, checksum=found.checksum), words
    if not (settings.image or deployed):
        # -P keeps a `conformance` folder of the user's from shadowing ours.
        words = (sys.executable, "-P", "-m", "conformance.reference")
        return Subject("attacher", "reference attacher", self_test=True), words
    reference = settings.image or (deployed.image if deployed else "")
    image = _extract(reference, cache, local=bool(settings.image))
    argv, name = image.argv, Path(image.argv[0]).name
    if deployed and deployed.program:  # A container's `command` replaces the whole entry point.
        if deployed.program != name and not settings.image:
            raise UsageError(
                printable(f"--manifest: the container runs {deployed.program}, not its image's ")
                + f"entry point {name}; take that program out of the image, and pass --command"
            )
        argv = argv[:1]
    return Subject("attacher", name, image=reference, digest=image.digest), argv


def _extract(reference: str, cache: Cache, local: bool = True) -> "Image":
    """Unless `local`, the reference names an image in a registry, whatever files there are."""
    from conformance.install.images import extract_image

    return extract_image(reference if local else f"docker://{reference}", cache)
