"""Writes a history of one volume from a line of words. A word's digit is the node; 0 is none.

    use1 release1 dead1 restart recreate final     the suite's steps
    pub1 unpub1                                    a call that is answered OK and takes effect
    unpub1:CODE  unpub1:CODE!                      an error, without and with the effect
    unpub1:lost  unpub1:open                       abandoned by the caller; not ended
    stage1 mount1 unmount1 unstage1                calls to the node's Node service, likewise
    silent1 back1 minutes                          the node stops reporting; seven minutes pass
    list1 unlist1  in-use1 unused1                 Kubernetes: the node's status
    va1:new :attached :deleting :gone  pv-gone     Kubernetes: its objects

The first word may be `kubernetes`, `kubelets` for Kubernetes with real ones, or `unmounting` for
an orchestrator that never mounts.
"""

import re
from dataclasses import replace

from conformance.history.events import (
    CSI_NODE,
    PUBLISH,
    PV,
    UNPUBLISH,
    VA,
    Backend,
    Call,
    Change,
    End,
    Header,
    History,
    Reply,
    Step,
    Subject,
)
from conformance.history.steps import Action

VOLUME, DRIVER = "vol-1", "mock.example"
STEPS = {
    "use": Action.USE,
    "release": Action.RELEASE,
    "dead": Action.REMOVE_NODE,
    "restart": Action.RESTART,
    "recreate": Action.RECREATED,
    "silent": Action.NODE_SILENT,
    "back": Action.NODE_BACK,
    "final": Action.FINAL,
}
RPCS = {
    "pub": PUBLISH,
    "shared-pub": PUBLISH,
    "unpub": UNPUBLISH,
    "stage": "NodeStageVolume",
    "unstage": "NodeUnstageVolume",
    "mount": "NodePublishVolume",
    "unmount": "NodeUnpublishVolume",
}


def build(*parts):
    words = " ".join(parts).split()
    kind = words.pop(0) if words[0] in ("kubernetes", "kubelets", "unmounting") else ""
    traits = {"kubernetes": kind.startswith("kube"), "mounts": kind != "unmounting"}
    traits["kubelets"] = kind == "kubelets"
    events = [Step(0, Action.ORCHESTRATOR, "", data=traits)]
    if traits["kubernetes"]:
        events.append(_change(PV, "pv", "pv", spec={"csi": {"volumeHandle": VOLUME}}))
        for node in ("node-1", "node-2"):
            drivers = [{"name": DRIVER, "nodeID": node}]
            events.append(_change(CSI_NODE, node, node, spec={"drivers": drivers}))
    now = 0
    for word in words:
        if word == "minutes":
            now += 420
            continue
        verb, number, detail = re.fullmatch(r"([a-z-]+)(\d?):?(.*)", word).groups()
        node = f"node-{number}" if number.strip("0") else ""
        events += [replace(event, t=now) for event in _events(events, verb, node, detail)]
    header = Header("written", Subject("orchestrator", "written"), (), driver=DRIVER)
    return History(header, (*events, End(now)))


def _events(earlier, verb, node, detail):
    if verb in STEPS:
        return [Step(0, STEPS[verb], verb, data={"volume": VOLUME, "node": node})]
    if verb in ("list", "unlist"):
        data = {"node": node, "volumes": [VOLUME] * (verb == "list")}
        return [Step(0, Action.NODE_STATUS, verb, data=data)]
    if verb in ("in-use", "unused"):
        data = {"node": node, "volumes": [VOLUME] * (verb == "in-use")}
        return [Step(0, Action.IN_USE, verb, data=data)]
    if verb == "pv-gone":
        return [_change(PV, "pv", "pv", gone=True)]
    if verb == "va":
        lives = sum(isinstance(e, Change) and e.name == f"va-{node}" and e.gone for e in earlier)
        spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": "pv"}}
        state = {} if detail == "new" else {detail: True}
        return [_change(VA, f"va-{node}", f"{node}-{lives}", spec=spec, **state)]
    return _call(len(earlier), verb, node, detail)


def _call(id, verb, node, detail):
    rpc, request = RPCS[verb], {"volume_id": VOLUME}
    if rpc.startswith("Node"):
        path = {"staging_target_path": "/s"} if "stage" in verb else {"target_path": "/t"}
        events = [Call(0, id, rpc, request | path, node=node)]
    else:
        mode = "MULTI_NODE_MULTI_WRITER" if verb == "shared-pub" else "SINGLE_NODE_WRITER"
        request |= {"node_id": node, "volume_capability": {"access_mode": {"mode": mode}}}
        events = [Call(0, id, rpc, request)]
    if "pub" in verb and (not detail or detail.endswith("!")):
        nodes = [node] if node else ["node-1", "node-2"]
        events += [Backend(0, VOLUME, each, rpc == PUBLISH) for each in nodes]
    code = detail.removesuffix("!") or "OK"
    if code == "lost":
        events.append(Reply(0, id, "CANCELLED", ending="abandoned"))
    elif code != "open":
        events.append(Reply(0, id, code))
    return events


def _change(kind, name, uid, **state):
    return Change(0, kind, name, uid, 1, "cluster", **state)
