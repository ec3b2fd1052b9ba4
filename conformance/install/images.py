"""Takes the entry point out of an OCI image, with no container runtime, and caches it by digest."""

import errno
import hashlib
import itertools
import os
import platform
import posixpath
import re
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import SetupError, UsageError
from conformance.install.assets import crane
from conformance.install.cache import Cache, publish_entry, read_entry, trust_variables
from conformance.install.layers import (
    Archive,
    ArchiveError,
    Contents,
    File,
    FileTree,
    Launch,
    open_archive,
)
from conformance.install.packages import run_program
from conformance.paths import user_path
from conformance.process.children import Child
from conformance.process.output import CapturedOutput
from conformance.process.sandbox import open_sandbox, sandbox_environment
from conformance.report.text import clipped, printable

_DIGEST = r"sha256:[0-9a-f]{64}"
_REFERENCE = re.compile(rf"(?P<name>[\w\[][\w.:/\[\]-]{{0,400}})(@(?P<digest>{_DIGEST}))?", re.A)
_TRANSPORT = re.compile(r"^(docker-archive|oci-archive|oci):")  # as podman and skopeo write them
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LAUNCHERS = {"sh", "ash", "bash", "dash", "busybox", "env", "tini", "dumb-init", "go-runner"}
_CRANE_SECONDS = {"digest": 180, "pull": 1800}
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}


@dataclass(frozen=True, slots=True)
class Image:
    argv: list[str]
    digest: str
    """What the registry calls the image; for an archive, the image's ID."""


class _CannotRunError(Exception):
    pass


def extract_image(ref: str, cache: Cache) -> Image:
    """`ref` is a registry reference, or the path of an archive or of an OCI folder."""
    ref = ref.strip()
    try:
        if _names_a_file(ref):
            image = _from_archive(user_path(_TRANSPORT.sub("", ref)), cache)
        else:
            image = _from_registry(ref, cache)
        # Also for a cached image: the cache may have been filled on another machine.
        _try_to_start(image)
    except ArchiveError as error:
        raise UsageError(printable(f"cannot read the image {ref}: {error}")) from None
    except _CannotRunError as error:
        raise SetupError(
            printable(f"the image {ref} cannot run here: {clipped(str(error), 500)}.")
            + "\nBuild the attacher for this machine and pass --command, or run the image in a "
            "cluster and use the live mode (--kubeconfig with --mock-control)."
        ) from None
    return image


def this_platform() -> str:
    """In the words of an image's configuration, such as `linux/amd64`."""
    machine = platform.machine().lower()
    return f"{platform.system().lower()}/{_ARCHITECTURES.get(machine, machine)}"


def _try_to_start(image: Image) -> None:
    """Outside its image a program may lack its loader, its libraries or its interpreter."""
    with open_sandbox() as folder, closing(CapturedOutput()) as output:
        # A program that ignores --help and runs must find no cluster.
        environment = sandbox_environment(folder) | {"KUBECONFIG": str(folder / "none")}
        try:
            child = Child([*image.argv, "--help"], output.sink, folder, environment, no_root=True)
        except OSError as error:
            reason = {
                errno.ENOEXEC: f"is not a program for {this_platform()}",
                errno.ENOENT: "needs a dynamic loader or an interpreter that this machine lacks",
            }.get(error.errno or 0, f"cannot start: {error.strerror}")
            raise _CannotRunError(f"its entry point {reason}") from None
        try:
            code = child.wait(5)
        finally:
            child.kill()
        said = re.sub(
            rf"({re.escape(image.argv[0])}|/proc/self/fd/\d+): ", "", output.text()
        ).strip()
    # Loaders and shells exit with 127 if a file is missing, but glibc with 1 if it is too old.
    if code == 127 or (code == 1 and "not found (required by" in said):
        raise _CannotRunError(f"its entry point needs something that this machine lacks ({said})")


def _names_a_file(ref: str) -> bool:
    if _TRANSPORT.match(ref) or ref.startswith(("/", "./", "../", "~/")):
        return True
    if re.search(r"@(?!sha\d+:)|://", ref):
        return False
    return ref.lower().endswith((".tar", ".tar.gz", ".tgz")) or (
        len(ref) < 256 and (Path(ref).is_file() or Path(ref, "index.json").is_file())
    )


def _from_archive(path: Path, cache: Cache) -> Image:
    try:
        with open_archive(path) as archive:
            contents = _for_this_machine(archive)
            if image := _cached(cache, contents.id):
                return image
            with cache.staging("images") as staging:
                return _cached(cache, contents.id) or _keep(
                    archive, contents, contents.id, cache, staging
                )
    except OSError as error:
        raise ArchiveError(error.strerror or str(error)) from None


