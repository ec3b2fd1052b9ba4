"""The container runtime's filters, on which a kubelet relies to tell its pods apart."""

import pytest

from conformance.orchestrator.nodes.services import ContainerRuntime
from mockdriver.protocol import cri


@pytest.mark.parametrize(
    ("filter", "pods"),
    [
        ({}, ["a", "b"]),
        ({"state": {"state": 1}}, ["b"]),
        ({"state": {"state": 0}}, []),
        ({"pod_sandbox_id": "sandbox-a"}, ["a"]),
        ({"label_selector": {"io.kubernetes.pod.name": "b"}}, ["b"]),
        ({"id": "none"}, []),
    ],
)
def test_containers_are_filtered(filter, pods):
    runtime = ContainerRuntime()

    def call(method, request):
        return runtime.methods()[method](request.SerializeToString())

    for pod in "ab":
        config = {"labels": {"io.kubernetes.pod.name": pod}, "metadata": pod.encode()}
        request = cri.CreateContainerRequest(pod_sandbox_id=f"sandbox-{pod}", config=config)
        call("StartContainer", call("CreateContainer", request))
    assert runtime.finish("a")
    listed = call("ListContainers", cri.ListContainersRequest(filter=filter)).containers
    assert [container.metadata.decode() for container in listed] == pods
