"""Fault search finds planted bugs, and nothing in the reference attacher."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from click.testing import CliRunner

from conformance.cli import main
from conformance.errors import SetupError, UsageError
from conformance.explore.failpoints import FAILPOINTS
from conformance.explore.plan import WORKLOADS, Perturbation, Plan, PlanStep, load_plan
from conformance.explore.schedule import Schedule
from conformance.explore.search import Search
from conformance.explore.trial import Trial, attempt
from conformance.history.events import CSI_NODE, PV, SECRET, VA, History, Recording
from conformance.kube.cleanup import labelled
from conformance.kube.client import NODE, RUN_LABEL
from conformance.rules import rules_of
from mockdriver.support.loop import run
from tests.support import attachers
from tests.support.running import cli, outcomes, report, with_variant

RULES = rules_of("attacher")
FIRST_WRITE = PlanStep(step="va-write", after="start")
RACE = Perturbation(at=FIRST_WRITE, do="add-va-finalizer")


@pytest.mark.slow
def test_a_seeded_search_finds_planted_bugs_and_its_plans_replay(tmp_path):
    subject = "--command", attachers.command("HasThreeHiddenBugs"), "--profile=strict"
    # The seed keeps this short: its first plans include one for each bug.
    result = cli(tmp_path, "explore", *subject, "--seed=30958", "--plans=10", "--budget=10m")
    assert result.returncode == 1, result.stdout + result.stderr
    planted = {"not-found-keeps-finalizer", "unpublish-original-node", "va-finalizer-race"}
    assert outcomes(tmp_path / "csi-report", "fail").keys() >= planted

    plan = tmp_path / "csi-report/cases/va-finalizer-race-1/plan.json"
    assert "--replay csi-report/cases/va-finalizer-race-1/plan.json" in result.stdout
    assert len(load_plan(plan).perturbations) == 1
    assert cli(tmp_path, "explore", *subject, "--replay", plan).returncode == 1
    assert outcomes(tmp_path / "csi-report-replay", "fail") == {"va-finalizer-race": "fail"}
    copy = tmp_path / "csi-report-replay/cases/replay/plan.json"
    assert "would replace the plan" in cli(tmp_path, "explore", "--replay", copy).stderr
    (tmp_path / "known.yaml").write_text("va-finalizer-race/replay: planted")
    known = "--known-failures=known.yaml"
    assert (
        cli(tmp_path, "explore", *subject, "--replay", copy, known, "--report-dir=k").returncode
        == 0
    )
    assert cli(tmp_path, "explore", "--profile=strict", "--replay", plan).returncode == 0
    assert outcomes(tmp_path / "csi-report-replay", "pass")["attach-needs-ok"] == "pass"


@pytest.mark.slow
def test_a_finding_is_shrunk_to_what_causes_it(environment):
    blind = with_variant(environment, "PatchesVasBlindly")
    search = Search(lambda plan: attempt(blind, plan, RULES), 0, lambda text: None)
    bystander = Perturbation(at=PlanStep(step="publish"), do="annotate-pv")
    search.try_plan(Plan(workload="attach-detach", perturbations=(bystander, RACE)))
    (finding,) = search.findings.values()
    assert finding.confirmed.plan == Plan(workload="attach-detach", perturbations=(RACE,))


def mixed(*moves):
    return {"workload": "mixed", "program": {"volumes": ["plain"], "moves": moves}}


def single(workload, do):
    """A plan with one perturbation, between the attach and the detach."""
    perturbation = Perturbation(at=PlanStep(step="pause", nth=2), do=do)
    return Plan(workload=workload, perturbations=(perturbation,))


@pytest.mark.slow
def test_a_workloads_own_perturbations_blame_only_the_guilty(environment):
    own = [each for each in FAILPOINTS.values() if each.only_in]
    innocent = {"in-tree": with_variant(environment, "Migrator")}
    innocent["upgrade"] = replace(environment, previous=environment.command)
    runs = [(innocent.get(f.only_in, environment), single(f.only_in, f.name), "") for f in own]
    runs += [
        (with_variant(environment, variant), single(workload, do), rule)
        for variant, workload, do, rule in (
            ("CachesSecrets", "look-ups", "rotate-secret", "secrets-current"),
            ("TakesAMissingPvForDetached", "look-ups", "lose-pv", "unknown-is-not-detached"),
            ("TakesAFailedListingForEmpty", "listing", "fail-listings", "listing-not-misread"),
        )
    ]
    with ThreadPoolExecutor(3) as pool:
        trials = list(pool.map(lambda each: attempt(*each[:2], RULES), runs))
    for (_, plan, rule), trial in zip(runs, trials, strict=True):
        assert trial.complete, plan
        broken = {rule for rule, _ in trial.symptoms}
        assert rule in broken if rule else not broken, (plan, trial.symptoms)


@pytest.mark.slow
def test_a_plan_of_a_search_leaves_no_object(environment):
    tidy = replace(environment, tidy=True, run_id="71d1ed")
    assert attempt(tidy, single("look-ups", "add-va-finalizer"), RULES).complete
    for kind in (VA, PV, CSI_NODE, NODE, SECRET):
        assert run(labelled(tidy.api, kind, f"{RUN_LABEL}={tidy.run_id}")) == []


@pytest.mark.slow
def test_a_search_that_ends_in_an_error_keeps_what_it_found(tmp_path, monkeypatch):
    def find_and_fail(search, *limits):
        search.try_plan(Plan(workload="attach-detach"))
        raise SetupError("etcd died")

    monkeypatch.setattr(Search, "run", find_and_fail)
    monkeypatch.setattr("conformance.explore.search.CONFIRMATIONS", 1)
    subject = "--command", attachers.command("UnpublishesTwice")
    result = CliRunner().invoke(main, ["explore", *subject, f"--report-dir={tmp_path}"])
    assert (result.exit_code, "etcd died" in result.output) == (2, True), result.output
    assert report(tmp_path)["interrupted"]
    assert load_plan(tmp_path / "cases/unpublish-once-1/plan.json").workload == "attach-detach"


def test_the_schedule_is_seeded_and_tries_every_single_before_any_pair():
    steps = {workload: [FIRST_WRITE, PlanStep(step="unpublish")] for workload in WORKLOADS}

    def plans(seed):
        schedule = Schedule(steps, seed)
        for _ in range(len(schedule.singles) + 200):
            yield (plan := schedule.next())
            schedule.learn(plan, steps[plan.workload])

    first = list(plans(1))
    sizes = [len(plan.perturbations) for plan in first]
    assert first == list(plans(1)) != list(plans(2))
    assert len(set(first)) == len(first)
    assert sum(bool(FAILPOINTS[plan.perturbations[0].do].only_in) for plan in first[:50]) == 10
    assert (set(sizes[:-200]), set(sizes[-200:])) == ({1}, {2, 3})


def test_a_search_mixes_in_programs_that_its_seed_fixes():
    def programs(seed):
        def passes(plan):
            tried.append(plan.program)
            return Trial(plan, Recording(History(None, ())), (), [FIRST_WRITE], True)

        tried = []
        Search(passes, seed, lambda text: None).run(600, 60, 1)
        return [program for program in tried if program]

    assert len(set(programs(1))) == 3
    assert programs(1) == programs(1) != programs(2)


def test_a_seed_keeps_its_order_when_a_step_is_not_learnt():
    steps = [PlanStep(step="publish"), FIRST_WRITE, PlanStep(step="unpublish")]
    whole, fewer = (Schedule({"attach-detach": each}, 1).singles for each in (steps, steps[1:]))
    assert fewer == [plan for plan in whole if plan.perturbations[0].at != steps[0]]


def test_a_plan_reads_as_people_save_it(tmp_path):
    reply = Perturbation(at=PlanStep(step="unpublish", nth=2), do="NOT_FOUND/skip")
    plan = Plan(workload="re-create", perturbations=(RACE, reply))
    for text in (plan.dump(), "\ufeff" + plan.dump().upper().replace("\n", "\r\n")):
        (tmp_path / "plan.json").write_bytes(text.encode())
        assert load_plan(tmp_path / "plan.json") == plan


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "`version` is '2'"),
        ({"workload": "other"}, "line 1: workload: must be 'attach-detach', "),
        ({"colour": "red"}, "unknown key 'colour'; use one of workload, perturbations, program"),
        ({"perturbations": [{"do": "kill"}]}, r"perturbations\[0\]: `at` is missing"),
        ({"perturbations": {"do": "kill"}}, "perturbations: must be a list"),
        ({"perturbations": [{"at": {"step": "pause"}, "do": "kil"}]}, "did you mean 'kill'"),
        ({"perturbations": [{"at": {"step": "pause", "nth": "x"}, "do": "kill"}]}, "whole number"),
        ({"perturbations": [{"at": {"step": "pause"}, "do": "kill"}] * 11}, "at most 10"),
        ({"perturbations": [{"at": {"step": "pause"}, "do": "upgrade"}]}, "needs the workload"),
        (
            {"perturbations": [{"at": {"step": "pause"}, "do": "conflict"}]},
            "not something to do at a pause",
        ),
        ({"perturbations": [{"at": {"step": "publish", "node": 2}, "do": "kill"}]}, "has a node 2"),
        ({"workload": "mixed"}, "has a `program`"),
        (mixed({"do": "atach"}), "do: must be 'attach', "),
        (mixed({"do": "attach", "volume": 2}), "names volume 2, but `volumes` has 1"),
        (mixed({"do": "restart", "fault": "hold"}), "only an attach or a detach takes a fault"),
    ],
)
def test_a_wrong_plan_is_named(tmp_path, change, message):
    (tmp_path / "plan.json").write_text(
        json.dumps({"version": 1, "workload": "re-create"} | change)
    )
    with pytest.raises(UsageError, match=f"plan.json.*{message}"):
        load_plan(tmp_path / "plan.json")
