#!/usr/bin/env python3
"""The orchestrator suite's hooks for a Nomad on this machine. docs/orchestrators.md has its needs.

Usage: hook.py setup | use VOLUME NODE | release VOLUME NODE | remove-node NODE | teardown
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

PREFIX = "csi-conformance-"
"""Starts the ID of everything that the hooks make. `teardown` removes nothing else."""
PLUGIN = f"{PREFIX}mock"
ACCESS = {"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}
SECOND = 10**9


def api(method: str, path: str, body: object = None) -> Any:
    """Call Nomad's HTTP API. What does not exist is None."""
    request = urllib.request.Request(
        f"{os.environ['NOMAD_ADDR'].rstrip('/')}/v1/{path}",
        None if body is None else json.dumps(body).encode(),
        {"X-Nomad-Token": os.environ.get("NOMAD_TOKEN", "")},
        method=method,
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.loads(response.read() or "null")
    except urllib.error.HTTPError as error:
        if error.code == 404:
            return None
        sys.exit(f"Nomad answered {method} {path} with {error.code}: {error.read().decode()}")
    except OSError as error:
        sys.exit(f"cannot reach Nomad at NOMAD_ADDR: {error}")


def wait_for(done: Callable[[], object]) -> bool:
    for _ in range(300):
        if done():
            return True
        time.sleep(0.2)
    return False


def task(name: str, driver: str, config: dict[str, object], **more: object) -> dict[str, object]:
    resources = {"CPU": 10, "MemoryMB": 16}
    return {"Name": name, "Driver": driver, "Config": config, "Resources": resources, **more}


def run_job(name: str, client: str, tasks: list[dict[str, object]], **group: object) -> None:
    job = {
        "ID": PREFIX + name,
        "Type": "service",
        "Datacenters": ["*"],
        "Constraints": [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": client}],
        "TaskGroups": [
            {
                "Name": "main",
                "Tasks": tasks,
                "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
                "ReschedulePolicy": {
                    "Unlimited": True,
                    "Delay": 5 * SECOND,
                    "DelayFunction": "constant",
                },
                "Update": {"MaxParallel": 0},
                **group,
            }
        ],
    }
    api("PUT", "jobs", {"Job": job})


def setup() -> None:
    """Each plugin is a task that links one of the mock's sockets to where Nomad expects its own."""
    script = 'ln -sf "$MOCK" "$(echo "$CSI_ENDPOINT" | sed s,^unix://,,)" && exec sleep 86400'
    for client, kind, variable in (
        ("controller", "controller", "CSI_CONTROLLER_ENDPOINT"),
        ("node-1", "node", "CSI_NODE_ENDPOINT_1"),
        ("node-2", "node", "CSI_NODE_ENDPOINT_2"),
    ):
        plugin = task(
            "plugin",
            "raw_exec",
            {"command": "/bin/sh", "args": ["-c", script]},
            Env={"MOCK": os.environ[variable].removeprefix("unix://")},
            CSIPluginConfig={"ID": PLUGIN, "Type": kind, "MountDir": "/csi"},
        )
        run_job(f"plugin-{client}", client, [plugin])

    def healthy() -> bool:
        plugin = api("GET", f"plugin/csi/{PLUGIN}") or {}
        return (plugin.get("ControllersHealthy"), plugin.get("NodesHealthy")) == (1, 2)

    if not wait_for(healthy):
        sys.exit("the plugin is not healthy on the clients controller, node-1 and node-2")


def use(volume: str, node: str) -> None:
    """A volume has one job, since Nomad places no other job while the volume is claimed."""
    id = PREFIX + volume
    if api("GET", f"volume/csi/{id}") is None:
        spec = {"ID": id, "Name": id, "ExternalID": volume, "PluginID": PLUGIN}
        api("PUT", f"volume/csi/{id}", {"Volumes": [spec | {"RequestedCapabilities": [ACCESS]}]})
    workload = task("workload", "raw_exec", {"command": "/bin/sleep", "args": ["86400"]})
    # Nomad claims a volume only for a group with a task driver that can mount. This task fails at
    # once, since its archive does not exist, and so pulls and runs nothing.
    mounter = task(
        "mounter",
        "docker",
        {"image": "csi-conformance-none:0", "load": "none.tar"},
        Lifecycle={"Hook": "poststop"},
    )
    volumes = {"data": {"Name": "data", "Type": "csi", "Source": id, **ACCESS}}
    run_job(volume, node, [workload, mounter], Volumes=volumes)


def release(volume: str, node: str) -> None:
    api("DELETE", f"job/{PREFIX}{volume}")


def remove_node(node: str) -> None:
    """Stop the node's agent first, or it will register again."""
    for client in api("GET", "nodes"):
        if client["Name"] == node:
            api("PUT", f"node/{client['ID']}/purge")


def teardown() -> None:
    jobs = [job["ID"] for job in api("GET", f"jobs?prefix={PREFIX}")]
    plugins = [id for id in jobs if id.startswith(f"{PREFIX}plugin-")]
    for id in set(jobs) - set(plugins):
        api("DELETE", f"job/{id}?purge=true")

    def volumes() -> list[dict[str, Any]]:
        return api("GET", f"volumes?type=csi&prefix={PREFIX}") or []

    wait_for(lambda: not any(volume["CurrentWriters"] for volume in volumes()))
    for volume in volumes():
        api("DELETE", f"volume/csi/{volume['ID']}?force=true")
    for id in plugins:
        api("DELETE", f"job/{id}?purge=true")


if __name__ == "__main__":
    hooks: dict[str, Callable[..., None]] = {
        "setup": setup,
        "use": use,
        "release": release,
        "remove-node": remove_node,
        "teardown": teardown,
    }
    if len(sys.argv) < 2 or sys.argv[1] not in hooks:
        sys.exit(__doc__)
    if not os.environ.get("NOMAD_ADDR"):
        sys.exit("set NOMAD_ADDR to the Nomad under test, such as http://127.0.0.1:4646")
    hooks[sys.argv[1]](*sys.argv[2:])
