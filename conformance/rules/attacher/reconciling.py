"""Rules about acting on `ListVolumes`."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.in_tree import EBS
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import STOP_CODES, converges
from conformance.rules.attacher.lacking import lacking
from conformance.rules.attacher.listings import REPORTS_NODES, listing_disagrees, listings_between
from conformance.rules.attacher.repeats import excused
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept, NotApplicable

_LISTINGS_TO_ACT = 3
"""An attacher may want a second listing to confirm the first."""


@REGISTRY.rule(
    "listing-not-misread",
    "baseline",
    "spec",
    "practice",
    must="not publish again on the strength of a listing that failed, was not read to its end, "
    "does not report nodes, or shows the volume published",
    harm="wasteful",
    otherwise="Every attached volume is published again with each listing, for ever.",
    fix=f"Follow `next_token` to the end, drop a listing if any page fails, and read "
    f"`published_node_ids` only with `{REPORTS_NODES}`.",
)
def listing_not_misread(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        settled = timeline.next(Action.CAUGHT_UP, attachment.first_attached)
        repeats = list(_repeats_after_listings(timeline, attachment, settled))
        # One repeat may come from a stale cache, which publish-once judges.
        if len(repeats) > 1:
            yield repeats[0]
        elif timeline.next(Action.WINDOW, settled) < attachment.deleted:
            yield Kept()


@REGISTRY.rule(
    "reconciles-all-or-none",
    "baseline",
    "practice",
    must="if it publishes any lost volume again, do so for each one: also beside broken objects, "
    "and after a listing or that publish has failed",
    harm="stuck",
    otherwise="Operators come to rely on it, and then some running pods stay without their disks.",
    fix="Skip a VolumeAttachment that cannot be compared, and go on to the next. After an error, "
    "begin the next listing with no token.",
)
def reconciles_all_or_none(timeline: Timeline) -> Iterator[Finding]:
    losses = list(_losses(timeline))
    fixed = [loss for loss in losses if loss.republish]
    if not fixed:
        if losses or timeline.lacks_flag("reconcile-sync"):
            yield NotApplicable("the attacher does not publish again after a listing")
        return
    yield Kept()
    if timeline.marked(Action.SWITCH):  # upgrade-keeps-features compares two releases.
        return
    example = min(fixed, key=lambda loss: len(loss.listings))
    assert example.republish
    republishes = [loss.reaction for loss in fixed]
    for loss in losses:
        if overlooked := _overlooked(timeline, loss, len(example.listings), republishes):
            culprit, why = overlooked
            node = timeline.node_id(loss.attachment, loss.index)
            yield Broken(
                f"The attacher left {loss.attachment.volume} detached from {node} {why}. "
                f"It did publish {example.attachment.volume} again.",
                culprit,
                positions(loss.index, example.republish.start),
            )
    for loss in fixed:
        yield from _abandoned(timeline, loss.attachment, loss.index)


@dataclass(frozen=True, slots=True)
class _Loss:
    """A volume that was detached from one node behind the attacher's back."""

    index: int
    attachment: Attachment
    reaction: int
    """The attacher's first call or write for it since, or its deletion."""
    listings: list[int]
    """Where each listing ended that showed it detached, before the reaction."""
    republish: Exchange | None
    """The publish with which the attacher answered them."""


def _losses(timeline: Timeline) -> Iterator[_Loss]:
    for index, step in timeline.steps(Action.DETACH_BEHIND):
        if REPORTS_NODES not in timeline.capabilities(index):
            continue
        for each in timeline.attachments:
            if each.volume != step.name or not each.first_attached < index < each.deleted:
                continue
            if not _reconcilable(timeline, each, index):
                continue
            acts = [call.start for call in each.calls] + [i for i, _ in each.writes]
            reaction = min([each.deleted, *(i for i in acts if i > index)])
            listings = listings_between(timeline, index, reaction)
            told = [one.pages[-1].end for one in listings if one.shows(each) is False]
            again = next((call for call in each.publishes if call.start > index), None)
            if again and not listing_disagrees(timeline, each, index, again.start):
                again = None
            # Older histories do not name the node, so only a listing tells which one it was.
            if told or again or step.data.get("node") in each.node_ids:
                yield _Loss(index, each, reaction, told, again)


def _reconcilable(timeline: Timeline, attachment: Attachment, index: int) -> bool:
    """Whether the attacher can find the volume in a listing, and may publish it."""
    if lacking(timeline, attachment, index) or (attachment.pv and attachment.pv.deleted < index):
        return False
    # Kubernetes makes inline specs only for a migration, and GCE's migrated IDs are incomplete.
    migrated = attachment.in_tree or not attachment.pv
    return not migrated or timeline.header.driver == EBS.driver


