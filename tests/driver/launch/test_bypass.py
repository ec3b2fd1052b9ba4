"""When an unpublish's work counts as having gone past the relay."""

import pytest

from conformance.driver.launch.bypass import Traffic, why_bypassed
from conformance.driver.launch.requests import BackendRequest, shape_of

API, OTHER = "https://api.example", "https://compute.example"


def traffic(*lines):
    """A line is `METHOD PATH [STATUS [LINK]]`, or an origin that got unread bytes."""
    requests = []
    for method, path, *more in (line.split() for line in lines if " " in line):
        seen = 0, method, path, shape_of(method, path), int(more[0]) if more else 200, ""
        requests.append(BackendRequest(*seen, digest=hash(path), links=tuple(more[1:])))
    return Traffic(requests, {line for line in lines if " " not in line})


CATALOGUE = f"GET /catalogue 200 {OTHER}"


@pytest.mark.parametrize(
    ("publish", "unpublish", "proxied", "words"),
    [
        ([CATALOGUE, "POST /attach"], [CATALOGUE, "POST /detach"], False, ""),
        (["GET /attach"], ["GET /detach"], False, ""),
        (["POST /attach"], [f"POST /detach 202 {API}", "GET /jobs/1"], False, ""),
        (["POST /attach"], [f"POST /detach 202 {API}"], True, ""),
        ([OTHER, "POST /attach"], ["POST /detach"], True, ""),
        ([CATALOGUE], [CATALOGUE], False, f"its work at {OTHER}"),
        ([], [f"POST /tokens 201 {OTHER}"], False, f"its work at {OTHER}"),
        (["POST /attach"], [f"POST /detach 202 {API}"], False, f"its work at {API}"),
        ([OTHER, "GET /disks/1"], [OTHER, "GET /disks/1"], True, f"add --backend {OTHER}"),
        ([API], [API], True, "WebSocket"),
        ([], [], True, "HTTPS_PROXY"),
        ([], [], False, "where {backend} stands"),
    ],
)
def test_the_reason(publish, unpublish, proxied, words):
    reason = why_bypassed([traffic(*publish)], [traffic(*unpublish)], [API], proxied)
    assert words in reason if words else reason == ""


@pytest.mark.parametrize(("polls", "bypassed"), [(["GET /jobs/1 429"], False), ([], True)])
def test_the_work_of_a_retried_unpublish_is_in_its_first_attempt(polls, bypassed):
    attempts = [traffic("GET /disks/1", f"POST /detach 202 {API}", *polls), traffic("GET /disks/1")]
    reason = why_bypassed([traffic("GET /disks/1", "POST /attach")], attempts, [API], False)
    assert f"its work at {API}" in reason if bypassed else reason == ""
