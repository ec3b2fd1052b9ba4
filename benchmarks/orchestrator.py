"""Times the orchestrator suite on Kubernetes, and the cases that need real kubelets.

    python benchmarks/orchestrator.py PATH/TO/csi-attacher

Each time is the whole command's. The exit code is 1 if the kubelets' cases take more than twice as
long as the suite with stand-ins.
"""

import argparse
import tempfile
from pathlib import Path

from usage import measure

RUNS = {"stand-ins": [], "kubelets": ["--kubelet=real", "--rule=unpublish-after-unstage"]}
LIMIT = 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.absolute()
    seconds = {}
    for name, options in RUNS.items():
        with tempfile.TemporaryDirectory() as directory:
            usage = measure(["orchestrator", "--command", str(binary), *options], Path(directory))
        seconds[name] = usage.seconds
        cpu, memory = sum(usage.cpu.values()), usage.peak["all"] / 1e9
        print(f"{name:12} {usage.seconds:6.1f} s, {cpu:6.1f} s of CPU, {memory:.2f} GB at most")
    ratio = seconds["kubelets"] / seconds["stand-ins"]
    print(f"ratio        {ratio:6.2f} (limit {LIMIT})")
    return int(ratio > LIMIT)


if __name__ == "__main__":
    raise SystemExit(main())
