"""Rules about the flags that the suite gave the attacher, and the queues that they tune."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, Exchange, mapping, positions
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action, Label
from conformance.rules.attacher.back_off import pauses
from conformance.rules.attacher.listings import REPORTS_NODES
from conformance.rules.attacher.timeline import REGISTRY, Timeline
from conformance.rules.core import Broken, Finding, Kept, NotApplicable

USUAL_WORKERS = 10
"""external-attacher's default, and the best guess for an attacher with no --worker-threads."""


@REGISTRY.rule(
    "flags-honoured",
    "baseline",
    "practice",
    must="obey `--timeout` in each call to the driver, `--default-fstype`, "
    "`--retry-interval-start`, `--worker-threads`, `--max-entries`, `--reconcile-sync`, "
    "`--kube-api-qps` and `--kube-api-burst`, if it offers them",
    harm="wasteful",
    otherwise="What an operator has tuned for their storage system has no effect.",
    fix="Pass each flag's value on unchanged to every place that needs it.",
)
def flags_honoured(timeline: Timeline) -> Iterator[Finding]:
    checks = {
        "timeout": _timeout,
        "default-fstype": _default_fstype,
        "retry-interval-start": _first_pauses,
        "worker-threads": _workers,
        "max-entries": _max_entries,
        "reconcile-sync": _listing_interval,
        "kube-api-qps": _api_rate,
    }
    for flag, check in checks.items():
        for finding in check(timeline) if flag in timeline.flags else ():
            if not isinstance(finding, Broken):
                yield finding
                continue
            message = f"With --{flag}={timeline.flags[flag]}, {finding.message}."
            yield Broken(message, finding.culprit, finding.evidence)
            break
    if timeline.lacks_flag("timeout"):
        yield NotApplicable("the attacher does not let the suite set these flags")


def _timeout(timeline: Timeline) -> Iterator[Finding]:
    wanted, slack = timeline.flag("timeout"), 2 * timeline.header.time_scale
    for rpc in (PUBLISH, UNPUBLISH, "ListVolumes"):
        # Part of a deadline is used up on the way to the driver, so the longest one counts.
        calls = [call for call in timeline.exchanges if call.call.rpc == rpc and call.call.timeout]
        if longest := max(calls, key=lambda call: call.call.timeout or 0, default=None):
            given = longest.call.timeout or 0
            least, most = 0.75 * wanted - slack, 1.25 * wanted
            if not longest.volume:  # A listing may have its own, if that is not far too short.
                least, most = min(least, slack), given
            if least <= given <= most:
                yield Kept()
            else:
                yield Broken(f"{rpc} was given {given:.3g} s", longest.start)


