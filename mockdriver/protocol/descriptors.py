"""Message classes from the committed descriptors.

They live in a pool of their own: users have their own `csi_pb2`, and protobuf's default pool
refuses a second definition of `csi.v1`. Descriptors, unlike generated modules, are also not tied
to one release of protobuf.
"""

import pkgutil
from typing import Any

from google.protobuf import (
    descriptor_pool,
    message_factory,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor import Descriptor

POOL = descriptor_pool.DescriptorPool()
POOL.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
POOL.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
POOL.AddSerializedFile(struct_pb2.DESCRIPTOR.serialized_pb)


def load(name: str) -> dict[str, Any]:
    """What protoc would put into the module for `name`.proto."""
    serialized = pkgutil.get_data("mockdriver.protocol", f"{name}.binpb")
    assert serialized is not None
    file = POOL.AddSerializedFile(serialized)
    classes = {name: _build(message) for name, message in file.message_types_by_name.items()}
    return {"DESCRIPTOR": file, **classes}


def _build(descriptor: Descriptor) -> type:
    built = message_factory.GetMessageClass(descriptor)
    # The pure-Python runtime does not attach nested classes by itself.
    for nested in descriptor.nested_types:
        setattr(built, nested.name, _build(nested))
    return built
