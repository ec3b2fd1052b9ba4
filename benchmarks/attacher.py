"""Times the whole attacher suite, in multiples of one bare start, attach and detach.

    python benchmarks/attacher.py PATH/TO/csi-attacher

The bare cycle has no proxy, and runs on a control plane that is already up. The suite's time is
the whole command's. The exit code is 1 if it is over a limit.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from usage import measure

from conformance.attacher.runner import open_stage
from conformance.attacher.runtime.subjects import LiveRuntime
from conformance.attacher.setup import open_environment, prepare
from conformance.process.children import Child, private_directory
from conformance.recording.log import EventLog
from conformance.run.settings import Settings
from mockdriver import MockDriver

CYCLES_LIMIT = 300
MEMORY_LIMIT = 1.5e9
_ROUNDS = 15


def bare_cycle(binary: Path) -> float:
    with ExitStack() as stack:
        directory = stack.enter_context(private_directory())
        settings = Settings.parse({"command": str(binary)})
        environment = open_environment(
            settings, prepare(settings, directory, stack), directory, stack
        )
        environment.credentials.write_kubeconfig(
            directory / "kubeconfig", environment.api.cluster.server
        )
        times = []
        for _ in range(_ROUNDS):
            with (
                MockDriver() as mock,
                open_stage(
                    LiveRuntime(replace(environment, mock_control=mock.control), EventLog())
                ) as (stage, _),
            ):
                node = stage.node()
                flags = [f"--csi-address={mock.endpoint}", f"--kubeconfig={directory}/kubeconfig"]
                began = time.perf_counter()
                attacher = Child([binary, *flags], directory / "log")
                try:
                    volume = stage.volume(node)
                    volume.create_attachment()
                    volume.wait_attached()
                    volume.delete_attachment()
                    volume.wait_released()
                    times.append(time.perf_counter() - began)
                finally:
                    attacher.kill()
        return statistics.median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.absolute()
    cycle = bare_cycle(binary)
    with tempfile.TemporaryDirectory() as directory:
        usage = measure(["attacher", "--command", str(binary)], Path(directory))
    cycles = usage.seconds / cycle
    print(f"bare cycle   {cycle:7.3f} s (median of {_ROUNDS})")
    print(f"whole suite  {usage.seconds:7.1f} s, {cycles:.0f} cycles (limit {CYCLES_LIMIT})")
    print(f"peak memory  {usage.peak['all'] / 1e9:7.2f} GB (limit {MEMORY_LIMIT / 1e9})")
    return int(cycles > CYCLES_LIMIT or usage.peak["all"] > MEMORY_LIMIT)


if __name__ == "__main__":
    raise SystemExit(main())
