"""Times the orchestrator suite on Kubernetes against the attacher suite, with one attacher.

    python benchmarks/orchestrator.py PATH/TO/csi-attacher

Each time is the whole command's. The exit code is 1 if the orchestrator suite takes longer.
"""

import argparse
import tempfile
from pathlib import Path

from usage import measure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.absolute()
    seconds = {}
    for suite in ("attacher", "orchestrator"):
        with tempfile.TemporaryDirectory() as directory:
            usage = measure([suite, "--command", str(binary)], Path(directory))
        seconds[suite] = usage.seconds
        cpu, memory = sum(usage.cpu.values()), usage.peak["all"] / 1e9
        print(f"{suite:12} {usage.seconds:6.1f} s, {cpu:6.1f} s of CPU, {memory:.2f} GB at most")
    ratio = seconds["orchestrator"] / seconds["attacher"]
    print(f"ratio        {ratio:6.2f} (limit 1)")
    return int(ratio > 1)


if __name__ == "__main__":
    raise SystemExit(main())
