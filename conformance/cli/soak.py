"""`csi-conformance soak`."""

import math
import time
from dataclasses import replace
from typing import Any

import click

from conformance.attacher.runner import doubted_if_unexplained, run_scenario
from conformance.cli.standalone import standalone, standalone_options, tell
from conformance.errors import UsageError
from conformance.history.events import Doubt
from conformance.report.results import CaseRecord
from conformance.rules.attacher.timeline import Timeline
from conformance.rules.evaluation import evaluate
from conformance.soak.figures import figures
from conformance.soak.load import Load

_VOLUMES_A_NODE = 10


@click.command("soak")
@click.option("--volumes", type=click.IntRange(1, 50_000), default=100, help="Default: 100.")
@click.option(
    "--nodes", type=click.IntRange(1, 5000), help=f"Default: one for {_VOLUMES_A_NODE} volumes."
)
@click.option(
    "--in-flight",
    type=click.IntRange(1, 500),
    default=8,
    help="How many attaches or detaches are under way at once. Default: 8.",
)
@click.option(
    "--fault-rate",
    type=click.FloatRange(0, 0.5),
    default=0.0,
    help="The share of driver calls that fail. Default: 0.",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Of the faults.")
@standalone_options
def command(
    volumes: int, nodes: int | None, in_flight: int, fault_rate: float, seed: int, **options: Any
) -> None:
    """Attach and detach many volumes, and count extra calls, leaks and stuck objects."""
    if math.isnan(fault_rate):
        raise UsageError("--fault-rate is not a number")
    nodes = min(volumes, nodes or math.ceil(volumes / _VOLUMES_A_NODE))
    own = {"volumes": volumes, "nodes": nodes, "in_flight": in_flight, "fault_rate": fault_rate}
    own["seed"] = seed
    with standalone(options) as run:
        load = Load(volumes, nodes, in_flight, fault_rate, seed, tell)
        summary = f"{volumes} volumes are attached to {nodes} nodes, and detached."
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in own.items())
        again = f"{run.settings.again('attacher', 'soak')} {flags}"
        try:
            recording = run_scenario(run.environment, load.run, "soak", (), summary)
        except KeyboardInterrupt:
            run.exit_with(run.save(again, [], (), True, **own))
        began = time.monotonic()
        history = doubted_if_unexplained(recording.history)
        rules = tuple(rule.id for rule in run.rules)
        # A history that proves nothing is inconclusive for every rule, not silent on them.
        if any(isinstance(event, Doubt) for event in history.events):
            history = replace(history, header=replace(history.header, rules=rules))
        history, _ = evaluate(history, rules, also=rules)
        section = figures(Timeline(history), time.monotonic() - began)
        case = CaseRecord(history, recording.log)
        run.exit_with(run.save(again, [case], [section], False, **own))
