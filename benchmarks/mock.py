"""The mock's speed beside an empty grpcio handler, its memory, and its answer under held calls.

    python benchmarks/mock.py [--rounds 15] [--calls 500000] [--held 2000]

Each server is a process of its own. Rounds alternate between the two, so that other load on the
machine falls on both. Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import psutil

from mockdriver import Fault
from mockdriver.control.client import AsyncClient
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, grpc_target
from mockdriver.protocol.methods import METHODS

CALLERS = 10
CALLS_PER_ROUND = 2000
LEAST_RATIO = 0.70
MOST_GROWTH = 0.05

PUBLISH = METHODS["ControllerPublishVolume"]
UNPUBLISH = METHODS["ControllerUnpublishVolume"]


class Subject(NamedTuple):
    process: psutil.Process
    channel: Any


async def serve_empty(endpoint: str) -> None:
    def handler(method: Any) -> Any:
        async def answer(request: Any, context: Any) -> Any:
            return method.response()

        return grpc.unary_unary_rpc_method_handler(
            answer, method.request.FromString, method.response.SerializeToString
        )

    handlers = {method.name: handler(method) for method in (PUBLISH, UNPUBLISH)}
    service = grpc.method_handlers_generic_handler("csi.v1.Controller", handlers)
    server = grpc.aio.server(handlers=[service])
    server.add_insecure_port(grpc_target(endpoint))
    await server.start()
    print("ready", flush=True)
    await server.wait_for_termination()


@asynccontextmanager
async def started(endpoint: Path, *arguments: str) -> AsyncIterator[Subject]:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                sys.exit("a server did not start")
            target = grpc_target(str(endpoint))
            async with grpc.aio.insecure_channel(target, CHANNEL_OPTIONS) as channel:
                yield Subject(psutil.Process(process.pid), channel)
        finally:
            process.terminate()


async def load(subject: Subject, calls: int) -> tuple[float, float]:
    """Attach and detach. Returns calls a second, and calls a second of the server's CPU time."""
    publish = subject.channel.unary_unary(PUBLISH.path)
    unpublish = subject.channel.unary_unary(UNPUBLISH.path)

    async def caller(volume: str) -> None:
        ids = {"volume_id": volume, "node_id": "node-1", "secrets": {"user": "admin"}}
        capability = {"mount": {"fs_type": "ext4"}, "access_mode": {"mode": "SINGLE_NODE_WRITER"}}
        attach = PUBLISH.request(**ids, volume_capability=capability).SerializeToString()
        detach = UNPUBLISH.request(**ids).SerializeToString()
        for _ in range(calls // CALLERS // 2):
            await publish(attach, timeout=60)
            await unpublish(detach, timeout=60)

    wall, cpu = time.perf_counter(), sum(subject.process.cpu_times()[:2])
    await asyncio.gather(*(caller(f"vol-{number}") for number in range(CALLERS)))
    wall, cpu = time.perf_counter() - wall, sum(subject.process.cpu_times()[:2]) - cpu
    return calls / wall, calls / cpu


async def compare_rates(mock: Subject, empty: Subject, rounds: int) -> bool:
    results = [
        (await load(mock, CALLS_PER_ROUND), await load(empty, CALLS_PER_ROUND))
        for _ in range(rounds + 1)
    ][1:]
    ratios = []
    for index, unit in enumerate(("a second", "a second of server CPU")):
        ratios.append(statistics.median(ours[index] / bare[index] for ours, bare in results))
        mock_rate = statistics.median(ours[index] for ours, _ in results)
        empty_rate = statistics.median(bare[index] for _, bare in results)
        print(f"calls {unit}: mock {mock_rate:,.0f}, empty {empty_rate:,.0f}, {ratios[-1]:.0%}")
    return ratios[0] >= LEAST_RATIO


async def watch_memory(mock: Subject, calls: int) -> bool:
    sizes = []
    for step in range(1, 11):
        await load(mock, calls // 10)
        sizes.append(mock.process.memory_info().rss / 2**20)
        print(f"resident after {step * calls // 10:,} calls: {sizes[-1]:.1f} MiB", flush=True)
    return max(sizes) <= sizes[0] * (1 + MOST_GROWTH)


async def probe_while_holding(mock: Subject, control: AsyncClient, held: int) -> bool:
    await control.add_fault(Fault(rpc=UNPUBLISH.name, reply="hold"))
    request = UNPUBLISH.request(volume_id="vol-0").SerializeToString()
    calls = [mock.channel.unary_unary(UNPUBLISH.path)(request) for _ in range(held)]
    async with asyncio.timeout(60):
        while len((await control.state()).held) < held:
            await asyncio.sleep(0.05)
    times = []
    for _ in range(100):
        start = time.perf_counter()
        await mock.channel.unary_unary(METHODS["Probe"].path)(b"", timeout=10)
        times.append(time.perf_counter() - start)
    await control.clear_faults()
    await asyncio.gather(*calls)
    print(f"Probe with {held:,} calls held: {statistics.median(times) * 1000:.1f} ms")
    return max(times) < 1  # what external-attacher allows its first calls


async def measure(options: argparse.Namespace, folder: Path) -> bool:
    ours, bare, address = folder / "mock", folder / "empty", str(folder / "control")
    serve = ["-m", "mockdriver", "serve", "--quiet", f"--endpoint={ours}", f"--control={address}"]
    volumes = [f"--volume=vol-{number}" for number in range(CALLERS)]
    async with (
        started(ours, *serve, *volumes) as mock,
        started(bare, __file__, f"--serve-empty={bare}") as empty,
    ):
        control = AsyncClient(address)
        met = [await compare_rates(mock, empty, options.rounds)]
        if options.calls:
            met.append(await watch_memory(mock, options.calls))
        met.append(await probe_while_holding(mock, control, options.held))
        await control.close()
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--calls", type=int, default=500_000, help="for memory; 0 skips that")
    parser.add_argument("--held", type=int, default=2000)
    parser.add_argument("--serve-empty", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve_empty:
        asyncio.run(serve_empty(options.serve_empty))
        return
    with tempfile.TemporaryDirectory() as folder:
        if not asyncio.run(measure(options, Path(folder))):
            sys.exit("a target was missed")


if __name__ == "__main__":
    main()
