"""Finds out how much a driver offers: several volumes on a node, or one on two nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from conformance.driver.client.caller import Answer
from conformance.driver.resources.storage import Volume
from conformance.driver.stage.steps import Steps
from conformance.errors import Inapplicable, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action

_SHARED_MODES = ("MULTI_NODE_MULTI_WRITER", "MULTI_NODE_READER_ONLY")
# Any other error may be an outage, so it counts only if plain calls succeed meanwhile.
_NOT_OFFERED = frozenset(
    {"INVALID_ARGUMENT", "FAILED_PRECONDITION", "ALREADY_EXISTS", "OUT_OF_RANGE", "UNIMPLEMENTED"}
)


@dataclass(frozen=True)
class _Kind:
    mode: str
    type: str
    rare: bool
    """Whether any error rules it out. Few drivers offer these, and they refuse in any way."""

    def __str__(self) -> str:
        return f"{self.mode} {self.type}"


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
            raise Inapplicable(f"a second volume is refused with {outcome}", Action.ONE_VOLUME)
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
    storage, witness, first = steps.storage, steps.witness, steps.node
    for kind in _kinds(steps):
        if str(kind) in storage.learned.kinds_not_shared and not must:
            continue
        if not (volume := _create(steps, kind)):
            continue
        witness.before_publish(volume, first)
        if kind.rare and not steps.send(PUBLISH, volume, first).ok:
            continue
        steps.must(PUBLISH, volume, first)
        witness.after_publish(volume, first)
        witness.before_publish(volume, second)
        answer = storage.send(PUBLISH, volume, second, expect=() if must else _NOT_OFFERED)
        if answer.ok:
            witness.after_publish(volume, second)
            return volume
        if must:
            witness.note_publish(volume, second, ok=False)
            return volume
        steps.must(UNPUBLISH, volume, first)
        if answer.code not in _NOT_OFFERED and not kind.rare:
            # If each node can have it alone, and neither beside the other, it is not to be shared.
            if not answer.refused or not storage.send(PUBLISH, volume, second).ok:
                raise Stalled(f"the publish to {second} failed with {answer}")
            witness.after_publish(volume, second)
            if storage.send(PUBLISH, volume, first, expect=[answer.code]).ok:
                witness.after_publish(volume, first)
                return volume
            steps.must(UNPUBLISH, volume, second)
        storage.learned.kinds_not_shared.add(str(kind))
    raise Inapplicable("no kind of volume could be had on two nodes", Action.NO_MULTI_NODE)


def _kinds(steps: Steps) -> Iterator[_Kind]:
    options = steps.storage.options
    if options.access_mode in _SHARED_MODES:
        yield _Kind(options.access_mode, options.access_type, rare=False)
    elif not options.volume_id:
        types = dict.fromkeys((options.access_type, "block"))
        for number, (mode, type) in enumerate((m, t) for m in _SHARED_MODES for t in types):
            yield _Kind(mode, type, rare=number > 0)


def _create(steps: Steps, kind: _Kind) -> Volume | None:
    """None if the driver refuses this kind."""
    storage = steps.storage
    if kind.mode == storage.options.access_mode:
        return storage.volume()
    with steps.turns.lock("multi-node"):  # The others wait, and are spared the attempt.
        if str(kind) in storage.learned.kinds_not_created:
            return None
        created = storage.try_create(kind.mode, kind.type, may_refuse=True)
        if isinstance(created, Answer) and created.code not in _NOT_OFFERED and not kind.rare:
            if created.ending != "answered":
                raise Stalled(f"CreateVolume failed with {created}")
            storage.volume()  # This stalls the case if no kind at all can be created.
            created = storage.try_create(kind.mode, kind.type, may_refuse=True)
        if isinstance(created, Answer):
            storage.learned.kinds_not_created.add(str(kind))
            return None
    flag = "PUBLISH_READONLY" in storage.plugin.capabilities
    return replace(created, read_only=flag and kind.mode.endswith("READER_ONLY"))
