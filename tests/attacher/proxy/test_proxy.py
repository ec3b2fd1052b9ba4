"""What the proxy lets an attacher see and do, tried by a client that stands in for one."""

import asyncio
import json
import ssl
from contextlib import contextmanager
from dataclasses import replace

import pytest

from conformance.attacher.runner import open_stage as open_on
from conformance.attacher.runtime.subjects import runtime_for
from conformance.history.events import CSI_NODE, PV, SECRET, Write
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.client import MERGE_PATCH, NODE, ApiError, Cluster, connect, lines
from conformance.kube.control_plane import control_plane
from conformance.recording.log import EventLog
from mockdriver.support.loop import run

pytestmark = pytest.mark.slow

PROTOBUF = "application/vnd.kubernetes.protobuf"
LABEL = {"metadata": {"labels": {"a": "b"}}}


@contextmanager
def client(stage, token=None):
    config = json.loads(stage._runtime.kubeconfig.read_text())
    headers = {"Authorization": f"Bearer {token or config['users'][0]['user']['token']}"}
    tls = ssl.create_default_context(cafile=stage._runtime.environment.credentials.authority)
    api = run(
        connect(Cluster(config["clusters"][0]["cluster"]["server"], lambda: tls, lambda: headers))
    )
    try:
        yield api
    finally:
        run(api.aclose())


@contextmanager
def open_stage(environment):
    with open_on(runtime_for(environment, EventLog())) as (stage, _):
        yield stage


@pytest.fixture
def stage(environment):
    with open_stage(environment) as stage:
        yield stage


def bare_pv(stage):
    (volume,) = stage.bulk_volumes([stage.node()])
    volume.create_pv()
    return volume


def status_of(request):
    try:
        run(request)
    except ApiError as error:
        return error.status
    return 200


def test_neither_token_works_in_the_others_place(environment, stage):
    with client(stage, environment.credentials.token) as api:
        assert status_of(api.request("GET", "/version")) == 401
    for headers in ({}, {"Authorization": f"Bearer {environment.credentials.proxy_token}"}):
        direct = run(connect(replace(environment.api.cluster, credentials=headers.copy)))
        assert status_of(direct.request("GET", "/version")) == 401
        run(direct.aclose())


def test_other_cases_objects_are_hidden_and_cannot_be_changed(environment, stage):
    with open_stage(environment) as other, client(stage) as api:
        ours, theirs = bare_pv(stage), bare_pv(other)
        before = run(environment.api.find(PV, theirs.pv))
        assert [
            pv["metadata"]["name"] for pv in run(api.request("GET", api.path(PV)))["items"]
        ] == [ours.pv]
        path, options = api.path(PV, theirs.pv), {"kind": "DeleteOptions", "apiVersion": "v1"}
        assert status_of(api.request("PATCH", path, LABEL, media=MERGE_PATCH)) == 404
        assert status_of(api.request("DELETE", path, options)) == 404
        run(api.request("DELETE", api.path(PV)))
        assert run(environment.api.find(PV, theirs.pv)) == before


@pytest.mark.parametrize(
    ("fault", "status", "stored"),
    [("error", 500, False), ("conflict", 409, False), ("lost-reply", 0, True)],
)
def test_a_write_fault_fires_once_and_is_recorded(environment, stage, fault, status, stored):
    volume = bare_pv(stage)
    stage.api.trap(volume, PV, fault=fault)
    with client(stage) as api:
        path = api.path(PV, volume.pv)
        assert status_of(api.request("PATCH", path, LABEL, media=MERGE_PATCH)) == status
        assert ("a" in run(environment.api.find(PV, volume.pv))["metadata"]["labels"]) == stored
        assert status_of(api.request("PATCH", path, LABEL, media=MERGE_PATCH)) == 200
    writes = [event for event in stage.events if isinstance(event, Write)]
    assert [(w.status, w.fault, w.changed) for w in writes] == [
        (status, fault, stored),
        (200, "", not stored),
    ]


def test_a_streaming_list_passes_a_hold_and_its_watch_does_not(environment, tmp_path):
    # With conda-forge's etcd, only an API server without its watch cache can stream a list.
    programs = control_plane_programs(Cache(), None)
    wrapper = tmp_path / "kube-apiserver"
    flags = "--watch-cache=false --feature-gates=WatchList=true"
    wrapper.write_text(f'#!/bin/sh\nexec "{programs.apiserver}" "$@" {flags}\n')
    wrapper.chmod(0o755)
    query = {"watch": "True", "sendInitialEvents": "True", "allowWatchBookmarks": "true"}
    query["resourceVersionMatch"] = "NotOlderThan"

    async def next_type(events):
        return json.loads(await anext(events))["type"]

    with control_plane(replace(programs, apiserver=wrapper)) as plane:
        direct = run(connect(plane.cluster()))
        with open_stage(replace(environment, api=direct)) as stage, client(stage) as api:
            volume, watches = bare_pv(stage), stage.api._proxy.watches
            stage.api.hold_watches()
            events = lines(run(api.open("GET", api.path(PV), query)))
            assert [run(next_type(events)) for _ in range(2)] == ["ADDED", "BOOKMARK"]
            volume.touch(PV)
            stage.leave_alone(0.01)
            assert (watches.open(PV), watches.behind()) == (True, True)
            stage.api.release_watches()
            assert run(next_type(events)) == "MODIFIED"
        run(direct.aclose())


def test_pacing_does_not_make_the_attachers_pvs_stale(stage):
    volume = bare_pv(stage)
    query = {"watch": "true", "resourceVersion": str(volume.state(PV).version)}

    async def first(response):
        async with asyncio.timeout(60):
            return json.loads(await anext(lines(response)))["type"]

    with client(stage) as api:
        watch = run(api.open("GET", api.path(PV), query))
        stage.api._proxy.watches.pace(3600)
        volume.touch(PV)
        assert run(first(watch)) == "MODIFIED"


