"""The ordered list of faults, and the choice of one for a call."""

import itertools
import random
from dataclasses import dataclass
from fnmatch import fnmatchcase

from google.protobuf.message import Message

from mockdriver.config import fields
from mockdriver.config.schema import Fault
from mockdriver.support.errors import InputError


@dataclass(slots=True)
class ArmedFault:
    name: str
    fault: Fault
    rpcs: frozenset[str]
    seen: int = 0
    fired: int = 0

    def matches(self, rpc: str, request: Message | None) -> bool:
        return rpc in self.rpcs and all(
            request is not None
            and any(fnmatchcase(value, pattern) for value in fields.values(request, path))
            for path, pattern in self.fault.match.items()
        )


class FaultList:
    def __init__(self) -> None:
        self.armed: list[ArmedFault] = []
        self._random = random.Random(0)
        self._default_names = (f"fault-{number}" for number in itertools.count(1))

    def seed(self, seed: int) -> None:
        self._random.seed(seed)

    def add(self, fault: Fault, first: bool = False) -> str:
        taken = {armed.name for armed in self.armed}
        if fault.name in taken:
            raise InputError(f"there is already a fault named {fault.name!r}")
        armed = self._arm(fault, taken)
        self.armed.insert(0 if first else len(self.armed), armed)
        return armed.name

    def replace(self, faults: tuple[Fault, ...]) -> None:
        taken = {fault.name for fault in faults if fault.name}
        self.armed = [self._arm(fault, taken) for fault in faults]

    def remove(self, name: str) -> None:
        self.armed = [armed for armed in self.armed if armed.name != name]

    def fire(self, rpc: str, request: Message | None) -> ArmedFault | None:
        """The fault for this call. A call that one fault lets by is offered to the next."""
        for armed in self.armed:
            fault = armed.fault
            if armed.fired == fault.times or not armed.matches(rpc, request):
                continue
            armed.seen += 1
            if armed.seen <= fault.after_calls:
                continue
            if fault.probability == 1 or self._random.random() < fault.probability:
                armed.fired += 1
                return armed
        return None

    def _arm(self, fault: Fault, taken: set[str]) -> ArmedFault:
        name = fault.name or next(name for name in self._default_names if name not in taken)
        return ArmedFault(name, fault, fault.rpcs)
