"""Writes an attacher's history from a list of parts, with no attacher and no control plane.

    build([ATTACHED, delete(), unpublish("NOT_FOUND"), release(), FINAL])

A part is a function that adds events to a `Draft`, or a list of parts. Every history opens with a
running attacher and one node, whose ID is "n". Parts are about the volume "v" and its
VolumeAttachment unless they say otherwise. Time passes only in `wait`.
"""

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
    Process,
    Reply,
    Step,
    Subject,
    Write,
)
from conformance.history.steps import Action

DRIVER = "driver.example"
OWN, OTHER = "attacher.example/own", "other.example/finalizer"
CONTEXT = {"devicePath": "/dev/sdb"}
MOUNT = {"mount": {}, "access_mode": {"mode": "SINGLE_NODE_WRITER"}}
CONTROLLER, PUBLISHING = "CONTROLLER_SERVICE", "PUBLISH_UNPUBLISH_VOLUME"


class Draft:
    def __init__(self):
        self.header = Header("case", Subject("attacher", "any"), (), driver=DRIVER, proxied=True)
        self.events = []
        self.now = 0.0
        self.objects = {}
        self.awaited = []

    def add(self, parts):
        if callable(parts):
            parts(self)
        else:
            for each in parts:
                self.add(each)

    def create(self, kind, name, spec, finalizers=()):
        self.events.append(Step(self.now, Action.CREATE, "", kind, name))
        uid = str(len(self.events))
        self.objects[kind, name] = Change(self.now, kind, name, uid, 0, "suite")
        self.change(kind, name, "suite", add=finalizers, spec=spec)

    def change(self, kind, name, by, add=(), remove=(), **fields):
        """As the API server does, remove a deleted object once it has no finalizer."""
        old = self.objects[kind, name]
        assert not old.gone, f"the {kind} {name} is gone"
        finalizers = tuple(f for f in (*old.finalizers, *add) if f not in remove)
        new = replace(old, t=self.now, version=len(self.events), by=by, **fields)
        new = replace(new, finalizers=finalizers, gone=new.deleting and not finalizers)
        self.objects[kind, name] = new
        self.events.append(new)


def build(parts):
    draft = Draft()
    draft.add([start(), node("n"), parts])
    return History(draft.header, (*draft.events, End(draft.now)))


def part(function):
    """Turn `function(draft, ...)` into one that takes the other arguments, and returns a part."""
    return lambda *args, **kwargs: lambda draft: function(draft, *args, **kwargs)


@part
def header(draft, **fields):
    draft.header = replace(draft.header, **fields)


@part
def from_scratch(draft):
    """Drop the usual opening, for a history that is about start-up."""
    draft.events.clear()


@part
def wait(draft, seconds):
    draft.now += seconds


# What the suite does


@part
def step(draft, action, name="", kind="", **data):
    draft.events.append(Step(draft.now, action, "", kind, name, data))


def advertise(*names):
    return step(Action.CAPABILITIES, names=list(names))


@part
def process(draft, what, replica=0):
    draft.events.append(Process(draft.now, what, replica=replica))


def start():
    return [process("start"), call("Probe", response={"ready": True}), step(Action.READY)]


@part
def node(draft, id, host="host"):
    """Register a machine under the node's name. With no `id`, it does not list the driver."""
    draft.create(CSI_NODE, host, {"drivers": [{"name": DRIVER, "nodeID": id}] if id else []})


@part
def recorded_late(draft, suites_part, *meanwhile):
    """The change that `suites_part` makes reaches the suite's watch after what follows it."""
    draft.add(suites_part)
    change = draft.events.pop()
    draft.add(meanwhile)
    draft.events.append(replace(change, t=draft.now))


@part
def create_pv(draft, volume="v", finalizers=(), csi=(), **spec):
    draft.create(PV, volume, volume_spec(volume, csi, **spec), finalizers)


def volume_spec(volume="v", csi=(), **spec):
    source = {"driver": DRIVER, "volumeHandle": volume, **dict(csi)}
    return {"accessModes": ["ReadWriteOnce"], "csi": source, **spec}


@part
def create_va(draft, volume="v", finalizers=(), driver=DRIVER, inline=None, host="host"):
    source = {"inlineVolumeSpec": inline} if inline else {"persistentVolumeName": volume}
    draft.create(VA, volume, {"attacher": driver, "nodeName": host, "source": source}, finalizers)


@part
def delete(draft, kind=VA, name="v"):
    draft.add(step(Action.DELETE, name, kind))
    draft.change(kind, name, "suite", deleting=True)


@part
def edit(draft, kind=VA, action=Action.EDIT, **change):
    draft.add(step(action, "v", kind))
    draft.change(kind, "v", "suite", **change)


