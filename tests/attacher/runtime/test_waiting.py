"""The waits, in virtual time."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from conformance.attacher.runtime.waiting import Waiting
from conformance.history.events import UNPUBLISH, VA, Call, Change, Doubt, Reply, Step
from conformance.recording.log import EventLog
from tests.support.virtual_time import VirtualTimeLoop


class World:
    """A recorder with nothing behind it, and a subject that is busy or stopped when told."""

    def __init__(self, loop, tuned=True):
        self.loop, self.log, self.open_calls = loop, EventLog(), {}
        self.busy_until = self.stopped_until = 0
        self.waiting = Waiting(self, None, tuned, 1, loop.time)
        self.waiting.patience = 5
        self.waiting.busy_while.append(lambda: loop.time() < self.busy_until)
        self.waiting.stopped_while.append(lambda: loop.time() < self.stopped_until)
        self.ids, self.tick = itertools.count(), 0

    async def step(self, action, text):
        self.log.step(action, text)

    async def notified(self, timeout):
        await asyncio.sleep(max(timeout, self.tick))

    def at(self, moment, *events):
        self.loop.call_at(moment, lambda: [self.log.add(event) for event in events])

    def fail_at(self, *moments):
        for moment, id in zip(moments, self.ids, strict=False):
            self.at(moment, Call(0, id, UNPUBLISH, {"volume_id": "v"}), Reply(0, id, "INTERNAL"))

    def seconds(self, wait):
        self.loop.run_until_complete(wait)
        return self.loop.time()

    def gives_up_at(self):
        assert not self.loop.run_until_complete(self.waiting.until(lambda: False, "nothing"))
        assert self.steps() == ["gave-up"]
        return self.loop.time()

    def steps(self):
        return [event.action for event in self.log.events if isinstance(event, Step)]


@pytest.fixture
def loop():
    loop = VirtualTimeLoop()
    yield loop
    loop.close()


def about(seconds):
    return pytest.approx(seconds, abs=0.15)


@pytest.mark.parametrize(("busy_until", "end"), [(0, 5.4), (10, 15), (1000, 30.4)])
def test_a_wait_counts_idle_time_up_to_a_limit(loop, busy_until, end):
    world = World(loop)
    world.busy_until = busy_until
    assert world.gives_up_at() == about(end)


def test_progress_renews_the_patience_but_a_retry_loop_does_not(loop):
    world = World(loop)
    world.fail_at(*range(1, 100))
    assert world.gives_up_at() == about(4 + 5.4)


def test_an_excuse_renews_the_patience(loop):
    world = World(loop)
    world.waiting.excuses.append(lambda: loop.time() < 40)
    assert world.gives_up_at() == about(45.4)


@pytest.mark.parametrize(
    ("failures", "due"),
    [
        ([0, 1, 3, 7, 15, 31, 63, 127, 255], 256),
        ([0, 4], 8),
        ([0, 0.01, 0.02, 4], 32),  # Its own writes woke it twice, and each failure counted.
    ],
)
def test_a_retry_is_overdue_only_by_the_back_off_that_was_seen(loop, failures, due):
    world = World(loop, tuned=False)
    world.tick = 0.5 if due > 100 else 0
    world.waiting.planned_calls[UNPUBLISH, "v"] = len(failures)
    world.fail_at(*failures)
    assert due <= world.gives_up_at() - failures[-1] <= 1.5 * due + 35


def test_failures_that_show_only_in_the_status_teach_the_back_off_too(loop):
    world = World(loop, tuned=False)
    for version, moment in enumerate([0, 1, 3, 7, 15]):
        world.at(moment, Change(0, VA, "va", "uid", version, "attacher", attach_error="no PV"))
    world.seconds(asyncio.sleep(16))
    assert world.gives_up_at() > 15 + 16


def test_a_success_ends_the_back_off(loop):
    world = World(loop, tuned=False)
    world.fail_at(0, 4)
    world.at(12, Call(0, 9, UNPUBLISH, {"volume_id": "v"}), Reply(0, 9, "OK"))
    assert world.gives_up_at() == about(12 + 5.4)


@pytest.mark.parametrize(("lost", "spoilt"), [(1, False), (3, True)])
def test_a_wait_that_ran_out_in_a_stall_is_no_evidence(loop, lost, spoilt):
    world = World(loop)
    world.waiting.stalls = SimpleNamespace(stalled_since=lambda _: asyncio.sleep(0, lost))
    world.gives_up_at()
    assert any(isinstance(event, Doubt) and event.spoils for event in world.log.events) == spoilt


def test_a_window_is_made_of_idle_time(loop):
    world = World(loop)
    world.busy_until = 2
    assert (world.seconds(world.waiting.window(1)), world.steps()) == (about(3), ["window"])


def test_under_debug_time_stops_with_the_subject(loop):
    world = World(loop)
    world.waiting.debug, world.stopped_until = True, 50
    assert world.seconds(world.waiting.window(1)) == about(51)


def test_a_watch_ends_when_the_thing_happens(loop):
    assert loop.run_until_complete(World(loop).waiting.watch(5, lambda: loop.time() > 1))
    assert loop.time() == about(1)


def test_catching_up_takes_unbroken_quiet(loop):
    world = World(loop)
    world.fail_at(0.9, 1.8)
    assert (world.seconds(world.waiting.catch_up()), world.steps()) == (about(2.8), ["caught-up"])


def test_a_subject_that_is_never_quiet_is_not_said_to_have_caught_up(loop):
    world = World(loop)
    world.busy_until = 1000
    assert (world.seconds(world.waiting.catch_up()), world.steps()) == (about(20), [])
