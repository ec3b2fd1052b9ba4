"""How `diagnose` scales: ten times the VolumeAttachments may take at most 12 times as long.

    python benchmarks/diagnose.py [--rounds 3] [--yaml]

Each VolumeAttachment has a PV, and a tenth are stuck, with a pod that waits. Exits with 1 if the
limit is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

SIZES = (5_000, 50_000)
LIMIT = 12
DRIVER, FINALIZER = "disk.example.org", "external-attacher/disk-example-org"
THEN = "2026-01-01T00:00:00Z"


def objects(attachments: int) -> Iterator[dict[str, Any]]:
    def one(kind: str, name: str, spec: object, status: object, **metadata: Any) -> dict[str, Any]:
        metadata |= {"name": name, "creationTimestamp": THEN}
        return {"kind": kind, "metadata": metadata, "spec": spec, "status": status}

    nodes = attachments // 25
    for number in range(nodes):
        name, ready = f"node-{number}", {"type": "Ready", "status": "True"}
        in_use = [f"kubernetes.io/csi/{DRIVER}^vol-{n}" for n in range(number, attachments, nodes)]
        yield one("Node", name, {}, {"conditions": [ready], "volumesInUse": in_use})
        yield one("CSINode", name, {"drivers": [{"name": DRIVER, "nodeID": name}]}, {})
    for number in range(attachments):
        name, node = f"pv-{number}", f"node-{number % nodes}"
        source = {"driver": DRIVER, "volumeHandle": f"vol-{number}"}
        claim = {"namespace": "apps", "name": name}
        volume = {"csi": source, "accessModes": ["ReadWriteOnce"], "claimRef": claim}
        yield one("PersistentVolume", name, volume, {"phase": "Bound"}, finalizers=[FINALIZER])
        spec = {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": name}}
        status: dict[str, Any] = {"attached": True}
        metadata: dict[str, Any] = {"finalizers": [FINALIZER]}
        if number % 10 == 0:
            metadata["deletionTimestamp"] = THEN
            status["detachError"] = {"message": "rpc error: code = NotFound desc = no volume"}
            volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
            pod = {"nodeName": f"node-{(number + 1) % nodes}", "volumes": volumes}
            yield one("Pod", name, pod, {"phase": "Pending"}, namespace="apps")
        yield one("VolumeAttachment", f"csi-{number:064x}", spec, status, **metadata)


def seconds(dump: Path, attachments: int) -> float:
    argv = [sys.executable, "-m", "conformance", "diagnose", "--format=json", str(dump)]
    began = time.perf_counter()
    result = subprocess.run(argv, capture_output=True, check=False)
    taken = time.perf_counter() - began
    if result.returncode != 1 or len(json.loads(result.stdout)["findings"]) != attachments // 5:
        sys.exit(f"a wrong diagnosis: {result.stderr.decode()}")
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--yaml", action="store_true", help="dumps in YAML, not JSON")
    options = parser.parse_args()
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            dump, document = Path(folder, "dump"), {"kind": "List", "items": list(objects(size))}
            if options.yaml:
                dump.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
            else:
                dump.write_text(json.dumps(document, indent=4))
            medians.append(statistics.median(seconds(dump, size) for _ in range(options.rounds)))
            megabytes = dump.stat().st_size / 1e6
            print(f"{size:,} VolumeAttachments, {megabytes:.0f} MB: {medians[-1]:.2f} s")
    print(f"ratio: {medians[1] / medians[0]:.1f}")
    if medians[1] > LIMIT * medians[0]:
        sys.exit("the limit was missed")


if __name__ == "__main__":
    main()
