"""Where the rules come from, with links."""

from typing import NamedTuple

from conformance.report.results import CSI_VERSION
from conformance.rules.core import SOURCE_TITLES, Rule, Source

_SPEC = "https://github.com/container-storage-interface/spec"
_ATTACHER = "https://github.com/kubernetes-csi/external-attacher"


class Link(NamedTuple):
    title: str
    url: str


class Description(NamedTuple):
    url: str
    text: str


SOURCES: dict[Source, Description] = {
    "spec": Description(
        f"{_SPEC}/blob/v{CSI_VERSION}.0/spec.md", f"The CSI specification, v{CSI_VERSION}."
    ),
    "proposal": Description(
        f"{_SPEC}/issues/382",
        "The spec's open issue 382 proposes that a plugin MUST answer OK when the volume or node "
        "is gone and the volume can be regarded as unpublished, and that the caller retries "
        "NOT_FOUND like any error.",
    ),
    "order": Description(
        f"{_ATTACHER}/pull/624",
        "external-attacher's pull request 624: after an OK unpublish, remove the finalizer first, "
        "and then set `attached: false` if the VolumeAttachment still exists.",
    ),
    "practice": Description(
        _ATTACHER,
        "The spec leaves it open, but Kubernetes relies on it, and it or external-attacher "
        "documents or does it.",
    ),
    "load balancer": Description(
        "https://kubernetes.io/docs/concepts/overview/working-with-objects/finalizers/",
        "Kubernetes removes an object as soon as it has no finalizer. So a controller adds its "
        "finalizer before it makes anything outside the cluster, and removes it only once that is "
        "gone. The Service controller does the same for load balancers.",
    ),
    "cluster access": Description(
        "https://github.com/openmcp-project/openmcp-operator/tree/main/lib/clusteraccess",
        "Kubernetes deletes objects in no fixed order, and any write may fail. So a controller "
        "removes dependents first, makes nothing anew for an object that is being deleted, and "
        "retries each removal. openmcp's ClusterAccess library is an example.",
    ),
}


def links(rule: Rule) -> list[Link]:
    """A rule's sources, and then the reports of its bug."""
    sources = [Link(SOURCE_TITLES[source], SOURCES[source].url) for source in rule.source]
    return sources + bug_reports(rule)


def bug_reports(rule: Rule) -> list[Link]:
    # GitHub redirects /issues/N to a pull request of that number.
    return [Link(see, f"https://github.com/{see.replace('#', '/issues/')}") for see in rule.see]
