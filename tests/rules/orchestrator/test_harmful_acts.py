"""The rules as a set: one harmful act, anywhere in a good history, fails a required rule.

The histories name no rule, so an act must count in whichever case it happens.
"""

import random
from dataclasses import dataclass, replace

import pytest

from conformance.rules import rules_of
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import judge
from tests.rules.orchestrator.histories import build

SEEDS = range(25)
ERRORS = ("INTERNAL", "UNAVAILABLE", "lost")
ARRIVAL, DEPARTURE = ("pub", "stage", "mount"), ("unmount", "unstage", "unpub")


@dataclass(frozen=True)
class State:
    """How far the volume has come on the one node that has it or is to have it."""

    node: int = 1
    wanted: bool = False
    done: int = 0
    """How many of ARRIVAL are in effect."""


def good_story(seed):
    """Words, each with the state after it, of an orchestrator that meets errors and restarts."""
    rng, story = random.Random(seed), []
    state = State()

    def add(word, **changes):
        nonlocal state
        state = replace(state, **changes)
        story.append((word, state))

    def call(verb, step):
        for _ in range(rng.choice([0, 0, 1, 2])):
            add(f"{verb}{state.node}:{rng.choice(ERRORS)}")
        if rng.random() < 0.05:
            add("restart")
        add(f"{verb}{state.node}", done=state.done + step)

    for visits_left in reversed(range(rng.randint(1, 3))):
        node = rng.choice([1, 2])
        add(f"use{node}", node=node, wanted=True)
        stays = not visits_left and rng.random() < 0.5
        for verb in ARRIVAL[: 3 if stays else rng.choice([1, 2, 3, 3])]:
            call(verb, 1)
        if not stays:
            add(f"release{node}", wanted=False)
            for verb in DEPARTURE[3 - state.done :]:
                call(verb, -1)
    return story


def harmed(story):
    """Each history that has one harmful act more, or one needed act less."""
    words = [word for word, _ in story]
    for at, (word, state) in enumerate(story):
        node, before, after = state.node, words[: at + 1], words[at + 1 :]
        verb = word[:-1]
        added = ["unpub0"] if state.done else []
        if state.done > 1:
            added += [f"unpub{node}", f"unpub{node}:INTERNAL", f"unpub{node}:lost!"]
        # A new controller may start a workload afresh, and a slow one may be acting on a release.
        if state.done == 3 and state.wanted and not {"restart", f"release{node}"} & set(before):
            added.append(f"unmount{node}")
        added += [
            f"pub{other}{outcome}"
            for other in (1, 2)
            for outcome in ("", ":lost!")
            if not (other == node and (state.done or state.wanted)) and f"use{other}" not in after
        ]
        for act in added:
            yield [*before, act, *after]
        last_visit = f"use{node}" not in after
        if verb in ("unmount", "unstage") or (verb == "unpub" and last_visit):
            yield words[:at] + after
        if verb in ("pub", "mount") and f"release{node}" not in after:
            yield words[:at] + after
        if verb == "unpub" and last_visit:
            yield [*words[:at], f"{word}:NOT_FOUND", *after]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_good_history_breaks_no_rule(seed):
    history = build(*(word for word, _ in good_story(seed)), "final")
    assert not [j.broken for j in judge(history, rules_of("orchestrator")) if j.broken]


@pytest.mark.parametrize("seed", SEEDS)
def test_one_harmful_act_fails_a_required_rule(seed):
    histories = list(harmed(good_story(seed)))
    assert histories
    for words in histories:
        judgements = evaluate(build(*words, "final")).judgements
        assert any(j.broken and j.rule.required_by("proposed") for j in judgements), " ".join(words)
