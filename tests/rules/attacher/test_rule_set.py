"""The rules as a set: one harmful act, anywhere in a real history, fails some required rule.

A history is judged as its own case would be, so a rule that only another case names does not count.
"""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from conformance.history.events import Backend, Call, Change, History, Process, Reply, Step, Write
from conformance.history.steps import Action
from conformance.report.saved import read_history
from conformance.rules.attacher.timeline import Timeline
from conformance.rules.evaluation import evaluate

RECORDED = sorted((Path(__file__).with_name("recorded") / "v4.12.0").iterdir())
TRIES = 4


def failures(history):
    judgements = evaluate(history).judgements
    return {j.rule.id for j in judgements if j.broken and j.rule.required_by("proposed")}


class Tamperer:
    """Each method gives the events with one act put in or taken out, or None if it cannot."""

    def __init__(self, timeline, attachment, dice):
        self.timeline, self.va, self.dice = timeline, attachment, dice
        self.events = list(timeline.events)
        self.publish = attachment.publishes[-1]
        self.end = min(timeline.final, len(self.events) - 1)
        self.in_use = self.between(attachment.first_attached, attachment.deleted)

    def between(self, start, end):
        end = min(end, self.end)
        return self.dice.randint(start + 1, end) if start < end else None

    def put(self, position, *events):
        return position and [*self.events[:position], *events, *self.events[position:]]

    def call(self, rpc, code="OK", **request):
        fault = "" if code == "OK" else code
        return Call(0, -1, rpc, self.publish.call.request | request, 60, fault), Reply(0, -1, code)

    def write(self, life, **fields):
        if life and self.in_use and not life.at(self.in_use).gone:
            return self.put(self.in_use, replace(life.at(self.in_use), by="attacher", **fields))
        return None

    def without(self, calls):
        ids = {call.call.id for call in calls}
        return [e for e in self.events if not (isinstance(e, Call | Reply) and e.id in ids)]

    def frozen(self, life, position):
        """From a position on, the attacher does nothing for the object, and the suite gives up."""
        if not self.timeline.marked(Action.FINAL) or position >= self.end:
            return None
        calls = {c.call.id for c in getattr(life, "calls", ()) if c.start >= position}

        def goes_on(event):
            if isinstance(event, Call | Reply):
                return event.id not in calls
            if isinstance(event, Backend):
                return event.volume != self.va.volume
            names = life.name, self.va.pv_name or life.name
            return not (isinstance(event, Change | Write | Step) and event.name in names)

        *later, final = [e for e in self.events[position : self.end + 1] if goes_on(e)]
        gave_up = Step(final.t, Action.GAVE_UP, "")
        return [*self.events[:position], *later, gave_up, final, self.events[-1]]

    def unpublishes_in_use(self):
        node = self.in_use and self.timeline.last_node_id(self.va, self.in_use)
        # Right after a name was made again, this may be a stale detach of the old object.
        if self.va.previous and self.timeline.next(Action.CAUGHT_UP, self.va.born) >= (
            self.in_use or 0
        ):
            return None
        code = self.dice.choice(["OK", "INTERNAL"])
        return self.put(self.in_use, *self.call("ControllerUnpublishVolume", code, node_id=node))

    def publishes_after_unpublish(self):
        if not self.va.unpublishes or self.va.replaced:
            return None
        position = self.between(self.va.unpublishes[0].end, self.end)
        return self.put(position, *self.call("ControllerPublishVolume"))

    def publishes_to_another_node(self):
        return self.put(self.in_use, *self.call("ControllerPublishVolume", node_id="elsewhere"))

    def publishes_another_volume(self):
        return self.put(self.in_use, *self.call("ControllerPublishVolume", volume_id="another"))

    def releases_in_use(self):
        protected = self.in_use and self.va.protected(self.in_use)
        return self.write(self.va, finalizers=()) if protected else None

    def releases_the_pv_in_use(self):
        protected = self.in_use and self.va.pv and self.va.pv.protected(self.in_use)
        return self.write(self.va.pv, finalizers=()) if protected else None

    def deletes_the_attachment(self):
        return self.write(self.va, deleting=True)

    def spoils_the_device_path(self):
        return self.write(self.va, metadata={"devicePath": "/dev/another"})

    def exits(self):
        if self.in_use is None or self.timeline.next(Action.READY, self.in_use) < self.end:
            return None  # The start of a later process may be the one that fails.
        return self.put(self.in_use, Process(0, "exit", 2), Process(0, "start"))

    def skips_the_publish(self):
        return self.without(self.va.publishes) if self.in_use else None

    def skips_the_unpublish(self):
        released = self.va.released < self.end and self.timeline.can_publish()
        return self.without(self.va.unpublishes) if released else None

    def skips_its_finalizer(self):
        life = self.dice.choice([self.va, self.va.pv or self.va])
        bare = {i: replace(c, finalizers=()) for i, c in life.changes}
        return [bare.get(index, event) for index, event in enumerate(self.events)]

    def never_attaches(self):
        created = self.va.changes[0][0]
        possible = self.in_use and self.timeline.node_id(self.va) and not self.va.replaced
        pv_stays = not self.va.pv or self.va.pv.deleted > created
        return self.frozen(self.va, created + 1) if possible and pv_stays else None

    def never_detaches(self):
        deleting = next((i for i, change in self.va.changes if change.deleting), self.end)
        due = self.va.unpublishes and not self.va.replaced
        return self.frozen(self.va, deleting + 1) if due else None


ACTS = [
    *("unpublishes_in_use", "publishes_after_unpublish", "publishes_to_another_node"),
    *("publishes_another_volume", "releases_in_use", "releases_the_pv_in_use", "exits"),
    *("deletes_the_attachment", "spoils_the_device_path", "skips_the_publish"),
    *("skips_the_unpublish", "skips_its_finalizer", "never_attaches", "never_detaches"),
]


@pytest.fixture(scope="module")
def good():
    timelines = [
        Timeline(history) for path in RECORDED if not failures(history := read_history(path))
    ]
    assert len(timelines) == len(RECORDED)
    return [(t, a) for t in timelines for a in t.attachments if a.publishes]


@pytest.mark.parametrize("act", ACTS)
def test_one_harmful_act_fails_a_required_rule(good, act):
    dice, tried, survivors = random.Random(act), 0, set()
    for timeline, attachment in good * TRIES:
        if events := getattr(Tamperer(timeline, attachment, dice), act)():
            tried += 1
            if not failures(History(timeline.header, tuple(events))):
                survivors.add((timeline.header.case, attachment.name))
    assert tried >= 20
    assert not survivors
