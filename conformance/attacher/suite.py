"""How the attacher suite's cases are set up and run."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from conformance.attacher.runner import run_scenario
from conformance.attacher.setup import open_environment, prepare
from conformance.history.events import Recording
from conformance.run.cases import Case, Prepared
from conformance.run.settings import Settings

__all__ = ["ATTEMPTS", "prepare", "runner"]

ATTEMPTS = 3


def runner(
    settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack
) -> Callable[[Case], Recording]:
    environment = open_environment(settings, prepared, directory, stack)
    return lambda case: run_scenario(environment, case.run, case.name, case.rules, case.summary)
