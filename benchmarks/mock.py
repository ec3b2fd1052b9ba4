"""The mock's speed beside an empty grpcio handler, its state file, memory, listings and start.

    python benchmarks/mock.py [--rounds 20] [--calls 25000] [--held 2000]

Each server is a process of its own. Rounds alternate between the two that are compared, so that
other load on the machine falls on both. Exits with 1 if a target is missed.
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

from mockdriver import Config, Fault
from mockdriver.control.client import AsyncClient
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, grpc_target
from mockdriver.protocol.methods import METHODS

CALLERS = 10
CALLS_PER_ROUND = 500
LEAST_RATE = 0.75
FEW_VOLUMES, MANY_VOLUMES = 1_000, 100_000
MOST_COST = 2.0
MOST_GROWTH = 0.05
MOST_LISTING_COST = 15

PUBLISH = METHODS["ControllerPublishVolume"]
UNPUBLISH = METHODS["ControllerUnpublishVolume"]


class Subject(NamedTuple):
    process: psutil.Process
    channel: Any


class Seconds(NamedTuple):
    wall: float
    cpu: float
    """The server's."""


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


@asynccontextmanager
async def started_mock(
    endpoint: Path, volumes: int, *options: str
) -> AsyncIterator[tuple[Subject, AsyncClient]]:
    address = f"{endpoint}.control"
    serve = ["serve", "--quiet", f"--endpoint={endpoint}", f"--control={address}", *options]
    async with started(endpoint, "-m", "mockdriver", *serve) as mock:
        control = AsyncClient(address)
        try:
            await control.add_volume(*(f"vol-{number}" for number in range(volumes)))
            yield mock, control
        finally:
            await control.close()


async def load(subject: Subject, calls: int) -> Seconds:
    """Attach and detach, so that every call changes the state."""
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
    return Seconds(time.perf_counter() - wall, sum(subject.process.cpu_times()[:2]) - cpu)


async def compare(subjects: dict[str, Subject], rounds: int) -> tuple[float, float]:
    """The first subject's rate as a share of the second's, by the clock and by CPU time."""
    first, second = subjects.values()
    results = [
        (await load(first, CALLS_PER_ROUND), await load(second, CALLS_PER_ROUND))
        for _ in range(rounds + 1)
    ][1:]
    # The system counts CPU time in steps of 10 ms, so one round's is too coarse for a median.
    cpu = [statistics.mean(pair[side].cpu for pair in results) for side in (0, 1)]
    for side, name in enumerate(subjects):
        rate = CALLS_PER_ROUND / statistics.median(pair[side].wall for pair in results)
        microseconds = cpu[side] / CALLS_PER_ROUND * 1e6
        print(f"{name}: {rate:,.0f} calls a second, {microseconds:.0f} us of its CPU time a call")
    return statistics.median(b.wall / a.wall for a, b in results), cpu[1] / cpu[0]


async def compare_with_empty(mock: Subject, folder: Path, rounds: int) -> bool:
    async with started(folder / "empty", __file__, f"--serve-empty={folder}/empty") as empty:
        wall, cpu = await compare({"mock": mock, "empty handler": empty}, rounds)
    print(f"share of the empty handler's rate: {wall:.0%} by the clock, {cpu:.0%} by CPU time")
    return wall >= LEAST_RATE


async def compare_state_files(folder: Path, rounds: int) -> bool:
    async with (
        started_mock(folder / "few", FEW_VOLUMES, f"--state-file={folder}/few.state") as (few, _),
        started_mock(folder / "many", MANY_VOLUMES, f"--state-file={folder}/many.state") as (
            many,
            _,
        ),
    ):
        names = (f"state file with {count:,} volumes" for count in (FEW_VOLUMES, MANY_VOLUMES))
        wall, cpu = await compare(dict(zip(names, (few, many), strict=True)), rounds)
    print(f"cost with more volumes: {wall:.2f} times by the clock, {cpu:.2f} by CPU time")
    return max(wall, cpu) <= MOST_COST


async def watch_memory(mock: Subject, control: AsyncClient, calls: int) -> bool:
    """Once the journal is full, memory must stop growing."""
    while (await control.read_journal(None)).cursor < Config().journal_size:
        await load(mock, CALLS_PER_ROUND)
    before = mock.process.memory_info().rss / 2**20
    await load(mock, calls)
    after = mock.process.memory_info().rss / 2**20
    print(f"resident with a full journal: {before:.1f} MiB; {calls:,} calls later: {after:.1f} MiB")
    return after <= before * (1 + MOST_GROWTH)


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


async def time_start(folder: Path) -> None:
    times = []
    for _ in range(9):
        began = time.perf_counter()
        serve = ("serve", "--quiet", f"--endpoint={folder}/start")
        async with started(folder / "start", "-m", "mockdriver", *serve):
            times.append(time.perf_counter() - began)
    print(f"from the command to the ready line: {statistics.median(times):.2f} s")


async def compare_listings(folder: Path) -> bool:
    method, medians = METHODS["ListVolumes"], []
    for volumes in (MANY_VOLUMES // 10, MANY_VOLUMES):
        async with started_mock(folder / "listed", volumes) as (mock, _):
            send = mock.channel.unary_unary(
                method.path, method.request.SerializeToString, method.response.FromString
            )
            times = []
            for _ in range(3):
                began, request = time.perf_counter(), method.request(max_entries=100)
                while token := (await send(request)).next_token:
                    request.starting_token = token
                times.append(time.perf_counter() - began)
        medians.append(statistics.median(times))
        print(f"listing {volumes:,} volumes in pages of 100: {medians[-1]:.2f} s")
    return medians[1] <= MOST_LISTING_COST * medians[0]


async def measure(options: argparse.Namespace, folder: Path) -> bool:
    async with started_mock(folder / "mock", CALLERS) as (mock, control):
        met = [await compare_with_empty(mock, folder, options.rounds)]
        if options.calls:
            met.append(await watch_memory(mock, control, options.calls))
        met.append(await probe_while_holding(mock, control, options.held))
    met.append(await compare_state_files(folder, max(options.rounds // 2, 1)))
    met.append(await compare_listings(folder))
    await time_start(folder)
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--calls", type=int, default=25_000, help="for memory; 0 skips that")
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
