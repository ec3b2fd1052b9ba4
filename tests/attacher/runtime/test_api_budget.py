import pytest

from conformance.attacher.runtime.api_budget import ApiBudget


def test_workers_share_five_requests_a_second_and_one_burst(tmp_path):
    now = 100
    first, second = (ApiBudget(tmp_path / "budget", 1, lambda: now) for _ in range(2))
    assert [first.spend(3), second.spend(3)] == [0, 0]
    assert [first.spend(6), second.spend(5)] == pytest.approx([1, 2])
    now += 3600  # Time that was not used is not saved up.
    assert second.spend(12) == pytest.approx(1)
