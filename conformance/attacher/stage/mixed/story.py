"""Adds to a failed case `mixed-N` the shortest program that fails too."""

import time
from collections.abc import Callable
from dataclasses import replace

from conformance.attacher.stage.mixed.generator import generate
from conformance.attacher.stage.mixed.program import Program
from conformance.attacher.stage.mixed.shrinking import shrink
from conformance.history.calls import CallIndex
from conformance.history.events import History, Recording
from conformance.history.steps import Action
from conformance.rules.evaluation import evaluate

_SHRINK_SECONDS = 20


def with_story(recording: Recording, run: Callable[[Program], History]) -> Recording:
    """The verdict still rests on the whole program's history, which is kept."""
    history = recording.history
    notes = (step.data for _, step in CallIndex(history).steps(Action.NOTE))
    if (seed := next((data["seed"] for data in notes if "seed" in data), None)) is None:
        return recording
    failed = [j for j in evaluate(history).judgements if j.broken and j.rule.profile != "strict"]
    if not failed:
        return recording
    end = time.monotonic() + _SHRINK_SECONDS * history.header.time_scale
    shortest = shrink(
        generate(seed),
        history,
        failed,
        lambda program: evaluate(run(program)).judgements,
        lambda: time.monotonic() > end,
    )
    summary = (
        f"{history.header.summary} The shortest part that fails too: {shortest}. "
        "To run it, give the case's plan.json to `csi-conformance explore --replay`."
    )
    history = replace(history, header=replace(history.header, summary=summary))
    return replace(recording, history=history, files={"plan.json": shortest.plan()})
