"""`csi-conformance explore`."""

import shlex
import time
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import click

from conformance.cli.common import workers_option
from conformance.cli.standalone import Standalone, standalone, standalone_options, tell
from conformance.errors import RunError, UsageError
from conformance.explore.plan import load_plan
from conformance.explore.results import case_record, case_records, coverage
from conformance.explore.search import Search
from conformance.explore.trial import attempt
from conformance.paths import user_path
from conformance.process.machine import default_workers
from conformance.report.results import Report, case_folder
from conformance.rules.judge import arose
from mockdriver.support.durations import parse_duration
from mockdriver.support.errors import InputError

_REPLAY_REPORT_DIR = "csi-report-replay"
_REPLAY_ATTEMPTS = 3


@click.command("explore")
@click.option("--budget", default="2m", metavar="DURATION", help="How long to search. Default: 2m.")
@click.option("--plans", type=click.IntRange(0), metavar="N", help="Stop after this many plans.")
@click.option("--seed", type=int, default=0, help="Chooses the order of the plans. Default: 0.")
@click.option(
    "--replay", metavar="PLAN", help=f"Run one saved plan. It reports to {_REPLAY_REPORT_DIR}."
)
@standalone_options
@workers_option("three a core, at most 12")
def command(
    budget: str,
    plans: int | None,
    seed: int,
    replay: str | None,
    workers: int | None,
    **options: Any,
) -> None:
    """Search for bugs by perturbing each of an attacher's steps."""
    try:
        seconds = parse_duration(budget)
    except InputError as error:
        raise UsageError(f"--budget: {error}") from None
    if not seconds:
        raise UsageError("--budget is 0, so nothing would be tried")
    if replay is not None:
        _replay(replay, options)
    with standalone(options, tidy=True) as run:
        search = Search(partial(attempt, run.environment, rules=run.rules), seed, tell)
        began, interrupted = time.monotonic(), False

        def save(interrupted: bool = True) -> Report:
            cases = case_records(search, lambda case: _replay_command(run, _saved_plan(run, case)))
            section = coverage(search, seed, time.monotonic() - began)
            again = run.settings.again("attacher", "explore")
            return run.save(again, cases, [section], interrupted, budget=budget, seed=seed)

        search.on_found = save  # Even SIGKILL then leaves what was found.
        try:
            search.run(seconds, plans, default_workers() if workers is None else max(workers, 1))
        except KeyboardInterrupt:
            interrupted = True
        except Exception:
            with suppress(RunError):  # The first error is the one to show.
                save()
                tell(f"What was found so far is in {run.report_dir}.")
            raise
        run.exit_with(save(interrupted))


def _replay(file: str, options: dict[str, Any]) -> NoReturn:
    if not file.strip():
        raise UsageError("--replay is empty")
    plan = load_plan(user_path(file))
    if options["report_dir"] is None:
        options["report_dir"] = _REPLAY_REPORT_DIR
    cases = user_path(options["report_dir"]) / "cases"
    if user_path(file).resolve().is_relative_to(cases.resolve()):
        raise UsageError("the report would replace the plan; choose another --report-dir")
    with standalone(options) as run:
        for _ in range(_REPLAY_ATTEMPTS):
            trial = attempt(run.environment, plan, run.rules)
            if trial.symptoms or (trial.complete and not trial.doubt):
                break
        doubt = trial.doubt or ("" if trial.complete else "a step of the plan never came up")
        if doubt and not trial.symptoms:
            rules = [rule.id for rule in run.rules]
        else:
            rules, doubt = [j.rule.id for j in trial.judgements if arose(j)], ""
        case = case_record(trial, "replay", rules, lambda case: _replay_command(run, file), doubt)
        run.exit_with(run.save(run.settings.again("attacher", "explore"), [case], replay=file))


def _saved_plan(run: Standalone, case: str) -> str:
    return str(run.report_dir / case_folder(case) / "plan.json")


def _replay_command(run: Standalone, plan: str) -> str:
    return f"{run.settings.again('attacher', 'explore')} --replay {shlex.quote(plan)}"
