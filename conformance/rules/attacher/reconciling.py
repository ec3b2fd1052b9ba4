"""Rules about acting on `ListVolumes`."""

from collections.abc import Iterator
from itertools import pairwise

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import STOP_CODES, converges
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
    "does not report nodes, or shows the volume published; and, if it publishes again what a "
    "listing shows detached, do so for every such volume and node",
    harm="wasteful",
    otherwise="Every attached volume is published again with each listing, for ever, or some that "
    "are lost are never mended.",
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
    if mended := republished(timeline):
        for broken in _overlooked(timeline):
            message = f"{broken.message} It did publish {mended[0].volume} again."
            yield Broken(message, broken.culprit, (*broken.evidence, mended[0].start))


def republished(timeline: Timeline) -> list[Exchange]:
    """The publishes with which the attacher answered a listing, after a detach behind its back."""
    return [
        call
        for index, attachment in detached_behind(timeline)
        for call in attachment.publishes
        if call.start > index and listing_disagrees(timeline, attachment, index, call.start)
    ]


def _overlooked(timeline: Timeline) -> Iterator[Broken]:
    """The volumes that listing after listing showed detached, and that it did nothing about."""
    for index, attachment in detached_behind(timeline):
        waited = timeline.next(Action.GAVE_UP, index)
        reactions = [call.start for call in attachment.calls] + [i for i, _ in attachment.writes]
        if waited == NEVER or max(reactions, default=0) > index:
            continue
        listings = listings_between(timeline, index, waited)
        told = [each for each in listings if each.shows(attachment) is False]
        if len(told) >= _LISTINGS_TO_ACT:
            message = (
                f"{len(told)} listings showed {attachment.volume} detached from "
                f"{timeline.node_id(attachment)}, and the attacher did nothing."
            )
            yield Broken(message, waited, positions(index, told[-1].pages[-1].start))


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
    must=f"with `{REPORTS_NODES}`, publish again what was detached behind its back, across pages",
    harm="stuck",
    otherwise="A disk that an operator or the cloud detached stays away from its running pod.",
    fix="List the volumes now and then, follow `next_token`, and publish what is missing.",
)
def list_reconciles(timeline: Timeline) -> Iterator[Finding]:
    for index, attachment in detached_behind(timeline):
        yield from converges(timeline, attachment, index, rule="list-reconciles")
        # Publishing all that the first page lacks also mends the volume, but only by accident.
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
