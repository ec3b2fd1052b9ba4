"""Which of a call's requests the relay tells apart, fails and holds."""

import pytest

from conformance.driver.launch.requests import (
    BackendRequest,
    distinct_steps,
    possible_actions,
    shape_of,
)


def requests(*lines):
    words = [(*line.split(" ", 2), "")[:3] for line in lines]
    return [BackendRequest(0, m, path, shape_of(m, path, rest), 200, "") for m, path, rest in words]


def test_polls_count_once_and_only_a_write_is_held():
    rest = requests("GET /disks/d1", "POST /jobs", "GET /jobs/7", "GET /jobs/7", "GET /disks/d1")
    assert (distinct_steps(rest), possible_actions(rest)) == ([0, 1, 2, 4], [1])


@pytest.mark.parametrize(
    "form",
    [
        "GET /client/api command={}&signature=x",
        'POST /json-rpc {{"id": 7, "method": "{}"}}',
        "POST / X-Amz-Target: Disks.{}",
    ],
)
def test_an_api_with_one_url_has_its_action_failed_after_many_look_ups(form):
    calls = requests(*map(form.format, ["list"] * 7 + ["detach", "poll"]))
    assert distinct_steps(calls)[-2:] == possible_actions(calls)[-2:] == [7, 8]
