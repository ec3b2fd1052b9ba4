"""Reads an image from `docker save` or in the OCI layout, and finds files in its layers.

Nothing is unpacked. The file tree is kept in memory and only the bytes of a chosen file are copied
out, so no name or link in a layer ever reaches this machine's file system.
"""

import gzip
import hashlib
import json
import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Annotated, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

from mockdriver.support.errors import InputError
from mockdriver.support.validation import validate

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_ENTRIES = 500_000
_MAX_JSON_BYTES = 4 * 2**20
_MAX_PATH_LENGTH = 4096
_MAX_LINKS = 40
_MAX_MANIFESTS = 1000
_IMAGE_CONFIGS = (
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
)
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

Parsed = TypeVar("Parsed")
Strings = Annotated[list[str], BeforeValidator(lambda value: value or [])]  # Go writes null


class ArchiveError(Exception):
    """The archive is damaged, or beyond a limit."""


class Launch(BaseModel):
    entrypoint: Strings = Field([], alias="Entrypoint")
    cmd: Strings = Field([], alias="Cmd")
    env: Strings = Field([], alias="Env")
    working_dir: str | None = Field(None, alias="WorkingDir")


class _RootFs(BaseModel):
    diff_ids: Strings


class ImageConfig(BaseModel):
    os: str
    architecture: str
    config: Launch | None = None
    rootfs: _RootFs


class _DockerManifest(BaseModel):
    config: str = Field(alias="Config")
    layers: Strings = Field(alias="Layers")


class _Descriptor(BaseModel):
    media_type: str = Field("", alias="mediaType")
    digest: str = Field(pattern="^[a-z0-9]+:[0-9a-f]{1,128}$")

    @property
    def blob(self) -> str:
        return "blobs/" + self.digest.replace(":", "/")


class _OciDocument(BaseModel):
    """An index, which has `manifests`, or a manifest, which has the rest."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


@dataclass(frozen=True)
class Contents:
    """One image of an archive. Its `id` is the digest of its configuration, as Docker shows it."""

    id: str
    config: ImageConfig
    layers: list[str]


@dataclass(frozen=True)
class File:
    tar: tarfile.TarFile
    member: tarfile.TarInfo

    @property
    def executable(self) -> bool:
        return bool(self.member.mode & 0o111)

    @property
    def is_program(self) -> bool:
        """An x bit alone says little: every file that is copied in from Windows has one."""
        with self.open() as content:
            return content.read(4).startswith((b"\x7fELF", b"#!"))

    def open(self) -> IO[bytes]:
        with suppress(KeyError, RecursionError):  # a link to nothing, or to itself
            if file := self.tar.extractfile(self.member):
                return file
        raise ArchiveError(f"{self.member.name} in it is not a file")

    def copy_to(self, path: Path) -> None:
        if self.member.size > MAX_UNPACKED_BYTES:  # a sparse file is larger than its layer
            raise ArchiveError(f"{self.member.name} is over {MAX_UNPACKED_BYTES // 2**30} GiB")
        with self.open() as source, path.open("xb") as target:
            shutil.copyfileobj(source, target)


Folder: TypeAlias = "dict[str, Node]"
Node: TypeAlias = "Folder | File | str | None"
"""A string is a symbolic link's target. None is nothing, or nothing of use, such as a device."""


