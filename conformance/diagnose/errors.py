"""What the error on a VolumeAttachment means.

The API keeps only a text. A driver's reply is known by its gRPC code, since every driver words it
differently. The other texts are external-attacher's own, from v1.0 on.
"""

import re

from conformance.diagnose import causes
from conformance.diagnose.causes import Cause
from conformance.diagnose.objects import VolumeError

_REPLY = re.compile(r"rpc error: code = (\w+)(?: desc = (.*))?", re.DOTALL)
_CODES = {4: "DeadlineExceeded", 5: "NotFound", 10: "Aborted", 12: "Unimplemented"}
_NO_SECRET = r'secrets? "[^"]*" (not found|is forbidden)'
"""The API server's words, which a driver that reads a Secret itself passes on."""
_OWN_TEXTS = (
    (f"failed to load secret|{_NO_SECRET}", causes.SECRET_GONE),
    (r'persistentvolumes? "[^"]*" not found', causes.PV_GONE),
    (r'persistentvolume "[^"]*" is marked for deletion', causes.PV_DELETED),
    (r'node[\w.]* "[^"]*" not found|has no NodeID annotation', causes.NODE_ID_UNKNOWN),
    (r"does not contain driver|cannot find NodeID for driver", causes.NODE_ID_UNKNOWN),
    (r"^context deadline exceeded", causes.TIMEOUTS),
)
_CALLER_GAVE_UP = re.compile(r"context deadline exceeded|^Deadline Exceeded$|RST_STREAM.*CANCEL")
_NO_CONNECTION = re.compile(r"^(connection error|transport is closing|error reading from server)")
_MISSING = re.compile(r"(?i)not ?found|(does ?n.t|not) exist|no such|(cannot|could ?n.t|not) find")
_SUBJECT = re.compile(r"(?i)(node|instance|server|host|droplet|machine|\bvm)|volume|disk")


def reply_of(error: VolumeError) -> tuple[str, str]:
    """The driver's code and text; no code if it is not a reply. A text may quote other errors."""
    message = " ".join(error.message.split())  # As it was before it was pasted and wrapped.
    if reply := _REPLY.search(message):
        return reply[1], reply[2] or ""
    return "" if error.code is None else _CODES.get(error.code, "Unknown"), message


def may_pass(error: VolumeError) -> bool:
    """Whether the driver only says that it is busy or starting."""
    return reply_of(error)[0] in ("Aborted", "Unavailable")


def explain(error: VolumeError, detaching: bool, node_gone: bool) -> tuple[Cause, str]:
    """The cause, and a remark on the error or ""."""
    code, text = reply_of(error)
    if not code:
        own = (cause for pattern, cause in _OWN_TEXTS if re.search(pattern, text, re.IGNORECASE))
        return next(own, causes.ATTACHER_ERROR), ""
    gave_up = _CALLER_GAVE_UP.search(text)
    if code == "DeadlineExceeded" or (code == "Canceled" and gave_up):
        remark = "The text is the driver's, so the limit may be its own and not the attacher's."
        return causes.TIMEOUTS, "" if gave_up else remark
    if re.search(_NO_SECRET, text):
        return causes.DRIVERS_SECRET_GONE, ""
    remark = ""
    if code == "Aborted":
        remark = "ABORTED means that an earlier call for the volume is still running in the driver."
    elif code == "Unavailable" and _NO_CONNECTION.search(text):
        remark = "The attacher could not reach the driver: see whether its container has crashed."
    if not detaching:
        return causes.ATTACH_ERROR, remark
    if code == "NotFound":
        subject = _SUBJECT.search(text)
        about_node = node_gone or (subject and subject[1])
        return causes.NODE_NOT_FOUND if about_node else causes.VOLUME_NOT_FOUND, ""
    if code == "Unimplemented":
        return causes.ATTACH_NOT_REQUIRED, ""
    if _MISSING.search(text):
        remark = (
            "The text says that something is missing. If the volume or the node is gone for "
            "certain, the driver should answer OK, and no retry will help."
        )
    return causes.DETACH_ERROR, remark
