"""Installs programs from a conda channel into the cache.

They are Go programs that need only the C library, so dependencies are not followed: those of
`kubernetes-server` would add kubelet and kubectl. Each program that is safe to run is tried
once before it is kept.
"""

import asyncio
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from time import monotonic
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

from rattler import Client, Gateway, RepoDataRecord, Subdir, package_streaming

from conformance.errors import RunError, SetupError
from conformance.install.cache import Cache, publish_entry, trust_variables
from conformance.install.packages import Package, program_version, version_numbers

# Seconds. It is long because a mirror may send one large index, which reports no progress.
_SILENCE_LIMIT = 300


def install(cache: Cache, packages: list[Package], staging: Path) -> None:
    installer = _Installer(cache, staging)
    # The caller may be inside an event loop already, so ours gets a thread of its own.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(asyncio.run, installer.run(packages)).result()
        except (RunError, OSError):
            raise
        except Exception as error:  # rattler's errors have no common base
            reason = " ".join(str(error).split()) or type(error).__name__
            raise installer.failure(packages, reason) from None
        finally:
            installer.stop.set()


def without_credentials(text: str, channel: str) -> str:
    """Remove a channel's user, password, token and query, wherever they stand in the text."""
    secrets = re.findall(r"/t/([^/]+)", channel) + re.findall(r"\?(.+)", channel)
    if login := re.match(r"(?:[\w+.-]+://)?(.+)@", channel):
        secrets += [login[1], login[1].partition(":")[2]]
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = text.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s]*@", "***@", text)


def _client() -> Client:
    """rattler has no option for a CA bundle: it reads SSL_CERT_FILE when a client is created."""
    before = os.environ.get("SSL_CERT_FILE")
    os.environ.update(trust_variables())
    try:
        return Client.default_client(max_retries=2)
    finally:
        if not before:
            os.environ.pop("SSL_CERT_FILE", None)


class _Installer:
    def __init__(self, cache: Cache, staging: Path) -> None:
        self._cache = cache
        self._staging = staging
        self._shown = without_credentials(cache.source, cache.source)
        self._last_progress = monotonic()
        self.stop = Event()

    def failure(self, packages: list[Package], reason: str) -> SetupError:
        return SetupError(
            f"cannot download {' and '.join(map(str, packages))} from {self._shown}: "
            f"{without_credentials(reason, self._cache.source)}\n"
            "Check the network, HTTPS_PROXY and SSL_CERT_FILE, or name a mirror with --channel."
        )

    async def run(self, packages: list[Package]) -> None:
        """Install them, but give up on Ctrl-C or when the channel stops answering."""
        work = asyncio.create_task(self._install(packages))
        while not (await asyncio.wait([work], timeout=0.1))[0]:
            if self.stop.is_set():
                return
            if monotonic() - self._last_progress > _SILENCE_LIMIT:
                raise self.failure(packages, f"no answer for {_SILENCE_LIMIT} s")
        work.result()

    async def _install(self, packages: list[Package]) -> None:
        names = [package.name for package in packages]
        print(f"Looking up {' and '.join(names)} in {self._shown}", file=sys.stderr, flush=True)
        client = _client()
        # The index is not kept, because its records hold the channel's URL, password and all.
        gateway = Gateway(cache_dir=self._staging / "index", client=client)
        answer = await gateway.query(
            [self._cache.source], [Subdir.current()], names, recursive=False
        )
        records = [record for subdir in answer for record in subdir]
        for package, record in [(package, self._choose(package, records)) for package in packages]:
            archive = await self._download(client, package, record)
            self._unpack(package, str(record.version), archive)

    def _choose(self, package: Package, records: list[RepoDataRecord]) -> RepoDataRecord:
        own = [record for record in records if record.name.normalized == package.name]
        if fitting := [record for record in own if package.accepts(str(record.version))]:
            return max(fitting, key=lambda r: (version_numbers(str(r.version)), r.build_number))
        offered = {version_numbers(str(record.version)) for record in own}
        newest = {v[:2]: v for v in sorted(offered) if v and v >= package.oldest}
        near = [v for v in sorted(offered) if v and v[:2] == package.series[:2]]
        listed = ", ".join(".".join(map(str, version)) for version in near or newest.values())
        message = f"{self._shown} has no {package} for {Subdir.current()}"
        if listed:
            message += f"; it has {listed}"
        if str(Subdir.current()) != "linux-64":
            message += f". {package.elsewhere}"
        raise SetupError(message)

    async def _download(self, client: Client, package: Package, record: RepoDataRecord) -> Path:
        # The index's own file name is not used: it could lead out of the folder.
        suffix = ".conda" if record.file_name.endswith(".conda") else ".tar.bz2"
        archive = self._staging / (package.name + suffix)
        url, digest = urlsplit(record.url), hashlib.sha256()
        with (
            archive.open("wb") as file,
            _progress(f"{package.name} {record.version}", record.size) as advance,
        ):

            def write(chunk: bytes) -> int:
                self._last_progress = monotonic()
                advance(len(chunk))
                digest.update(chunk)
                return file.write(chunk)

            sink = SimpleNamespace(write=write)
            if url.scheme == "file":
                try:
                    source = Path(unquote(url.path)).open("rb")  # noqa: SIM115
                except OSError as error:
                    raise self.failure([package], str(error)) from None
                with source:
                    shutil.copyfileobj(source, sink)
            else:
                await package_streaming.download_to_writer(client, record.url, sink)
        if digest.digest() != record.sha256:
            raise self.failure([package], "the file's SHA-256 is not the one in the index")
        return archive

    def _unpack(self, package: Package, version: str, archive: Path) -> None:
        unpacked, staged = self._staging / f"{package.name}.all", self._staging / package.name
        package_streaming.extract(archive, unpacked)
        staged.mkdir()
        for name in package.programs:
            program = unpacked / "bin" / name
            if program.is_file() and not program.is_symlink():
                program.rename(staged / name).chmod(0o755)
            elif name == package.programs[0]:
                raise SetupError(f"{package.name} {version} from {self._shown} has no bin/{name}")
        if package.version_argument:
            program_version(staged / package.programs[0], package.version_argument)
        publish_entry(staged, package.versions_folder(self._cache) / version, {"version": version})
        shutil.rmtree(unpacked)
        archive.unlink()
        self._last_progress = monotonic()


@contextmanager
def _progress(label: str, size: int | None) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        megabytes = f" ({size / 1e6:.0f} MB)" if size else ""
        print(f"Downloading {label}{megabytes}", file=sys.stderr, flush=True)
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = (f"Downloading {label}", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        task = display.add_task(label, total=size)
        yield lambda arrived: display.advance(task, arrived)
