# Generated from protos/control.proto by tools/generate_protos.py. Do not edit.
from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetStateRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStateResponse(_message.Message):
    __slots__ = ("name", "capabilities", "nodes", "volumes", "held", "forward", "snapshots")
    class Volume(_message.Message):
        __slots__ = ("id", "name", "capacity_bytes", "published_to", "mutable_parameters")
        class MutableParametersEntry(_message.Message):
            __slots__ = ("key", "value")
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: str
            def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
        ID_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        CAPACITY_BYTES_FIELD_NUMBER: _ClassVar[int]
        PUBLISHED_TO_FIELD_NUMBER: _ClassVar[int]
        MUTABLE_PARAMETERS_FIELD_NUMBER: _ClassVar[int]
        id: str
        name: str
        capacity_bytes: int
        published_to: _containers.RepeatedScalarFieldContainer[str]
        mutable_parameters: _containers.ScalarMap[str, str]
        def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., capacity_bytes: _Optional[int] = ..., published_to: _Optional[_Iterable[str]] = ..., mutable_parameters: _Optional[_Mapping[str, str]] = ...) -> None: ...
    class Snapshot(_message.Message):
        __slots__ = ("id", "name", "source_volume_id", "size_bytes", "ready_to_use")
        ID_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        SOURCE_VOLUME_ID_FIELD_NUMBER: _ClassVar[int]
        SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
        READY_TO_USE_FIELD_NUMBER: _ClassVar[int]
        id: str
        name: str
        source_volume_id: str
        size_bytes: int
        ready_to_use: bool
        def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., source_volume_id: _Optional[str] = ..., size_bytes: _Optional[int] = ..., ready_to_use: _Optional[bool] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    VOLUMES_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    FORWARD_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    volumes: _containers.RepeatedCompositeFieldContainer[GetStateResponse.Volume]
    held: _containers.RepeatedScalarFieldContainer[int]
    forward: str
    snapshots: _containers.RepeatedCompositeFieldContainer[GetStateResponse.Snapshot]
    def __init__(self, name: _Optional[str] = ..., capabilities: _Optional[_Iterable[str]] = ..., nodes: _Optional[_Iterable[str]] = ..., volumes: _Optional[_Iterable[_Union[GetStateResponse.Volume, _Mapping]]] = ..., held: _Optional[_Iterable[int]] = ..., forward: _Optional[str] = ..., snapshots: _Optional[_Iterable[_Union[GetStateResponse.Snapshot, _Mapping]]] = ...) -> None: ...

