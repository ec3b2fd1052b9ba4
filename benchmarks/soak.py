"""Shows that the soak scales: ten times the volumes in at most twelve times the time and memory.

    python benchmarks/soak.py PATH/TO/csi-attacher

The exit code is 1 if it does not, if judging takes a tenth of the run, or if the suite uses as
much CPU as the API server, etcd and the attacher together.
"""

import argparse
import json
import tempfile
from pathlib import Path

from usage import measure

GROWTH_LIMIT = 12


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.absolute()
    runs, within = [], True
    for volumes in (500, 5000):
        with tempfile.TemporaryDirectory() as directory:
            usage = measure(
                ["soak", f"--command={binary}", f"--volumes={volumes}"], Path(directory)
            )
            report = json.loads(Path(directory, "csi-report/report.json").read_text())
        judging = report["sections"]["soak"]["judging_seconds"]
        print(
            f"{volumes:5} volumes: {report['verdict']}, {usage.seconds:.1f} s, "
            f"judging {judging:.2f} s, "
            f"suite {usage.peak['suite'] / 1e6:.0f} MB and {usage.cpu['suite']:.1f} s of CPU, "
            f"the others {usage.cpu['others']:.1f} s of CPU"
        )
        within &= judging < usage.seconds / 10 and usage.cpu["suite"] < usage.cpu["others"]
        runs.append(usage)
    small, large = runs
    time, memory = large.seconds / small.seconds, large.peak["suite"] / small.peak["suite"]
    print(
        f"growth: {time:.1f} times the time, {memory:.1f} times the memory (limit {GROWTH_LIMIT})"
    )
    return int(not within or max(time, memory) > GROWTH_LIMIT)


if __name__ == "__main__":
    raise SystemExit(main())
