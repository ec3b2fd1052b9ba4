"""Compile protos/ into the descriptors and type stubs that are committed in mockdriver/."""

import argparse
import sys
import tempfile
from importlib import resources
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
PROTOCOL = ROOT / "mockdriver" / "protocol"
BANNER = "# Generated from protos/{name}.proto by tools/generate_protos.py. Do not edit.\n"


def compile_proto(name: str) -> dict[Path, bytes]:
    """The files that `name`.proto gives, by where they belong."""
    with tempfile.TemporaryDirectory() as folder:
        descriptors = Path(folder, "descriptors")
        failed = protoc.main(
            [
                "protoc",
                f"--proto_path={ROOT / 'protos'}",
                f"--proto_path={resources.files('grpc_tools') / '_proto'}",
                f"--descriptor_set_out={descriptors}",
                f"--pyi_out={folder}",
                f"{name}.proto",
            ]
        )
        if failed:
            sys.exit(f"protos/{name}.proto does not compile")
        (descriptor,) = FileDescriptorSet.FromString(descriptors.read_bytes()).file
        stub = BANNER.format(name=name) + Path(folder, f"{name}_pb2.pyi").read_text()
    return {
        PROTOCOL / f"{name}.binpb": descriptor.SerializeToString(deterministic=True),
        PROTOCOL / f"{name}.pyi": stub.encode(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    check = parser.parse_args().check

    wanted: dict[Path, bytes] = {}
    for source in sorted((ROOT / "protos").glob("*.proto")):
        wanted |= compile_proto(source.stem)
    stale = [path for path in wanted if not path.exists() or path.read_bytes() != wanted[path]]
    if check and stale:
        names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
        sys.exit(f"Out of date: {names}. Run tools/generate_protos.py.")
    for path in stale:
        path.write_bytes(wanted[path])


if __name__ == "__main__":
    main()