@part
def backend(draft, published, volume="v", node="n"):
    draft.events.append(Backend(draft.now, volume, node, published))


# What the attacher does


@part
def write(draft, kind=VA, name="v", **change):
    draft.change(kind, name, "attacher", **change)
    draft.events.append(Write(draft.now, "PATCH", kind, name, 200, changed=True))


@part
def failed_write(draft, status=500, kind=VA, fault="error"):
    draft.events.append(Write(draft.now, "PATCH", kind, "v", status, fault=fault))


def protect(name="v"):
    return [write(PV, name, add=[OWN]), write(VA, name, add=[OWN])]


def mark_attached(name="v"):
    return write(VA, name, attached=True, metadata=CONTEXT)


def release(kind=VA, name="v"):
    return write(kind, name, remove=[OWN])


@part
def send(draft, rpc, volume="v", node="n", fault="", timeout=60.0, rested=None, **request):
    if rpc in (PUBLISH, UNPUBLISH):
        request |= {"volume_id": volume, "node_id": node}
    if rpc == PUBLISH:
        request.setdefault("volume_capability", MOUNT)
    sent = Call(draft.now, len(draft.events), rpc, request, timeout, fault, rested=rested)
    draft.awaited.append(sent)
    draft.events.append(draft.awaited[-1])


@part
def answer(draft, code="OK", applied=None, response=None, message="", ending="answered"):
    """End the newest open call. The back end follows an OK, or any call that is `applied`."""
    sent = draft.awaited.pop()
    if sent.rpc in (PUBLISH, UNPUBLISH) and (code == "OK" if applied is None else applied):
        draft.add(backend(sent.rpc == PUBLISH, sent.request["volume_id"], sent.request["node_id"]))
    if response is None:
        response = {"publish_context": CONTEXT} if (sent.rpc, code) == (PUBLISH, "OK") else {}
    draft.events.append(Reply(draft.now, sent.id, code, message, response, ending))


def call(rpc, code="OK", *, applied=None, response=None, message="", **request):
    """`code` may also be "timeout" or "disconnect". Any but OK is a fault that was planned."""
    request.setdefault("fault", "" if code == "OK" else code)
    if code == "timeout":
        end = [wait(60), answer("DEADLINE_EXCEEDED", applied, ending="abandoned")]
    elif code == "disconnect":
        end = answer("UNAVAILABLE", applied, ending="disconnected")
    else:
        end = answer(code, applied, response, message)
    return [send(rpc, **request), end]


def publish(code="OK", **options):
    return call(PUBLISH, code, **options)


def unpublish(code="OK", **options):
    return call(UNPUBLISH, code, **options)


def listing(*nodes, **options):
    entry = {"volume": {"volume_id": "v"}, "status": {"published_node_ids": list(nodes)}}
    return call("ListVolumes", response={"entries": [entry]}, **options)


def page(token="", next_token=""):
    """A page of a listing that does not hold the volume."""
    return call("ListVolumes", response={"next_token": next_token}, starting_token=token)


def retries(attempt, *pauses):
    """The same failing call before each pause. The row adds the call that follows the last."""
    return [[attempt, wait(seconds)] for seconds in pauses]


# Stretches that many histories share


def attached(volume="v", finalizers=()):
    """A volume that is attached with no fault, and an attacher that has come to rest."""
    created = [create_pv(volume), create_va(volume, finalizers)]
    return [created, protect(volume), publish(volume=volume), mark_attached(volume), CAUGHT_UP]


CAUGHT_UP, WINDOW = step(Action.CAUGHT_UP), step(Action.WINDOW)
GAVE_UP, FINAL = step(Action.GAVE_UP), step(Action.FINAL)
HANGS = [GAVE_UP, FINAL]
RESTART, CRASH = [process("kill"), start()], [process("exit"), start()]
LISTS = advertise(CONTROLLER, PUBLISHING, "LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES")
STOPS_PUBLISHING = [process("kill"), advertise(CONTROLLER), start()]
DETACHED_BEHIND = [step(Action.DETACH_BEHIND, "v"), backend(False)]
WATCH_LOST = step(Action.WATCH_EXPIRED, watches=3)
NODE_GONE = delete(CSI_NODE, "host")

CREATED = [create_pv(), create_va()]
PROTECTED = [CREATED, protect()]
ATTACH = [publish(), mark_attached()]
ATTACHED = attached()
HELD = attached(finalizers=[OTHER])
"""Another finalizer keeps this VolumeAttachment after the attacher has released it."""
DETACH = [unpublish(), release()]
MARK_DETACHED = write(attached=False)
ATTACH_ERROR, DETACH_ERROR = write(attach_error="failed"), write(detach_error="failed")
