"""A run against a live attacher: its own options, its choice of cases, and how long it takes."""

import math
import sys
from dataclasses import replace

from conformance.attacher.runtime.environment import Environment
from conformance.errors import UsageError
from conformance.process.commands import require_program
from conformance.run.cases import Case
from conformance.run.settings import Settings
from conformance.run.suite import RunPlan
from mockdriver.support.spelling import find

WORKERS = 10
"""The cases mostly wait, so this many pay on any machine. More would only queue for API rate."""
_HOOK = "restart-attacher"
_SECONDS_A_CASE = 10
"""The mean against external-attacher with its default flags."""
_LONG_MINUTES = 6

VARIANTS = frozenset(
    (
        "not-found-then-ok-node-alone",
        "not-found-then-ok-volume-held",
        "ok-for-missing-node",
        "ok-for-missing-volume",
        "old-node-fails",
        "node-replaced-between-publishes",
        "slow-failures",
        "unusual-publish-replies",
    )
)
"""Cases that a live run leaves to --long, since another case brings about much the same.

The attacher's API rate decides the run's length: every five of its writes cost a second.
"""


def needs_of(case: Case) -> tuple[str, ...]:
    return (*case.needs, "time") if case.name in VARIANTS else case.needs


def restart_hook(settings: Settings) -> tuple[str, ...]:
    if not settings.hook:
        return ()
    if [find(name, [_HOOK]) for name in settings.hook] != [_HOOK]:
        # With its NAME= forgotten, a name is the start of a command, which may hold a password.
        raise UsageError(f"--hook: an attacher has only one, so write {_HOOK}=COMMAND")
    if not settings.mock_control:
        raise UsageError(f"--hook {_HOOK} needs --mock-control: the suite restarts what it starts")
    (words,) = settings.hook.values()
    require_program(words, f"--hook {_HOOK}")
    return words


def with_live_options(environment: Environment, plan: RunPlan) -> Environment:
    settings = plan.settings
    # With --case, every case that runs was named.
    long = settings.long or bool(settings.case)
    return replace(environment, long=long, restart_hook=restart_hook(settings))


def advise_on_workers(plan: RunPlan, cases: list[Case]) -> None:
    """Say how long a run takes whose cases cannot overlap, if that is worth a restart."""
    quick = [case for case in cases if set(needs_of(case)) <= {"many-failures"}]
    minutes = len(quick) * _SECONDS_A_CASE * plan.settings.time_scale / 60
    if plan.workers == 1 and minutes > 2 and not plan.settings.debug:
        minutes += _LONG_MINUTES * plan.settings.long
        print(
            f"One case at a time, this run takes about {math.ceil(minutes)} minutes. The cases "
            f"mostly wait: pass -n {WORKERS} to overlap them, which is several times as fast.",
            file=sys.stderr,
        )