def test_an_expired_watch_loses_what_was_held_and_cannot_be_resumed(stage):
    volume = bare_pv(stage)
    query = {"watch": "true", "resourceVersion": str(volume.state(PV).version)}

    async def events(response):
        return [
            (e["type"], e["object"].get("code"))
            async for line in lines(response)
            if (e := json.loads(line))
        ]

    with client(stage) as api:
        watch = run(api.open("GET", api.path(PV), query))
        stage.api.hold_watches()
        volume.touch(PV)
        stage.api.expire_watches()
        assert run(events(watch)) == [("ERROR", 410)]
        assert run(events(run(api.open("GET", api.path(PV), query)))) == [("ERROR", 410)]


def first_event(api, path, query, headers=None):
    async def read():
        async with asyncio.timeout(60), await api.open("GET", path, query, None, headers) as watch:
            return json.loads(await anext(lines(watch)))

    return run(read())


def fetch(api, path, accept):
    async def read():
        async with await api.open("GET", path, headers={"Accept": accept}) as response:
            return response.headers["Content-Type"], await response.read()

    return run(read())


def test_watch_is_true_unless_it_is_0_or_false_and_needs_no_version(stage):
    volume = bare_pv(stage)
    with client(stage) as api:
        for value in ("True", "1", "yes", ""):
            event = first_event(api, api.path(PV), {"watch": value})
            assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", volume.pv)
        for value in ("0", "false", "False"):
            assert len(run(api.request("GET", api.path(PV), query={"watch": value}))["items"]) == 1


@pytest.mark.parametrize("media", ["application/json", PROTOBUF])
def test_a_client_may_ask_for_metadata_only(stage, media):
    volume = bare_pv(stage)
    accept = f"{media};as=PartialObjectMetadata%s;g=meta.k8s.io;v=v1"
    with client(stage) as api:
        listing = json.loads(fetch(api, api.path(PV), accept % "List")[1])
        event = first_event(api, api.path(PV), {"watch": "true"}, {"Accept": accept % ""})
        single = json.loads(fetch(api, api.path(PV, volume.pv), accept % "")[1])
    for item in (listing["items"][0], event["object"], single):
        assert (item["kind"], item["metadata"]["name"]) == ("PartialObjectMetadata", volume.pv)


def test_accept_is_relayed_except_where_the_proxy_could_not_read_the_answer(stage):
    bare_pv(stage)
    discovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
    with client(stage) as api:
        media, body = fetch(api, "/apis", discovery)
        assert (media, json.loads(body)["kind"]) == (discovery, "APIGroupDiscoveryList")
        assert fetch(api, "/api/v1/namespaces", PROTOBUF)[0] == PROTOBUF
        for accept in (PROTOBUF, "*/*", "application/json;as=Table;v=v1;g=meta.k8s.io"):
            assert json.loads(fetch(api, api.path(PV), accept)[1])["kind"] == "PersistentVolumeList"


def test_the_attacher_is_told_when_to_retry(stage):
    # A real server answers this with 504 and Retry-After, once it has waited for 3 s.
    with client(stage) as api:
        response = run(api.send("GET", api.path(PV), {"resourceVersion": "99999999"}))
        assert (response.status, response.headers["Retry-After"]) == (504, "1")


def test_by_name_only_the_cases_own_objects_exist(environment, stage):
    def paths(stage):
        volume, secret = bare_pv(stage), f"secret-{stage._runtime.tag}"
        run(stage._runtime.create(SECRET, secret, {}))
        node, path = volume.node.name, environment.api.path
        pv = path(PV, volume.pv)
        return [pv, f"{pv}/status", path(CSI_NODE, node), path(NODE, node), path(SECRET, secret)]

    with open_stage(environment) as other, client(stage) as api:
        for owner, status in ((stage, 200), (other, 404)):
            for path in paths(owner):
                assert status_of(environment.api.request("GET", path)) == 200
                assert status_of(api.request("GET", path)) == status
                assert status_of(api.request("GET", path, query={"watch": "true"})) == status
                assert status_of(api.request("PATCH", path, {}, media=MERGE_PATCH)) == status


@pytest.mark.parametrize(
    ("method", "metadata", "spec", "status"),
    [
        ("PUT", {}, {}, 200),
        ("PUT", {"resourceVersion": None}, {}, 422),
        ("PUT", {"resourceVersion": "99999999"}, {}, 409),
        ("PUT", {"name": "another"}, {}, 400),
        ("PUT", {}, {"renewTime": "2026-01-01T00:00:01Z"}, 400),
        ("PUT", {}, {"leaseDurationSeconds": 0}, 422),
        ("POST", {"name": "Not/legal", "resourceVersion": None}, {}, 422),
        ("POST", {"name": None, "resourceVersion": None}, {}, 422),
    ],
)
def test_a_lease_is_refused_as_the_api_server_would(
    environment, stage, method, metadata, spec, status
):
    leases, name = "/apis/coordination.k8s.io/v1/namespaces/default/leases", stage._runtime.tag
    legal = {"holderIdentity": "a", "renewTime": "2026-01-01T00:00:00.000000Z"}
    with client(stage) as proxy:
        for api in (environment.api, proxy):
            lease = run(api.request("POST", leases, {"metadata": {"name": name}, "spec": legal}))
            changed = {"metadata": lease["metadata"] | metadata, "spec": legal | spec}
            path = f"{leases}/{name}" if method == "PUT" else leases
            assert status_of(api.request(method, path, changed)) == status
