"""What a run against a driver needs: its options, with their files read and their hooks made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from conformance.driver.client.hooks import Hook, parse_hooks
from conformance.driver.manifests import (
    StorageClass,
    Topologies,
    combinations,
    load_secret,
    load_storage_class,
)
from conformance.driver.sanity_files import Secrets, load_parameters, load_secrets
from conformance.errors import UsageError
from conformance.process.commands import require_program
from conformance.run.settings import Settings
from mockdriver.support.credentials import is_harmless

SOCKET, BACKEND, KUBECONFIG = "{csi_socket}", "{backend}", "{kubeconfig}"


@dataclass(frozen=True, kw_only=True)
class DriverOptions(Settings):
    """The settings, and what follows from them. `endpoint` is set once the driver has started."""

    call_secrets: Secrets
    create_parameters: Mapping[str, str] = field(repr=False)
    fs_type: str
    mount_flags: tuple[str, ...] = field(repr=False)
    topologies: Topologies
    hooks: Mapping[str, Hook] = field(repr=False)
    supervisor: str = ""
    """Where the process that runs `driver_command` is reached, once it has started."""
    cluster: str = ""
    """Where the objects for `{kubeconfig}` are kept, once their control plane has started."""

    @property
    def hidden(self) -> tuple[str, ...]:
        """The values that may be credentials, beside the Secrets."""
        given = [*self.create_parameters.values(), *self.mount_flags, *self.volume_context.values()]
        return (*super().hidden, *(value for value in given if not is_harmless("", value)))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Read the files. Only a run's first process does that: a pipe gives its text once."""
        _check_combination(settings)
        manifest, parameters = settings.storage_class, settings.parameters
        storage_class = (
            load_storage_class(manifest, settings.storage_class_name)
            if manifest
            else StorageClass()
        )
        return cls(
            **vars(replace(settings, backend=tuple(dict.fromkeys(settings.backend)))),
            call_secrets=_secrets(settings, storage_class),
            create_parameters=(
                load_parameters(parameters) if parameters else storage_class.parameters
            ),
            fs_type=storage_class.fs_type,
            mount_flags=storage_class.mount_flags,
            topologies=combinations(settings.topology, "--topology") or storage_class.topologies,
            hooks=parse_hooks(settings.hook, settings.call_timeout, debug=settings.debug),
        )

    def command_has(self, placeholder: str) -> bool:
        return any(placeholder in word for word in self.driver_command)


def _check_combination(settings: Settings) -> None:
    if settings.hook and not (settings.endpoint or settings.driver_command):
        raise UsageError("--hook needs --endpoint or --driver-command")
    if settings.volume_id and settings.volume_id == settings.absent_volume_id:
        raise UsageError("--absent-volume-id is the same as --volume-id")
    if not all(reason.strip() for reason in settings.cannot_arise.values()):
        raise UsageError("--cannot-arise needs a reason after the =, for the report to show")
    names_backend = any(BACKEND in word for word in settings.driver_command)
    if names_backend and len(set(settings.backend)) > 1:
        raise UsageError(
            f"{BACKEND} stands for one --backend; put the real URLs in --driver-command, and the "
            "relay is the driver's proxy for all of them"
        )
    if names_backend and not settings.backend:
        raise UsageError(f"--driver-command has {BACKEND}, so it needs --backend URL")
    if settings.driver_command:
        require_program(settings.driver_command, "--driver-command")


def _secrets(settings: Settings, storage_class: StorageClass) -> Secrets:
    if settings.secret:
        return load_secret(settings.secret, storage_class if settings.storage_class else None)
    if storage_class.secrets and not settings.secrets:
        name = next(iter(storage_class.secrets.values())).name
        raise UsageError(f"--storage-class names the Secret {name!r}; give it with --secret")
    return load_secrets(settings.secrets) if settings.secrets else Secrets()
