"""Puts the events of a history into words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, assert_never

from conformance.history.events import (
    CSI_NODE,
    Backend,
    Call,
    Change,
    Doubt,
    End,
    Event,
    Forbidden,
    Header,
    History,
    Process,
    Reply,
    Skip,
    Step,
    Write,
)
from conformance.history.steps import Action
from conformance.report.text import clipped, printable, untagged
from conformance.rules.core import Broken

Party = Literal["suite", "cluster", "attacher", "orchestrator", "kubelet", "driver", "backend"]
_MESSAGE_LIMIT = 160
_PROOF_LIMIT = 14
_LEAD_UP = 3


@dataclass(frozen=True, slots=True)
class Line:
    """One event. Its `text` is already printable."""

    t: float
    actor: Party
    text: str
    target: Party | None = None
    answer: bool = False
    culprit: bool = False


class Narrator:
    """Indexes a history once, so that a few events of a very long one are cheap to describe."""

    def __init__(self, history: History) -> None:
        self._events: list[Event] = []
        self.parties = _parties(history.header)
        self._partner: dict[int, int] = {}
        self._previous: dict[int, Change] = {}
        self._names: dict[str, set[str]] = {}
        self._finalizers: set[str] = set()
        self._unanswered: dict[int, int] = {}
        self._latest: dict[str, Change] = {}
        for event in history.events:
            self.add(event)

    def add(self, event: Event) -> int:
        """Take in the history's next event, and return its position."""
        position = len(self._events)
        self._events.append(event)
        if isinstance(event, Call):
            self._unanswered[event.id] = position
        elif isinstance(event, Reply) and event.id in self._unanswered:
            call = self._unanswered.pop(event.id)
            self._partner |= {call: position, position: call}
        elif isinstance(event, Change):
            if event.uid in self._latest:
                self._previous[position] = self._latest[event.uid]
            self._latest[event.uid] = event
            self._names.setdefault(event.kind, set()).add(event.name)
            self._finalizers.update(event.finalizers)
        return position

    def positions(self, wanted: Iterable[int]) -> list[int]:
        count = len(self._events)
        return sorted({position % count for position in wanted if -count <= position < count})

    def proof(self, broken: Broken) -> tuple[list[Line], int]:
        """The few events that prove a finding, and how many more it names."""
        culprits = self.positions([broken.culprit])
        evidence = self.positions(broken.evidence)
        if not evidence and culprits:
            evidence = list(range(max(0, culprits[0] - _LEAD_UP), culprits[0]))
        # A call and its reply count as one.
        evidence = sorted({min(at, self._partner.get(at, at)) for at in evidence})
        left_out = max(0, len(evidence) - _PROOF_LIMIT)
        if left_out:
            evidence = evidence[:4] + evidence[4 + left_out :]
        return self.excerpt(evidence + culprits, culprits), left_out

    def excerpt(self, wanted: list[int], culprits: list[int]) -> list[Line]:
        """A call shares a line with its reply, unless that would hide what came between them."""
        shown = sorted({*wanted, *(self._partner[at] for at in wanted if at in self._partner)})
        lines: list[Line] = []
        for before, at in zip([None, *shown], shown, strict=False):
            event, line = self._events[at], self.line(at)
            if isinstance(event, Reply) and before is not None and self._partner.get(at) == before:
                call = lines.pop()
                line = replace(call, text=_shown(self._call(before) + self._outcome(at, event)))
            elif isinstance(event, Call):
                line = replace(line, text=f"{line.text} starts")
            lines.append(replace(line, culprit=line.culprit or at in culprits))
        return lines

    def line(self, position: int) -> Line:
        actor, target, text = self._parts(position)
        event = self._events[position]
        return Line(event.t, actor, _shown(text), target, isinstance(event, Reply | Write))

    def arrow(self, position: int) -> Line:
        """For a diagram, where an answer runs back, and need not repeat the call just above."""
        event, line = self._events[position], self.line(position)
        if isinstance(event, Write):
            return replace(line, actor="cluster", target="attacher")
        if isinstance(event, Reply) and 0 < position - self._partner.get(position, position) <= 2:
            between = self._events[self._partner[position] + 1 : position]
            if not any(isinstance(other, Call | Reply) for other in between):
                outcome = self._outcome(position, event).removeprefix(" -> ")
                return replace(line, text=_shown(outcome))
        return line

    def _parts(self, position: int) -> tuple[Party, Party | None, str]:
        match event := self._events[position]:
            case Step(action=Action.BACKEND_REQUEST):
                return "driver", "backend", clipped(event.text, 400)
            case Step(action=Action.DRIVER_EXITED):
                return "driver", None, clipped(event.text, 400)
            case Step():
                return "suite", None, clipped(event.text or event.action, 400)
            case Call():
                return self._caller(position), "driver", self._call(position)
            case Reply():
                call = self._partner.get(position)
                name = f"call {event.id}" if call is None else self._call(call)
                return "driver", self._caller(call), name + self._outcome(position, event)
            case Backend():
                state = "attached to" if event.published else "detached from"
                return "driver", None, f"{_short(event.volume)} is {state} {_short(event.node)}"
            case Change():
                text = self._change(event, self._previous.get(position))
                return event.by, None if event.by == "cluster" else "cluster", text
            case Write():
                return "attacher", "cluster", self._write(event)
            case Process(what="exit" | "stop"):
                code = "" if event.code is None else f" with code {event.code}"
                who = f"replica {event.replica} " if event.replica else ""
                how = " by itself" if event.what == "exit" else ", as it should,"
                said = f": {clipped(event.message, 400)}" if event.message else ""
                return "attacher", None, f"{who}exits{how}{code}{said}"
            case Process():
                who = f"replica {event.replica}" if event.replica else "the attacher"
                return "suite", "attacher", f"{event.what} {who}"
            case Forbidden():
                return "attacher", "cluster", clipped(f"{event.method} {event.path} -> 403", 400)
            case Doubt():
                return "suite", None, f"evidence is lacking: {clipped(event.reason, 400)}"
            case Skip():
                return "suite", None, f"not run: {clipped(event.reason, 400)}"
            case End():
                return "suite", None, "the case ends"
            case _:
                assert_never(event)

    def _caller(self, position: int | None) -> Party:
        call = None if position is None else self._events[position]
        if "attacher" not in self.parties:
            return self.parties[-2]
        if not isinstance(call, Call):
            return "attacher"
        return "kubelet" if call.node else call.caller

    def _call(self, position: int) -> str:
        call = self._events[position]
        assert isinstance(call, Call)
        # Protobuf leaves an empty field out, and an empty ID is the point of some cases.
        attaches = call.rpc.endswith("ublishVolume") and not call.rpc.startswith("Node")
        always = ("volume_id", "node_id") if attaches else ()
        keys = ("name", "volume_id", "node_id", "starting_token")
        values = [call.request.get(key, "") for key in keys if key in call.request or key in always]
        values += filter(None, [call.node])
        arguments = ", ".join(_short(str(value)) or '""' for value in values)
        return f"{_short(call.rpc)}({arguments})"

    def _outcome(self, position: int, reply: Reply) -> str:
        if reply.ending == "abandoned":
            text = " -> no answer; the caller gave up"
        elif reply.ending == "disconnected":
            text = " -> no answer; the connection dropped"
        else:
            text = f" -> {_short(reply.code)}"
        call = self._partner.get(position)
        if call is not None and (took := reply.t - self._events[call].t) >= 0.5:
            text += f" after {took:.1f}s"
        if reply.message and reply.ending == "answered":
            text += f' "{clipped(reply.message, _MESSAGE_LIMIT)}"'
        return text

    def _object(self, kind: str, name: str) -> str:
        """An object is named only where there is another to mistake it for."""
        if self._names.get(kind) == {name} or not name:
            return _short(kind)
        digest = re.fullmatch(r"(csi-[0-9a-f]{8})[0-9a-f]{56}", name)
        return f"{_short(kind)} {digest[1] if digest else _short(name)}"

    def _finalizer_edits(self, verb: str, names: Iterable[str]) -> list[str]:
        several = len(self._finalizers) > 1
        return [f"{verb} finalizer" + (f" {_short(name)}" if several else "") for name in names]

    def _change(self, new: Change, old: Change | None) -> str:
        subject = self._object(new.kind, new.name)
        if new.gone:
            # The API server's last word on an object still lists the finalizers just removed.
            if old and old.deleting and old.finalizers:
                removed = ", ".join(self._finalizer_edits("remove", old.finalizers))
                return f"{removed}; {subject} is gone"
            return f"{subject} is gone"
        if old is None:
            edits = self._edits(new, Change(0, new.kind, "", "", 0, new.by, spec=new.spec))
            return f"create {subject}" + (f" ({', '.join(edits)})" if edits else "")
        return f"{subject}: {', '.join(self._edits(new, old)) or 'update other fields'}"

    def _edits(self, new: Change, old: Change) -> list[str]:
        edits = ["mark for deletion"] if new.deleting and not old.deleting else []
        for verb, having, lacking in (("add", new, old), ("remove", old, new)):
            names = [name for name in having.finalizers if name not in lacking.finalizers]
            edits += self._finalizer_edits(verb, names)
        if new.attached != old.attached:
            edits.append(f"set attached: {str(new.attached).lower()}")
        if new.metadata != old.metadata:
            edits.append(f"{'set' if new.metadata else 'clear'} attachmentMetadata")
        for field, now, before in (
            ("attachError", new.attach_error, old.attach_error),
            ("detachError", new.detach_error, old.detach_error),
        ):
            if now is None and before is not None:
                edits.append(f"clear {field}")
            elif now is not None and now != before:
                edits.append(f'set {field} "{clipped(now, _MESSAGE_LIMIT)}"')
        if new.kind == CSI_NODE and new.spec != old.spec:
            edits.append("change its drivers")
        return edits

    def _write(self, write: Write) -> str:
        part = f" {_short(write.subresource)}" if write.subresource else ""
        text = f"{_short(write.method)} {self._object(write.kind, write.name)}{part}"
        text += f" -> {write.status or 'no reply'}"
        return text + (f" (injected: {_short(write.fault)})" if write.fault else "")


def _parties(header: Header) -> list[Party]:
    """Who takes part, from the suite to the driver. The last but one calls the driver."""
    if header.subject.kind == "driver":
        return ["suite", "driver"]
    if header.subject.kind == "orchestrator" and not header.proxied:
        return ["suite", "orchestrator", "driver"]
    return ["suite", "cluster", "attacher", "driver"]


def _shown(text: str) -> str:
    return printable(untagged(text))


def _short(name: str) -> str:
    return clipped(name, 120)