def _overlooked(
    timeline: Timeline, loss: _Loss, usual: int, republishes: list[int]
) -> tuple[int, str] | None:
    """The step that shows it, and how. `usual` is how many listings it needed for another loss."""
    waited = timeline.next(Action.GAVE_UP, loss.index)
    if waited < loss.reaction:
        if (told := bisect_left(loss.listings, waited)) >= _LISTINGS_TO_ACT:
            return waited, f"after {told} listings that showed it"
        pages = [page for page in timeline.listings if loss.index < page.start < waited]
        if not told and timeline.flag("reconcile-sync") and not any(p.call.fault for p in pages):
            return waited, "and read no more listings to their end"
    # Only a window in which it was idle, and busy with no other volume, counts against it.
    wasted = set()
    for told in loss.listings:
        window = timeline.next(Action.WINDOW, told)
        if window < loss.reaction and not any(told < index < window for index in republishes):
            wasted.add(window)
    if len(wasted) >= usual + _LISTINGS_TO_ACT:
        return max(wasted), f"after {len(wasted)} listings that showed it"
    return None


def _abandoned(timeline: Timeline, attachment: Attachment, lost: int) -> Iterator[Broken]:
    """Judge a re-publish that failed, and that no later listing led it to try again."""
    waited = timeline.next(Action.GAVE_UP, lost)
    tried = [call for call in attachment.publishes if lost < call.start < waited]
    if not tried or waited >= attachment.deleted or timeline.stops(lost, waited):
        return
    if (last := tried[-1]).failed and last.code not in STOP_CODES[last.call.rpc]:
        listings = listings_between(timeline, last.end, waited)
        if (told := sum(one.shows(attachment) is False for one in listings)) >= _LISTINGS_TO_ACT:
            message = (
                f"The attacher published {attachment.volume} again, met {last.code}, and then left "
                f"it detached after {told} listings that showed it."
            )
            yield Broken(message, waited, positions(lost, last.start))


def republished(timeline: Timeline) -> list[Exchange]:
    """The publishes with which the attacher answered a listing, after a detach behind its back."""
    return [loss.republish for loss in _losses(timeline) if loss.republish]


def _repeats_after_listings(
    timeline: Timeline, attachment: Attachment, settled: int
) -> Iterator[Broken]:
    for first, second in pairwise(attachment.publishes):
        if second.start < settled or not first.ok:
            continue
        listings = list(listings_between(timeline, first.start, second.start))
        if listings and not excused(timeline, attachment, first.start, second):
            last = listings[-1]
            yield Broken(
                f"The attacher published {attachment.volume} again after a listing that "
                f"{last.flaw or 'shows it published'}.",
                second.start,
                positions(first.start, *(page.start for page in last.pages[-3:])),
            )


@REGISTRY.rule(
    "list-reconciles",
    "strict",
    "practice",
    must=f"with `{REPORTS_NODES}`, publish again what was detached behind its back, across "
    "pages, and if the listing leaves it out",
    harm="stuck",
    otherwise="A disk that an operator or the cloud detached stays away from its running pod.",
    fix="List the volumes now and then, follow `next_token`, and publish what is missing.",
)
def list_reconciles(timeline: Timeline) -> Iterator[Finding]:
    for index, attachment in detached_behind(timeline):
        yield from converges(timeline, attachment, index, rule="list-reconciles")
        # Publishing all that the first page lacks also attaches the volume, but only by accident.
        again = next((call.start for call in attachment.publishes if call.start > index), None)
        if again is None or listing_disagrees(timeline, attachment, index, again):
            continue
        listings = listings_between(timeline, 0, again)
        cut = [each for each in listings if each.pages[-1].response.get("next_token")]
        if cut and all(len(pages) == 1 for pages in timeline.walks):
            message = "The attacher never asked for the second page of a listing."
            yield Broken(message, again, positions(index, cut[0].pages[0].start))


@REGISTRY.rule(
    "republish-retried",
    "strict",
    "practice",
    must="retry a failed re-publish without waiting for the next listing",
    harm="stuck",
    otherwise="After one passing fault, a running pod lacks its disk until a listing succeeds.",
    fix="Remember that the volume must be published again until the driver has said OK.",
)
def republish_retried(timeline: Timeline) -> Iterator[Finding]:
    for index, attachment in detached_behind(timeline):
        calls = [call for call in attachment.publishes if call.start > index]
        if not calls and timeline.next(Action.GAVE_UP, index) < NEVER:
            yield NotApplicable("the attacher does not publish again after a listing")
        if not calls or not calls[0].failed or calls[0].code in STOP_CODES[calls[0].call.rpc]:
            continue
        failed, retry = calls[0], calls[1].start if calls[1:] else NEVER
        waited = timeline.next(Action.GAVE_UP, failed.end)
        if timeline.stops(failed.start, min(waited, retry)):
            continue
        if waited < retry:
            message = f"The attacher did not retry the failed re-publish of {attachment.volume}."
            yield Broken(message, waited, positions(index, failed.start))
        elif retry < NEVER and not listing_disagrees(timeline, attachment, failed.start, retry):
            yield Kept()
    if timeline.lacks_flag("reconcile-sync"):
        yield NotApplicable("the attacher offers no --reconcile-sync")


def detached_behind(timeline: Timeline) -> Iterator[tuple[int, Attachment]]:
    for index, step in timeline.steps(Action.DETACH_BEHIND):
        if REPORTS_NODES in timeline.capabilities(index):
            for attachment in timeline.attachments:
                if attachment.volume == step.name and attachment.deleted == NEVER:
                    yield index, attachment
