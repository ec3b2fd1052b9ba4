"""The attacher of `--manifest`: its container, and what of it the suite has to replace."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from conformance.attacher.runtime.command import REPLICA
from conformance.errors import UsageError
from conformance.kube.manifests import KubeObject
from conformance.kube.rbac import Account, Policy, Roles, check_namespace
from conformance.kube.workloads import Container, Variables, containers_in
from conformance.process.programs import starts_another_program
from conformance.recording.commands import Masker
from conformance.report.results import Section
from conformance.report.text import clipped, printable
from mockdriver.support.credentials import is_harmless

# Each of these flags takes a value. With a low request rate an attacher would seem idle.
_REPLACED_FLAG = re.compile(
    r"--?(csi-address|kubeconfig|master|timeout|retry-interval-(start|max)|reconcile-sync|resync"
    r"|leader-election-(lease-duration|renew-deadline|retry-period)|kube-api-(qps|burst)"
    r"|log[-_](file|dir))(?P<value>=.*)?",
    re.DOTALL,
)
# These would lead to another cluster, or are about the container's own files.
_REPLACED_VARIABLE = re.compile(
    r"KUBECONFIG|CSI_ENDPOINT|KUBERNETES_(SERVICE_\w+|MASTER)|(?i:\w+_proxy)"
    r"|PATH|HOME|TMPDIR|LD_\w+|PYTHON\w+"
)
_MAX_LISTED = 8


@dataclass(frozen=True)
class Deployed:
    place: str
    """NAMESPACE/WORKLOAD/CONTAINER."""
    image: str
    program: str
    """The name of the program in the container's `command`, or "" for the image's entry point."""
    arguments: Sequence[str] = field(repr=False)
    typed: Sequence[str] = field(repr=False)
    """The same arguments, with `$(NAME)` in place of each variable's value."""
    replaced: Sequence[str]
    """The flags that were taken out, as a report may show them."""
    variables: Mapping[str, str] = field(repr=False)
    unset: Sequence[str]
    credentials: Sequence[str] = field(repr=False)
    account: Account
    policy: Policy = field(repr=False)

    def roles(self, elects: bool) -> Roles | None:
        """None if the manifests have no bindings, as when only the Deployment was dumped."""
        if not self.policy.bindings:
            return None
        roles, account = self.policy.roles_of(self.account, elects), self.account
        if not any(each.kind == "ClusterRoleBinding" for each in roles.objects):
            elsewhere = [a.namespace for a in self.policy.accounts() if a.name == account.name]
            advice = (
                f"is its --namespace {elsewhere[0]}?" if elsewhere else "add its roles with --rbac"
            )
            raise UsageError(
                printable(
                    f"--manifest: no ClusterRoleBinding names {account.namespace}/{account.name}, "
                    f"the attacher's ServiceAccount; {advice}"
                )
            )
        return roles

    def section(self, ran_image: bool, has_roles: bool, missing_roles: Sequence[str]) -> Section:
        image = (
            self.image.rpartition("@")[2] if re.search(r"@(?!sha\d+:)", self.image) else self.image
        )
        rows = [
            ("Container", self.place),
            ("Image", image if ran_image else f"{image} (not run: another program took its place)"),
            ("Replaced by the suite's", " ".join(self.replaced)),
            ("Variables set", ", ".join(self.variables)),
            ("Variables left unset", ", ".join(self.unset)),
            ("ServiceAccount", self.account.name + ("" if has_roles else " (no roles were given)")),
            ("Bound, but not in the manifests", ", ".join(missing_roles)),
        ]
        data = {"container": self.place, "image": image, "replaced": list(self.replaced)}
        rows = [(label, printable(text)) for label, text in rows if text]
        return Section("manifest", "The manifests' attacher", rows, data)


