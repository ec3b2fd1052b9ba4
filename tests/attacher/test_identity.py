import pytest

from conformance.attacher.identity import described
from conformance.history.events import Subject

UNKNOWN = Subject("attacher", "the running attacher of d")
MOCK = {"name": "mock", "image": "ours:dev", "command": ["csi-mockdriver", "serve"]}
PROBE = {"name": "probe", "image": "livenessprobe:v2"}


def pod(image, *others, name="attacher"):
    statuses = [{"name": name, "imageID": "registry.example/a@sha256:12"}]
    containers = [*others, {"name": name, "image": image}]
    return {"spec": {"containers": containers}, "status": {"containerStatuses": statuses}}


def test_the_name_is_that_of_whoever_wrote_the_status():
    fields = [
        {"manager": "Python", "fieldsV1": {"f:spec": {}}},
        {"manager": "csi-attacher", "fieldsV1": {"f:status": {}}},
    ]
    subject = described(UNKNOWN, {"metadata": {"managedFields": fields}}, [])
    assert subject.name == "csi-attacher, the running attacher of d"


@pytest.mark.parametrize(
    ("pods", "version"),
    [
        ([pod("registry.example:5000/a:v4", MOCK, PROBE), pod("another:v1")], "v4"),
        ([pod("a:v4@sha256:12", MOCK, name="mine")] * 2, "v4"),
        ([pod("registry.example:5000/a", MOCK)], "unknown"),
    ],
)
def test_the_image_is_the_one_beside_the_mock(pods, version):
    subject = described(UNKNOWN, {}, pods)
    image = pods[0]["spec"]["containers"][-1]["image"]
    assert (subject.image, subject.version, subject.digest) == (image, version, "sha256:12")


@pytest.mark.parametrize(
    "pods",
    [[], [pod("a:v4")], [pod("a:v4", MOCK), pod("a:v5", MOCK)], [pod("a", MOCK, PROBE, name="x")]],
)
def test_no_image_is_guessed(pods):
    assert described(UNKNOWN, {}, pods) == UNKNOWN
