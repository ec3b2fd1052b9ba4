"""The causes of a stuck volume, and what to tell the operator about each."""

from dataclasses import dataclass, replace

from conformance.rules import RULES


@dataclass(frozen=True)
class Cause:
    id: str
    summary: str
    blame: str
    """Who must act: `driver`, for its maintainers, or the cluster's `operator`."""
    rule: str
    remedy: str

    @property
    def advice(self) -> str:
        fix = f" For the {self.blame}'s maintainers: {RULES[self.rule].fix}"
        return self.remedy + (fix if RULES[self.rule].side == self.blame else "")


@dataclass(frozen=True)
class Stuck:
    """An object that will not move until someone acts."""

    kind: str
    name: str
    driver: str
    cause: Cause
    evidence: tuple[str, ...]
    check: str
    """What to look up on the back end before anything is forced."""


FINALIZER_WARNING = (
    "The API cannot show that a disk is detached, so remove no finalizer until the back end shows "
    "that. If it is still attached, nothing will ask the driver to detach it again. "
    + RULES["not-found-keeps-finalizer"].consequence
)

NODE_REPLACED = Cause(
    "node-replaced",
    "The node was replaced under the same name, so the unpublish names the wrong machine.",
    "operator",
    "unpublish-original-node",
    "Detach the volume from the old node ID on the back end. Do so even if the VolumeAttachment "
    "goes by itself: an OK for the new machine says nothing of the old one. If it is not being "
    "deleted, then delete it, so that Kubernetes attaches the volume to the new machine.",
)
STILL_IN_USE = Cause(
    "still-in-use",
    "A node that is not Ready still lists the volume in use, so Kubernetes does not detach it.",
    "operator",
    "dead-node-unpublished",
    "Bring the node back, or make sure that it is switched off: it may still be writing. Only "
    "then taint it node.kubernetes.io/out-of-service=nodeshutdown:NoExecute, or delete the Node, "
    "and Kubernetes detaches the volume.",
)
NODE_GONE = Cause(
    "node-gone",
    "The node is gone, and nothing has deleted its VolumeAttachment.",
    "operator",
    "dead-node-unpublished",
    "Kubernetes should delete it within about 6 minutes of the node's last pod. If it does not, "
    "make sure that the machine is off, and delete the VolumeAttachment. Leave its finalizer, so "
    "that the attacher detaches the volume.",
)
NODE_ID_UNKNOWN = replace(
    NODE_GONE,
    summary="The node's ID is in no CSINode and not on the VolumeAttachment, so no call is made.",
    rule="detach-after-node-gone",
    remedy="Start the driver's node plugin if the node exists. Otherwise set the annotation "
    "csi.alpha.kubernetes.io/node-id on the VolumeAttachment to the machine's ID, and the attacher "
    "goes on.",
)
VOLUME_NOT_FOUND = Cause(
    "driver-not-found",
    "The driver answers the unpublish with NOT_FOUND, which does not mean detached.",
    "driver",
    "unpublish-missing-volume-ok",
    "The attacher retries for ever. If the volume and the machine exist, the driver cannot see "
    "them: check its account, region and credentials. If one is gone, upgrade to a driver that "
    "answers OK then, or check the back end and remove the finalizer yourself.",
)
NODE_NOT_FOUND = replace(VOLUME_NOT_FOUND, rule="unpublish-missing-node-ok")
PV_GONE = Cause(
    "pv-gone",
    "The PersistentVolume is gone, and the attacher cannot call the driver without its handle.",
    "operator",
    "unknown-is-not-detached",
    "Create the PersistentVolume again with the same name, driver, volumeHandle and Secret, and "
    "the reclaim policy Retain. The attacher then goes on.",
)
PV_DELETED = replace(
    PV_GONE,
    summary="The PersistentVolume is being deleted, so the attacher refuses to attach it.",
    rule="pv-outlives-attachment",
    remedy="If no pod needs it, delete the VolumeAttachment but leave its finalizer, and the PV "
    "goes. To keep the data, first set the PV's reclaim policy to Retain and save its manifest: a "
    "deletion cannot be undone, so the PV and its claim must be created again.",
)
SECRET_GONE = Cause(
    "secret-gone",
    "The attacher cannot read the Secret that the PersistentVolume names, so it makes no call.",
    "operator",
    "unknown-is-not-detached",
    "Create the Secret again, and its namespace if that is gone; or, if it exists, let the "
    "attacher's service account get it. The attacher then goes on.",
)
DRIVERS_SECRET_GONE = replace(
    SECRET_GONE,
    summary="The driver cannot read a Secret that it needs for the call.",
    rule="error-retried",
    remedy="Create the Secret that the error names, or let the driver's service account get it. "
    "The attacher retries by itself.",
)
TIMEOUTS = Cause(
    "timeouts",
    "The driver's calls run out of time. Each may or may not have taken effect.",
    "operator",
    "timeout-retried",
    "See in the driver's log how long the back end takes. If it is slow, raise the attacher's "
    "--timeout, which is 15 s by default; if the driver hangs, restart it.",
)
DETACH_ERROR = Cause(
    "driver-error",
    "The driver answers the unpublish with an error.",
    "driver",
    "error-retried",
    "Fix what the error names; the driver's log says more. The attacher retries by itself, by "
    "default at least every 5 minutes.",
)
ATTACH_ERROR = replace(
    DETACH_ERROR, summary="The driver answers the publish with an error.", rule="attach-needs-ok"
)
ATTACHED_ELSEWHERE = replace(
    ATTACH_ERROR,
    summary="The driver refuses the publish while the volume's detach from another node is stuck.",
    blame="operator",
    remedy="Deal with that other VolumeAttachment first. This one then most likely goes on.",
)
LOST = replace(
    ATTACH_ERROR,
    summary="The driver does not list the volume as attached, and refuses to publish it again.",
    remedy="Its pod may have lost the disk. If the machine was replaced, the stored node ID is "
    "already the new one, so look for the disk on the old one too. Fix what the error names; the "
    "attacher tries again after each listing.",
)
NOT_REGISTERED = replace(
    ATTACH_ERROR,
    summary="The driver has not registered on the node, so the attacher has no node ID to send.",
    blame="operator",
    rule="unknown-is-not-detached",
    remedy="Get the driver's node plugin and its registrar running on that node: look at the "
    "DaemonSet's tolerations, its node selector and its pod's log.",
)
ATTACHER_ERROR = replace(
    DETACH_ERROR,
    summary="The attacher reports an error that is not a reply of the driver's.",
    blame="operator",
    remedy="Fix what the error names, such as the attacher's RBAC or the PersistentVolume's spec. "
    "The attacher retries by itself.",
)
NO_ATTACHER = Cause(
    "no-attacher",
    "No attacher has acted for minutes.",
    "operator",
    "keeps-running",
    "Read the log of the csi-attacher container in the driver's controller pod. Start it if it is "
    "down, restart it if it hangs, and see that it may patch volumeattachments/status. It then "
    "catches up. With a --timeout of minutes, a call may still be running. A driver that comes "
    "with no attacher needs a CSIDriver with attachRequired: false.",
)
ATTACH_NOT_REQUIRED = Cause(
    "attach-not-required",
    "The driver no longer publishes, and nothing cleans up what is left from when it did.",
    "operator",
    "capabilities-respected",
    "Run the driver's earlier release, with its attacher, until the old volumes are detached. Or "
    "check the back end, delete the VolumeAttachment if there is one, and remove the attacher's "
    "finalizer yourself.",
)
PV_HELD = Cause(
    "pv-held",
    "A deleted PersistentVolume keeps the attacher's finalizer, with no VolumeAttachment.",
    "operator",
    "pv-outlives-attachment",
    "Start or restart the driver's attacher, which then removes the finalizer; it must be allowed "
    "to patch PersistentVolumes. If the driver is gone for good, check the back end, and remove "
    "that one finalizer yourself.",
)
FOREIGN_FINALIZER = Cause(
    "foreign-finalizer",
    "The attacher is done, and someone else's finalizer holds the object.",
    "operator",
    "others-untouched",
    "Find the controller that owns that finalizer, and read its log. If you remove the finalizer "
    "yourself, its clean-up never happens.",
)
PV_BOUND = replace(
    FOREIGN_FINALIZER,
    summary="Kubernetes keeps a deleted PersistentVolume for as long as a claim is bound to it.",
    remedy="Delete the claim, after its pods. To keep the data, first set the reclaim policy to "
    "Retain.",
)

WORST_FIRST = (
    "node-replaced",
    "still-in-use",
    "no-attacher",
    "node-gone",
    "driver-not-found",
    "pv-gone",
    "secret-gone",
    "timeouts",
    "driver-error",
    "attach-not-required",
    "pv-held",
    "foreign-finalizer",
)
