"""Times the attacher suite, in multiples of one bare start, attach and detach.

    python benchmarks/attacher.py PATH/TO/csi-attacher [--previous OLDER --rbac rbac.yaml]

Without the two options, the cases that need them do not run.
The bare cycle has no proxy, and runs on a control plane that is already up. One short case is
compared with a bare start of the control plane, until all of /readyz passes. Each of the suite's
times is the whole command's. The exit code is 1 if it is over a limit.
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
from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.runtime.live import LiveRuntime
from conformance.attacher.setup import prepare_environment
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.control_plane import control_plane
from conformance.process.children import Child, private_directory
from conformance.recording.log import EventLog
from conformance.run.settings import Settings
from conformance.run.suite import RunPlan
from mockdriver import MockDriver

CYCLES_LIMIT = 300
SELF_TEST_LIMIT = 450
ONE_CASE_LIMIT = 1.5
MEMORY_LIMIT = 1.5e9
_SHORT_CASE = "detach-alone"
_STARTS = 5
_ROUNDS = 15


class Unpaced(LiveRuntime):
    """Each round has a new attacher, so there is no rate of API requests to wait for."""

    create = CaseRuntime.create


def bare_cycle(binary: Path) -> float:
    with ExitStack() as stack:
        directory = stack.enter_context(private_directory())
        settings = Settings.parse({"command": str(binary)})
        environment, _ = prepare_environment(RunPlan(settings, directory), stack)
        environment.credentials.write_kubeconfig(
            directory / "kubeconfig", environment.api.cluster.server
        )
        times = []
        for _ in range(_ROUNDS):
            with (
                MockDriver() as mock,
                open_stage(
                    Unpaced(replace(environment, mock_control=mock.control), EventLog())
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


def bare_start() -> float:
    programs = control_plane_programs(Cache(), None)
    began = time.perf_counter()
    with control_plane(programs):
        return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary", type=Path)
    parser.add_argument("--previous", type=Path, help="the release to upgrade from")
    parser.add_argument("--rbac", type=Path, help="the attacher's roles")
    options = parser.parse_args()
    binary = options.binary.absolute()
    extended = [f"--previous-command={options.previous.absolute()}"] if options.previous else []
    extended += [f"--rbac={options.rbac.absolute()}"] if options.rbac else []
    cycle = bare_cycle(binary)
    print(f"bare cycle {cycle:.3f} s (median of {_ROUNDS})")
    with tempfile.TemporaryDirectory() as name:
        directory, real = Path(name), ["attacher", "--command", str(binary)]
        starts, cases = [], []
        for _ in range(_STARTS):
            starts.append(bare_start())
            cases.append(measure([*real, "--case", _SHORT_CASE], directory).seconds)
        whole = measure([*real, *extended], directory)
        self_test = measure(["attacher"], directory)
    start, case = statistics.median(starts), statistics.median(cases)
    rows = (
        (f"whole suite, {whole.seconds:.1f} s, in cycles", whole.seconds / cycle, CYCLES_LIMIT),
        ("its peak memory, in GB", whole.peak["all"] / 1e9, MEMORY_LIMIT / 1e9),
        (f"one case, {case:.1f} s, in starts of {start:.1f} s", case / start, ONE_CASE_LIMIT),
        (
            f"self-test, {self_test.seconds:.1f} s, in cycles",
            self_test.seconds / cycle,
            SELF_TEST_LIMIT,
        ),
    )
    for what, figure, limit in rows:
        print(f"{what:45} {figure:7.2f} (limit {limit:g})")
    return int(any(figure > limit for _, figure, limit in rows))


if __name__ == "__main__":
    raise SystemExit(main())
