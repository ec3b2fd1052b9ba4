import pytest

from conformance.attacher.runtime.idle_clock import IdleClock


class Subject:
    def __init__(self):
        self.now, self.busy, self.looks = 0.0, False, 0
        self.clock = IdleClock(self.look, lambda: self.now)

    def look(self):
        self.looks += 1
        return self.busy

    def live(self, pattern, step=0.05):
        """A sample for each character: `.` finds it idle, `B` busy, `e` idle after an event."""
        for state in pattern:
            self.now += step
            self.busy = state == "B"
            if state == "e":
                self.clock.interrupt()
            self.clock.sample()


@pytest.mark.parametrize(
    ("pattern", "idle", "proven"),
    [("....", 4, 2), ("BBBB", 0, 0), ("..B..", 4, 0), ("...B...", 6, 2), ("...e..", 6, 2)],
)
def test_only_idle_samples_count(pattern, idle, proven):
    subject = Subject()
    subject.live(pattern)
    clock = subject.clock
    expected = 0.05 * idle, 0.05 * proven, 0.05 * len(pattern)
    assert (clock.idle, clock.proven, clock.elapsed) == pytest.approx(expected)


@pytest.mark.parametrize(("after", "proven"), [("B", 0), (".", 60)])
def test_a_stall_of_the_suite_is_proven_idle_only_if_no_work_waited(after, proven):
    subject = Subject()
    subject.live(".")
    subject.live(".", step=60)
    subject.live(after)
    assert subject.clock.idle < 0.25
    assert subject.clock.proven == pytest.approx(proven)


def test_a_restart_forgets_and_its_delay_costs_no_samples():
    subject = Subject()
    subject.live("....")
    subject.clock.restart(delay=0.12)
    subject.live("....")
    assert subject.looks == 6
    assert (subject.clock.idle, subject.clock.elapsed) == pytest.approx((0.08, 0.08))