class FileTree:
    def __init__(self) -> None:
        self._root: Folder = {}
        self._entries = 0

    def file(self, path: str) -> File | None:
        node = self._find(path)
        return node if isinstance(node, File) else None

    def apply(self, layer: tarfile.TarFile) -> None:
        members = []
        for member in layer:
            self._entries += 1
            if self._entries > MAX_ENTRIES:
                raise ArchiveError(f"its layers hold more than {MAX_ENTRIES:,} entries")
            if max(len(member.name), len(member.linkname)) > _MAX_PATH_LENGTH:
                raise ArchiveError(f"a path in it is over {_MAX_PATH_LENGTH} characters")
            members.append((*posixpath.split(posixpath.normpath("/" + member.name)), member))
        # A whiteout hides only what lower layers hold, wherever it stands in its own.
        for parent, name, _ in members:
            if name.startswith(".wh.") and isinstance(folder := self._find(parent), dict):
                if name == ".wh..wh..opq":
                    folder.clear()
                folder.pop(name.removeprefix(".wh."), None)
        for parent, name, member in members:
            if name and not name.startswith(".wh."):
                self._add(parent, name, layer, member)

    def _add(self, parent: str, name: str, layer: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        if not isinstance(folder := self._find(parent, create=True), dict):
            return
        if member.isdir():
            if not isinstance(folder.get(name), dict):
                folder[name] = {}
        elif member.issym():
            folder[name] = member.linkname
        elif member.islnk():
            folder[name] = self.file(member.linkname)
        else:
            folder[name] = File(layer, member) if member.isfile() else None

    def _find(self, path: str, create: bool = False) -> Node:
        """Follow a path as the kernel would in a container, where `..` stops at the root."""
        trail, ahead, links = [self._root], path.split("/")[::-1], 0
        while ahead:
            part = ahead.pop()
            if part == ".." and len(trail) > 1:
                trail.pop()
            if part in ("", ".", ".."):
                continue
            node = trail[-1].setdefault(part, {}) if create else trail[-1].get(part)
            if isinstance(node, dict):
                trail.append(node)
            elif isinstance(node, str) and links < _MAX_LINKS:
                links += 1
                ahead += node.split("/")[::-1]
                trail = trail[:1] if node.startswith("/") else trail
            else:
                return node if isinstance(node, File) and not ahead else None
        return trail[-1]


class Archive:
    def __init__(self, source: tarfile.TarFile | Path, stack: ExitStack) -> None:
        self._source = source
        self._stack = stack
        self._unpacked = 0

    def images(self) -> list[Contents]:
        images = []
        for config, layers in self._manifests():
            raw = self._read(config)
            id = f"sha256:{hashlib.sha256(raw).hexdigest()}"
            images.append(Contents(id, _parsed(ImageConfig, raw, "its configuration"), layers))
        return [image for image in images if image.config.os != "unknown"]  # buildx's attestations

    def _manifests(self) -> Iterator[tuple[str, list[str]]]:
        """For each image, the names of its configuration and of its layers."""
        if self._find("manifest.json"):
            entries = _parsed(list[_DockerManifest], self._read("manifest.json"), "manifest.json")
            yield from ((entry.config, entry.layers) for entry in entries)
            return
        if not self._find("index.json"):
            raise ArchiveError("it has no manifest.json from `docker save`, nor an OCI index.json")
        names = ["index.json"]
        for name in names:
            document = _parsed(_OciDocument, self._read(name), name)
            if len(names) + len(document.manifests or ()) > _MAX_MANIFESTS:
                raise ArchiveError(f"it lists more than {_MAX_MANIFESTS:,} manifests")
            # An index may list platforms that were not exported with it.
            names += [child.blob for child in document.manifests or () if self._find(child.blob)]
            if document.config and document.config.media_type in _IMAGE_CONFIGS:
                yield document.config.blob, [layer.blob for layer in document.layers or ()]

    def file_tree(self, image: Contents, scratch: Path) -> FileTree:
        """Stack the layers. Each is checked, so that the image's ID vouches for what is run."""
        digests = image.config.rootfs.diff_ids
        if len(digests) != len(image.layers):
            raise ArchiveError("its manifest and its configuration list different layers")
        tree = FileTree()
        for number, (name, digest) in enumerate(zip(image.layers, digests, strict=True)):
            plain = scratch / f"layer-{number}.tar"
            if self._decompress(name, plain) != digest:
                raise ArchiveError(f"layer {name} does not match its digest")
            if plain.stat().st_size:
                tree.apply(self._stack.enter_context(tarfile.open(plain, "r:")))  # noqa: SIM115
        return tree

    def _decompress(self, name: str, path: Path) -> str:
        digest = hashlib.sha256()
        with self._open(name) as stored, path.open("xb") as plain:
            magic = stored.read(4)
            stored.seek(0)
            if magic == _ZSTD_MAGIC:
                raise ArchiveError("its layers are compressed with zstd, and only gzip is read")
            source: IO[bytes] | BufferedIOBase = stored
            if magic.startswith(b"\x1f\x8b"):
                source = gzip.GzipFile(fileobj=stored)
            while chunk := source.read(2**20):
                self._unpacked += len(chunk)
                if self._unpacked > MAX_UNPACKED_BYTES:
                    raise ArchiveError(f"it unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB")
                digest.update(chunk)
                plain.write(chunk)
        return f"sha256:{digest.hexdigest()}"

    def _read(self, name: str) -> bytes:
        with self._open(name) as file:
            data = file.read(_MAX_JSON_BYTES + 1)
        if len(data) > _MAX_JSON_BYTES:
            raise ArchiveError(f"{name} is over {_MAX_JSON_BYTES // 2**20} MiB")
        return data

    def _open(self, name: str) -> IO[bytes]:
        found = self._find(name)
        if found is None:
            raise ArchiveError(f"it has no {name}")
        return found.open() if isinstance(found, File) else found.open("rb")

    def _find(self, name: str) -> File | Path | None:
        name = posixpath.normpath(f"/{name}").lstrip("/")  # `..` must not lead out of a folder.
        if isinstance(self._source, Path):
            return path if (path := self._source / name).is_file() else None
        members = (m for m in self._source if posixpath.normpath(m.name).lstrip("/") == name)
        return next((File(self._source, member) for member in members), None)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        with ExitStack() as stack:
            yield Archive(path if path.is_dir() else stack.enter_context(tarfile.open(path)), stack)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile):
        raise ArchiveError("it is not a whole tar archive") from None


def _parsed(kind: type[Parsed], raw: bytes, what: str) -> Parsed:
    try:
        return validate(kind, json.loads(raw), what)
    except InputError as error:
        raise ArchiveError(str(error).splitlines()[0]) from None
    except (ValueError, RecursionError):
        raise ArchiveError(f"{what} is not JSON") from None