def _from_registry(ref: str, cache: Cache) -> Image:
    ref = ref.removeprefix("docker://")
    if "://" in ref or not (parts := _REFERENCE.fullmatch(ref)):
        # It is not repeated if it might hold a password.
        shown = "" if re.search(r"@(?!sha\d+:)", ref) else f" {clipped(ref, 200)!r}"
        raise UsageError(
            f"--image{shown} is not a reference such as registry.example/csi-attacher:v4.8.0 or "
            "NAME@sha256:DIGEST, nor an archive; log in to a registry with `docker login`"
        )
    tag = cache.root / "images" / "tags" / hashlib.sha256(ref.encode()).hexdigest()
    digest = parts["digest"] or _last_digest(tag)
    image = _cached(cache, digest) if digest else None
    if image and (parts["digest"] or cache.offline):
        return image
    if cache.offline:
        raise SetupError(
            f"--offline is set, and the cache at {cache.root} lacks the image {ref}; "
            f"fill it with `csi-conformance setup --image {ref}`"
        )

    program = crane(cache)
    if not parts["digest"]:
        # A tag moves, so a cached one is used only when the user asks for that.
        hint = "\nAn earlier pull of this tag is cached; --offline uses it." if image else ""
        digest = _run_crane(program, ref, ["digest", ref], hint).strip()
    if not digest or not re.fullmatch(_DIGEST, digest):
        raise SetupError(f"cannot pull {ref}: {program} gave no SHA-256 digest")
    with cache.staging("images") as staging:
        image = _cached(cache, digest)
        if image is None:
            print(f"Pulling {ref}", file=sys.stderr, flush=True)
            pinned, saved = f"{parts['name']}@{digest}", staging / "image.tar"
            _run_crane(program, ref, ["pull", f"--platform={this_platform()}", pinned, str(saved)])
            with open_archive(saved) as archive:
                image = _keep(archive, _for_this_machine(archive), digest, cache, staging)
        tag.parent.mkdir(exist_ok=True)
        (staging / "tag").write_text(digest)
        (staging / "tag").replace(tag)
    return image


def _last_digest(tag: Path) -> str | None:
    try:
        digest = tag.read_text(errors="replace")
    except OSError:
        return None
    return digest if re.fullmatch(_DIGEST, digest) else None


def _run_crane(program: Path, ref: str, arguments: list[str], hint: str = "") -> str:
    limit = _CRANE_SECONDS[arguments[0]]
    try:
        done = run_program(program, arguments, limit, os.environ | trust_variables())
    except subprocess.TimeoutExpired:
        raise SetupError(f"cannot pull {ref}: it took more than {limit} s{hint}") from None
    if done.returncode == 0:
        return done.stdout
    if "no child with platform" in done.stderr:
        raise _CannotRunError(f"it has no variant for {this_platform()}")
    said = done.stderr.rpartition("Error: ")[2]
    said = re.sub(r"(?<=://)[^/\s]*@", "***@", " ".join(said.split()))
    raise SetupError(f"cannot pull {ref}: {printable(clipped(said, 500))}{hint}")


def _for_this_machine(archive: Archive) -> Contents:
    images = {image.id: image for image in archive.images()}
    platforms = {id: f"{i.config.os}/{i.config.architecture}" for id, i in images.items()}
    fitting = [image for id, image in images.items() if platforms[id] == this_platform()]
    if images and not fitting:
        offered = ", ".join(sorted(set(platforms.values())))
        raise _CannotRunError(f"it is for {offered}, and this machine is {this_platform()}")
    if len(fitting) != 1:
        raise ArchiveError(f"it holds {len(fitting)} images; save just one")
    return fitting[0]


def _entry(cache: Cache, digest: str) -> Path:
    return cache.root / "images" / this_platform().replace("/", "-") / digest.replace(":", "-")


def _cached(cache: Cache, digest: str) -> Image | None:
    entry = _entry(cache, digest)
    if (facts := read_entry(entry)) is None:
        return None
    return Image([str(entry / "bin" / facts["program"]), *facts["arguments"]], digest)


def _keep(archive: Archive, contents: Contents, digest: str, cache: Cache, staging: Path) -> Image:
    launch = contents.config.config or Launch.model_validate({})
    # The suite's flags take the place of CMD, as a pod's `args` do.
    if not (argv := launch.entrypoint or launch.cmd):
        raise _CannotRunError("it has no entry point")
    if "\0" in "".join(argv):
        raise ArchiveError("its entry point holds a NUL character")
    command, *arguments = argv
    tree = archive.file_tree(contents, staging)
    name = posixpath.basename(command)
    if name in _LAUNCHERS or _names_another_program(tree, launch, argv):
        raise _CannotRunError(f"its entry point {command} only starts another of its programs")
    if (file := _locate(tree, launch, command)) is None:
        raise _CannotRunError(f"its entry point {command} is not an executable file in it")

    name = re.sub(r"[^\w.+-]", "_", name, flags=re.A)[:100]
    program = staging / "entry" / "bin" / name
    program.parent.mkdir(parents=True)
    file.copy_to(program)
    program.chmod(0o755)
    entry = _entry(cache, digest)
    publish_entry(staging / "entry", entry, {"program": name, "arguments": arguments})
    return Image([str(entry / "bin" / name), *arguments], digest)


def _names_another_program(tree: FileTree, launch: Launch, argv: list[str]) -> bool:
    """As in `/init -- /attacher`. A flag's value, as in `--hook /hook.sh`, does not count."""
    for before, word in itertools.pairwise(argv):
        if word.startswith("/") and not re.fullmatch("--?[^-=][^=]*", before):
            file = _locate(tree, launch, word)
            if file and file.is_program:
                return True
    return False


def _locate(tree: FileTree, launch: Launch, command: str) -> File | None:
    variables = dict(setting.partition("=")[::2] for setting in launch.env)
    folders = [""] if "/" in command else variables.get("PATH", _DEFAULT_PATH).split(":")
    for folder in folders:
        file = tree.file(posixpath.join("/", launch.working_dir or "", folder, command))
        if file and file.executable:
            return file
    return None
