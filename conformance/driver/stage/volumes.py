"""Finds out how much a driver offers: several volumes on a node, or one on two nodes."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.driver.client.caller import Answer
from conformance.driver.resources.storage import Volume
from conformance.driver.stage.features import Inapplicable
from conformance.driver.stage.steps import Steps
from conformance.errors import Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action

_SHARED_MODES = ("MULTI_NODE_MULTI_WRITER", "MULTI_NODE_READER_ONLY")
# Any other error may be transient, so it does not show that a feature is lacking.
_NOT_OFFERED = frozenset(
    {"INVALID_ARGUMENT", "FAILED_PRECONDITION", "ALREADY_EXISTS", "OUT_OF_RANGE", "UNIMPLEMENTED"}
)


def fill_node(steps: Steps, most: int) -> list[Volume]:
    steps.storage.require_own_volumes()
    volumes = [steps.storage.volume()]
    steps.attach_watched(volumes[0], steps.node)
    while len(volumes) < most:
        outcome = _one_more_attached(steps)
        if isinstance(outcome, Volume):
            volumes.append(outcome)
        elif len(volumes) > 1:
            break
        elif outcome.code == "RESOURCE_EXHAUSTED":
            raise Inapplicable(Action.ONE_VOLUME, f"a second volume is refused with {outcome}")
        else:
            raise Stalled(f"a second volume for {steps.node} failed with {outcome}")
    return volumes


def _one_more_attached(steps: Steps) -> Volume | Answer:
    volume = steps.storage.try_create(steps.storage.options.access_mode)
    if isinstance(volume, Volume):
        steps.witness.before_publish(volume, steps.node)
        if not (answer := steps.send(PUBLISH, volume, steps.node)).ok:
            return answer
        steps.witness.after_publish(volume, steps.node)
    return volume


def share(steps: Steps, second: str, must: bool) -> Volume:
    witness, first = steps.witness, steps.node
    for volume, optional in _multi_node_volumes(steps):
        witness.before_publish(volume, first)
        if optional and not steps.send(PUBLISH, volume, first).ok:
            continue
        steps.must(PUBLISH, volume, first)
        witness.after_publish(volume, first)
        witness.before_publish(volume, second)
        answer = steps.storage.send(PUBLISH, volume, second)
        if answer.ok:
            witness.after_publish(volume, second)
            return volume
        if must:
            witness.note_publish(volume, second, ok=False)
            return volume
        if answer.code not in _NOT_OFFERED and not optional:
            raise Stalled(f"the publish to {second} failed with {answer}")
        steps.must(UNPUBLISH, volume, first)
    raise Inapplicable(Action.NO_MULTI_NODE, "no kind of volume could be had on two nodes")


def _multi_node_volumes(steps: Steps) -> Iterator[tuple[Volume, bool]]:
    """Each with whether any error rules its kind out, as it does for the rarer kinds."""
    storage, options = steps.storage, steps.storage.options
    if options.access_mode in _SHARED_MODES:
        yield storage.volume(), False
        return
    if options.volume_id:
        return
    types = dict.fromkeys((options.access_type, "block"))
    for number, (mode, type) in enumerate((m, t) for m in _SHARED_MODES for t in types):
        optional = number > 0
        created = storage.try_create(mode, type, may_refuse=optional)
        if isinstance(created, Volume):
            flag = "PUBLISH_READONLY" in storage.plugin.capabilities
            yield replace(created, read_only=flag and mode.endswith("READER_ONLY")), optional
        elif created.code not in _NOT_OFFERED and not optional:
            raise Stalled(f"CreateVolume failed with {created}")
