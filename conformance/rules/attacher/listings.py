"""What the pages of `ListVolumes` have told the attacher."""

from collections.abc import Iterator
from dataclasses import dataclass

from conformance.history.calls import Exchange, mapping, mappings, texts
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Attachment, Timeline

REPORTS_NODES = "LIST_VOLUMES_PUBLISHED_NODES"


@dataclass(frozen=True, slots=True)
class Listing:
    """One walk through the pages, as far as it went."""

    pages: list[Exchange]
    reports_nodes: bool

    @property
    def flaw(self) -> str:
        """Why it cannot show that a volume is unpublished, or "" if it can."""
        if not self.pages[-1].ok:
            return "failed"
        if self.pages[-1].response.get("next_token"):
            return "was not read to its end"
        return "" if self.reports_nodes else "does not report nodes"

    def shows(self, attachment: Attachment) -> bool | None:
        """Whether the volume is published to the attachment's node, if the listing tells."""
        statuses = [
            mapping(entry, "status")
            for page in self.pages
            for entry in mappings(page.response.get("entries"))
            if mapping(entry, "volume").get("volume_id") == attachment.volume
        ]
        if not self.reports_nodes or (self.flaw and not statuses):
            return None
        nodes = {node for status in statuses for node in texts(status.get("published_node_ids"))}
        return not nodes.isdisjoint(attachment.node_ids)


def listings_between(timeline: Timeline, start: int, end: int) -> Iterator[Listing]:
    """Those whose last page was answered between two positions."""
    for pages in timeline.walks:
        if start < pages[-1].end < end:
            # What a real driver behind the mock advertises is not recorded.
            unknown = not timeline.marked(Action.CAPABILITIES)
            yield Listing(pages, unknown or REPORTS_NODES in timeline.capabilities(pages[0].start))


def listing_disagrees(timeline: Timeline, attachment: Attachment, start: int, end: int) -> bool:
    """Whether a listing between two positions contradicted `status.attached`."""
    states = {attachment.at(start).attached}
    states |= {change.attached for index, change in attachment.changes if start < index < end}
    shown = (listing.shows(attachment) for listing in listings_between(timeline, start, end))
    return any(published is not None and states != {published} for published in shown)
