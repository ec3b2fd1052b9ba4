"""How the attacher suite's cases are set up and run."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from conformance.cases import Case, Prepared
from conformance.history import Recording
from conformance.settings import Settings
from conformance.stage.play import play
from conformance.stage.setup import open_site, prepare

__all__ = ["ATTEMPTS", "prepare", "runner"]

ATTEMPTS = 3


def runner(
    settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack
) -> Callable[[Case], Recording]:
    site = open_site(settings, prepared, directory, stack)
    return lambda case: play(site, case.play, case.name, case.rules, case.summary)