def _default_fstype(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        source = attachment.source
        if source.get("volumeMode") == "Block" or mapping(source, "csi").get("fsType"):
            continue
        for call in attachment.publishes:
            sent = mapping(call.call.request, "volume_capability", "mount").get("fs_type", "")
            if sent == timeline.flags["default-fstype"]:
                yield Kept()
            else:
                yield Broken(f"a volume that names no type was published as {sent!r}", call.start)


def _first_pauses(timeline: Timeline) -> Iterator[Finding]:
    """Judge the first retries of a detach that nothing else can have hurried or delayed."""
    wanted, scale = timeline.flag("retry-interval-start"), timeline.header.time_scale
    capped = timeline.lacks_flag("retry-interval-max")  # The user's own cap may be lower.
    if timeline.listings or "resync" in timeline.flags or timeline.marked(Action.WATCH_EXPIRED):
        return
    for attachment in timeline.attachments:
        run = pauses(timeline, attachment, attachment.unpublishes[:3])
        if (
            len(run) < 2
            or not attachment.at(attachment.deleted).attached
            or any(index > attachment.deleted for index, _ in attachment.steps)
            or attachment.all_faults
        ):
            continue
        first, longest = run[0], max(run, key=lambda pause: pause.seconds)
        if first.rest > 4 * wanted + 0.5 * scale:
            message = f"the first retry came after {first.rest:.2f} s"
            yield Broken(message, first.after.start, positions(first.before.start))
        elif wanted >= 0.3 * scale and not capped and longest.seconds < wanted / 3:
            message = f"the first two retries each came within {longest.seconds:.2f} s"
            yield Broken(message, longest.after.start, positions(first.before.start))
        else:
            yield Kept()


def _workers(timeline: Timeline) -> Iterator[Finding]:
    for call in timeline.exchanges:
        if call.publishes and call.call.fault == Label.HOLD:
            running = _held(timeline, PUBLISH, call.start + 1)
            if len(running) > timeline.flag("worker-threads"):
                evidence = positions(*(other.start for other in running[:-1]))
                yield Broken(f"{len(running)} publishes ran at once", call.start, evidence)
            elif timeline.next(Action.WINDOW, call.start) < call.end:
                yield Kept()


def _max_entries(timeline: Timeline) -> Iterator[Finding]:
    for call in timeline.listings:
        asked = call.call.request.get("max_entries", 0)
        if isinstance(asked, int) and 0 < asked <= timeline.flag("max-entries"):
            yield Kept()
        else:
            yield Broken(f"ListVolumes asked for {asked or 'all'} entries", call.start)


def _listing_interval(timeline: Timeline) -> Iterator[Finding]:
    wanted = timeline.flag("reconcile-sync")
    # A listing that failed may be tried again at once.
    firsts = [pages[0] for pages in timeline.walks if pages[-1].ok]
    if firsts and wanted and not timeline.stops():
        seconds = firsts[-1].call.t - firsts[0].call.t
        if len(firsts) > 2 * seconds / wanted + 5:
            message = f"{len(firsts)} listings began within {seconds:.1f} s"
            yield Broken(message, firsts[-1].start, positions(*(c.start for c in firsts[-3:])))
    needed = {"LIST_VOLUMES", REPORTS_NODES, "PUBLISH_UNPUBLISH_VOLUME"}
    for waited in timeline.marked(Action.GAVE_UP)[:1]:
        if wanted > timeline.header.time_scale or not needed <= set(timeline.capabilities(waited)):
            return
        begun = [pages for pages in timeline.walks if pages[0].start < waited]
        in_use = any(a.at(waited).attached for a in timeline.attachments if a.born < waited)
        if in_use and len(begun) < 2 and all(pages[-1].end < waited for pages in begun):
            yield Broken("the volumes were not listed again", waited)


def _api_rate(timeline: Timeline) -> Iterator[Finding]:
    """Count from before the first write can have been sent, so that load only lowers the rate."""
    rate, burst = timeline.flag("kube-api-qps"), timeline.flag("kube-api-burst")
    writes = sorted(index for each in timeline.attachments for index, _ in each.writes)
    if not burst or burst > len(timeline.attachments) or timeline.stops():
        return
    first = timeline.attachments[0].born
    for count, index in enumerate(writes, 1):
        seconds = timeline.events[index].t - timeline.events[first].t
        # Each client has a limit of its own, and an attacher may write the status with a second.
        if count > 2 * (burst + rate * seconds):
            message = f"and a burst of {burst:g}, {count} writes came within {seconds:.1f} s"
            yield Broken(message, index, positions(first))
            return
    if timeline.next(Action.WINDOW, first) < NEVER:
        yield Kept()


@REGISTRY.rule(
    "resync-keeps-back-off",
    "strict",
    "practice",
    must="not let a resync cut a back-off short",
    harm="wasteful",
    otherwise="A storage system in trouble gets every retry at once, with each resync.",
    fix="On a resync, skip what is already waiting for its retry.",
)
def resync_keeps_back_off(timeline: Timeline) -> Iterator[Finding]:
    if any(map(timeline.lacks_flag, ("resync", "retry-interval-start", "retry-interval-max"))):
        yield NotApplicable("the suite cannot set --resync and both retry intervals")
        return
    resync, least = timeline.flag("resync"), timeline.flag("retry-interval-start") / 4
    if not 0 < resync < least or timeline.listings:
        return
    for attachment in timeline.attachments:
        failed = next((call for call in attachment.calls if call.failed), None)
        last_step = max((index for index, _ in attachment.steps), default=0)
        quiet = timeline.next(Action.CAUGHT_UP, max(failed.end if failed else NEVER, last_step))
        # A first retry may come at once, and on a busy machine that looks like a short pause.
        run = [p for p in pauses(timeline, attachment, attachment.calls) if p.before is not failed]
        if early := [pause for pause in run if pause.after.start > quiet and pause.seconds < least]:
            message = (
                f"With a resync every {resync:g} s, the attacher retried {attachment.volume} "
                f"after {early[0].seconds:.2f} s of a back-off that starts at {4 * least:g} s."
            )
            yield Broken(message, early[0].after.start, positions(early[0].before.start))
            continue
        window, events = timeline.next(Action.WINDOW, quiet), timeline.events
        since = max([quiet, *(call.start for call in attachment.calls if call.start < window)])
        if window < NEVER and events[window].t - events[since].t > resync:
            yield Kept()


@REGISTRY.rule(
    "attach-not-starved",
    "strict",
    "practice",
    must="attach while as many detaches hang as it has workers",
    harm="wasteful",
    otherwise="The detaches from one dead node keep every new pod waiting until they time out.",
    fix="Keep some workers for attaches, or do not hold a worker while a call runs.",
)
def attach_not_starved(timeline: Timeline) -> Iterator[Finding]:
    workers = timeline.flag("worker-threads") or USUAL_WORKERS
    if not any(call.call.fault == Label.HOLD for call in timeline.exchanges):
        return
    for attachment in timeline.attachments:
        served = attachment.publishes[0].start if attachment.publishes else NEVER
        waited = timeline.next(Action.GAVE_UP, attachment.born)
        until = min(served, waited)
        hanging = [c for c in _held(timeline, UNPUBLISH, attachment.born) if c.end > until]
        # If the suite waited in vain for more of them, the attacher runs no more at once.
        full = len(hanging) >= workers or timeline.next(Action.GAVE_UP, 0) < attachment.born
        if not hanging or not full or attachment.deleted < until:
            continue
        if served < waited:
            yield Kept()
        elif attachment.at(waited).attach_error is None:
            message = f"{attachment.volume} was not attached while {len(hanging)} detaches hung."
            yield Broken(message, waited, positions(hanging[0].start, attachment.born))


def _held(timeline: Timeline, rpc: str, index: int) -> list[Exchange]:
    """The calls that the mock holds at that point, of the process that is then running."""
    since = max(timeline.stops(0, index), default=0)
    return [
        call
        for call in timeline.exchanges
        if (call.call.rpc, call.call.fault) == (rpc, Label.HOLD)
        and since < call.start < index <= call.end
    ]