class ConfigureRequest(_message.Message):
    __slots__ = ("changes",)
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    changes: _struct_pb2.Struct
    def __init__(self, changes: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class ConfigureResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ResetRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ResetResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AddVolumesRequest(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class AddVolumesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class AddNodesRequest(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class AddNodesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteVolumeRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteVolumeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteNodeRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteNodeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DetachRequest(_message.Message):
    __slots__ = ("volume", "node")
    VOLUME_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    volume: str
    node: str
    def __init__(self, volume: _Optional[str] = ..., node: _Optional[str] = ...) -> None: ...

class DetachResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteSnapshotRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class DeleteSnapshotResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FinishSnapshotRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class FinishSnapshotResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExpirePageTokensRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExpirePageTokensResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Fault(_message.Message):
    __slots__ = ("name", "rpc", "match", "after_calls", "times", "probability", "delay", "reply", "message", "effect", "response")
    class MatchEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    RPC_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    AFTER_CALLS_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    name: str
    rpc: str
    match: _containers.ScalarMap[str, str]
    after_calls: int
    times: int
    probability: float
    delay: str
    reply: str
    message: str
    effect: str
    response: _struct_pb2.Struct
    def __init__(self, name: _Optional[str] = ..., rpc: _Optional[str] = ..., match: _Optional[_Mapping[str, str]] = ..., after_calls: _Optional[int] = ..., times: _Optional[int] = ..., probability: _Optional[float] = ..., delay: _Optional[str] = ..., reply: _Optional[str] = ..., message: _Optional[str] = ..., effect: _Optional[str] = ..., response: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class AddFaultRequest(_message.Message):
    __slots__ = ("fault", "first")
    FAULT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    fault: Fault
    first: bool
    def __init__(self, fault: _Optional[_Union[Fault, _Mapping]] = ..., first: _Optional[bool] = ...) -> None: ...

class AddFaultResponse(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class ListFaultsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListFaultsResponse(_message.Message):
    __slots__ = ("entries",)
    class Entry(_message.Message):
        __slots__ = ("fault", "fired")
        FAULT_FIELD_NUMBER: _ClassVar[int]
        FIRED_FIELD_NUMBER: _ClassVar[int]
        fault: Fault
        fired: int
        def __init__(self, fault: _Optional[_Union[Fault, _Mapping]] = ..., fired: _Optional[int] = ...) -> None: ...
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[ListFaultsResponse.Entry]
    def __init__(self, entries: _Optional[_Iterable[_Union[ListFaultsResponse.Entry, _Mapping]]] = ...) -> None: ...

class ClearFaultsRequest(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class ClearFaultsResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReleaseRequest(_message.Message):
    __slots__ = ("call", "fault")
    CALL_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    call: int
    fault: str
    def __init__(self, call: _Optional[int] = ..., fault: _Optional[str] = ...) -> None: ...

class ReleaseResponse(_message.Message):
    __slots__ = ("calls",)
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, calls: _Optional[_Iterable[int]] = ...) -> None: ...

class ReadJournalRequest(_message.Message):
    __slots__ = ("after", "wait_seconds")
    AFTER_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    after: int
    wait_seconds: float
    def __init__(self, after: _Optional[int] = ..., wait_seconds: _Optional[float] = ...) -> None: ...

class ReadJournalResponse(_message.Message):
    __slots__ = ("entries", "cursor", "more", "dropped", "now")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    NOW_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[JournalEntry]
    cursor: int
    more: bool
    dropped: int
    now: float
    def __init__(self, entries: _Optional[_Iterable[_Union[JournalEntry, _Mapping]]] = ..., cursor: _Optional[int] = ..., more: _Optional[bool] = ..., dropped: _Optional[int] = ..., now: _Optional[float] = ...) -> None: ...

class JournalEntry(_message.Message):
    __slots__ = ("seq", "time", "call_started", "call_ended", "attachment_changed")
    class CallStarted(_message.Message):
        __slots__ = ("call", "rpc", "request_json", "timeout", "fault", "node")
        CALL_FIELD_NUMBER: _ClassVar[int]
        RPC_FIELD_NUMBER: _ClassVar[int]
        REQUEST_JSON_FIELD_NUMBER: _ClassVar[int]
        TIMEOUT_FIELD_NUMBER: _ClassVar[int]
        FAULT_FIELD_NUMBER: _ClassVar[int]
        NODE_FIELD_NUMBER: _ClassVar[int]
        call: int
        rpc: str
        request_json: str
        timeout: float
        fault: str
        node: str
        def __init__(self, call: _Optional[int] = ..., rpc: _Optional[str] = ..., request_json: _Optional[str] = ..., timeout: _Optional[float] = ..., fault: _Optional[str] = ..., node: _Optional[str] = ...) -> None: ...
    class CallEnded(_message.Message):
        __slots__ = ("call", "code", "message", "response_json", "ending")
        CALL_FIELD_NUMBER: _ClassVar[int]
        CODE_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        RESPONSE_JSON_FIELD_NUMBER: _ClassVar[int]
        ENDING_FIELD_NUMBER: _ClassVar[int]
        call: int
        code: str
        message: str
        response_json: str
        ending: str
        def __init__(self, call: _Optional[int] = ..., code: _Optional[str] = ..., message: _Optional[str] = ..., response_json: _Optional[str] = ..., ending: _Optional[str] = ...) -> None: ...
    class AttachmentChanged(_message.Message):
        __slots__ = ("volume", "node", "published")
        VOLUME_FIELD_NUMBER: _ClassVar[int]
        NODE_FIELD_NUMBER: _ClassVar[int]
        PUBLISHED_FIELD_NUMBER: _ClassVar[int]
        volume: str
        node: str
        published: bool
        def __init__(self, volume: _Optional[str] = ..., node: _Optional[str] = ..., published: _Optional[bool] = ...) -> None: ...
    SEQ_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    CALL_STARTED_FIELD_NUMBER: _ClassVar[int]
    CALL_ENDED_FIELD_NUMBER: _ClassVar[int]
    ATTACHMENT_CHANGED_FIELD_NUMBER: _ClassVar[int]
    seq: int
    time: float
    call_started: JournalEntry.CallStarted
    call_ended: JournalEntry.CallEnded
    attachment_changed: JournalEntry.AttachmentChanged
    def __init__(self, seq: _Optional[int] = ..., time: _Optional[float] = ..., call_started: _Optional[_Union[JournalEntry.CallStarted, _Mapping]] = ..., call_ended: _Optional[_Union[JournalEntry.CallEnded, _Mapping]] = ..., attachment_changed: _Optional[_Union[JournalEntry.AttachmentChanged, _Mapping]] = ...) -> None: ...
