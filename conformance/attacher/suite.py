"""How the attacher suite's cases are set up and run."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from conformance.attacher.runner import play
from conformance.attacher.setup import open_site, prepare
from conformance.history.events import Recording
from conformance.run.cases import Case, Prepared
from conformance.run.settings import Settings

__all__ = ["ATTEMPTS", "prepare", "runner"]

ATTEMPTS = 3


def runner(
    settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack
) -> Callable[[Case], Recording]:
    site = open_site(settings, prepared, directory, stack)
    return lambda case: play(site, case.play, case.name, case.rules, case.summary)
