"""Runs `diagnose`, and says what it must find in the cluster of tests/upstream/test_diagnose.py."""

import json

from click.testing import CliRunner

from conformance.cli.diagnose import command
from tests.support.running import ROOT

DUMPS = ROOT / "tests/diagnose/dumps"
VA, PV, POD = "VolumeAttachment", "PersistentVolume", "Pod"
STUCK = {
    (VA, "driver-not-found"): "driver-not-found",
    (PV, "driver-not-found"): "driver-not-found",
    (VA, "node-replaced"): "node-replaced",
    # After a listing, the attacher stores the new node ID and publishes to it.
    (VA, "node-replaced-in-use"): "driver-error",
    (VA, "node-gone"): "node-gone",
    (VA, "node-id-unknown"): "node-gone",
    (VA, "pv-gone"): "pv-gone",
    (VA, "secret-gone"): "secret-gone",
    (VA, "secret-gone-next"): "secret-gone",
    (POD, "default/secret-gone-next"): "secret-gone",
    (VA, "timeouts"): "timeouts",
    (VA, "timeouts-next"): "driver-error",
    (POD, "default/timeouts-next"): "timeouts",
    (VA, "detach-error"): "driver-error",
    (VA, "attach-error"): "driver-error",
    (POD, "default/attach-error"): "driver-error",
    (VA, "no-attacher"): "no-attacher",
    (POD, "default/no-attacher-next"): "no-attacher",
    (VA, "foreign-finalizer"): "foreign-finalizer",
    (VA, "attach-not-required"): "attach-not-required",
    (PV, "pv-held"): "pv-held",
    (POD, "default/still-in-use-next"): "still-in-use",
    (VA, "in-tree"): "driver-error",
    (VA, "in-tree-next"): "driver-error",
    (POD, "default/in-tree-next"): "driver-error",
    (VA, "inline"): "driver-error",
    (VA, "inline-next"): "driver-error",
    (POD, "default/inline-next"): "driver-error",
}
"""By kind and name. A VolumeAttachment goes by its PV's name, with -next on the new node."""


def diagnose(*arguments, **keys):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False, **keys)


def findings(*arguments):
    result = diagnose("--format=json", *arguments)
    document = json.loads(result.stdout)
    assert (document["version"], result.exit_code) == (1, int(bool(document["findings"])))
    return document["findings"]


def causes(objects, *arguments):
    """What `diagnose` finds, in the shape of `STUCK`."""
    sources = {
        each["metadata"]["name"]: each["spec"]["source"].get("persistentVolumeName", "inline")
        + "-next" * (each["spec"]["nodeName"] == "new")
        for each in objects
        if each["kind"] == VA
    }
    return {
        (each["kind"], sources.get(each["name"], each["name"])): each["cause"]
        for each in findings(*arguments)
    }