def find_attacher(objects: Sequence[KubeObject], name: str, namespace: str) -> Deployed:
    """`name` and `namespace` are `--container` and `--namespace`, and may be empty."""
    container = _choose(objects, name, namespace)
    spec, where = container.spec(), f"{container.workload.where}, container {container.name}"
    home = container.workload.namespace or namespace or _namespace_of(container, objects)
    check_namespace(home, where)
    variables = container.variables(objects, home, f"{container.workload.name}-{REPLICA}")
    program = posixpath.basename(variables.expand(spec.command[0])) if spec.command else ""
    if starts_another_program(program):
        raise UsageError(
            printable(f"{where}: {program} starts the attacher, so its arguments cannot be told; ")
            + "give them with --command or --attacher-arg, and the manifests with --rbac"
        )
    kept, replaced = _partition([*spec.command[1:], *spec.args], variables)
    if unknown := [name for word in kept for name in variables.unknown_in(word)]:
        problem = f"an argument needs $({unknown[0]}), whose source is not in the manifests"
        raise UsageError(printable(f"{where}: {problem}"))
    values = {k: v for k, v in variables.values.items() if not _REPLACED_VARIABLE.fullmatch(k)}
    if "\0" in "".join([*kept, *values, *values.values()]) or any(
        "=" in k or not k for k in values
    ):
        raise UsageError(
            printable(f"{where}: an argument or a variable is not one that can be set")
        )
    arguments = [variables.expand(word) for word in kept]
    hidden = [value for word in Masker().arguments(arguments) for value in word.hidden]
    hidden += [value for key, value in variables.values.items() if not is_harmless(key, value)]
    return Deployed(
        place=f"{home}/{container.workload.name}/{container.name}",
        image=spec.image,
        program=program,
        arguments=arguments,
        typed=kept,
        replaced=[word.shown for word in Masker().arguments(replaced)],
        variables=values,
        unset=[*variables.unknown, *(key for key in variables.values if key not in values)],
        credentials=[*variables.secrets, *hidden],
        account=Account(home, container.account),
        policy=Policy(objects, namespace or home),
    )


def _partition(words: Sequence[str], variables: Variables) -> tuple[list[str], list[str]]:
    """The arguments to keep, and those to replace."""
    kept: list[str] = []
    replaced: list[str] = []
    value_follows = False
    for word in words:
        flag = None if value_follows else _REPLACED_FLAG.fullmatch(variables.expand(word))
        (replaced if flag or value_follows else kept).append(word)
        value_follows = bool(flag and flag["value"] is None)
    return kept, replaced


def _choose(objects: Sequence[KubeObject], name: str, namespace: str) -> Container:
    def place(container: Container) -> str:
        workload = container.workload
        return f"{workload.namespace or namespace}/{workload.name}/{container.name}"

    def listed(containers: Sequence[Container]) -> str:
        names = [clipped(place(container).lstrip("/"), 200) for container in containers]
        return printable(", ".join(names[:_MAX_LISTED])) + ", ..." * (len(names) > _MAX_LISTED)

    if not (everything := list(containers_in(objects))):
        raise UsageError("--manifest has no Deployment, StatefulSet, DaemonSet or Pod")
    by_image = [c for c in everything if "attacher" in c.image.partition("@")[0].split("/")[-1]]
    by_name = [c for c in everything if "attacher" in c.name]
    attachers = [c for c in by_image if c in by_name] or by_image or by_name
    found = [c for c in everything if f"/{place(c)}".endswith(f"/{name}")] if name else attachers
    if not found:
        problem = f"no container {printable(name)}" if name else "no container like an attacher"
        choices = listed(attachers or everything)
        raise UsageError(f"--manifest has {problem}; choose with --container from {choices}")
    # The Pods of one ReplicaSet are alike, but for the volume of their token.
    alike = {
        (c.workload.namespace, c.account, repr(c.body | {"volumeMounts": None})): c for c in found
    }
    if len(alike) > 1:
        raise UsageError(
            f"--manifest has several attachers; choose with --container from {listed(found)}"
        )
    return found[0]


def _namespace_of(container: Container, objects: Sequence[KubeObject]) -> str:
    """A ClusterRoleBinding has to say where the pod's account is, even if no other object does."""
    accounts = Policy(objects, "").accounts()
    named = sorted({a.namespace for a in accounts if a.name == container.account} - {""})
    if len(named) > 1:
        choices = printable(" or ".join(named[:_MAX_LISTED]))
        raise UsageError(f"--manifest: the attacher names no namespace; give --namespace {choices}")
    return named[0] if named else "default"
