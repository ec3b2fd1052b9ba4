"""What a mixed workload is, and the model that says which of its moves are legal."""

import json
from collections.abc import Iterator
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_VOLUMES, MAX_NODES, MAX_MOVES = 20, 5, 200

Driver = Literal["own", "ebs", "gce"]
Kind = Literal["plain", "secret", "inline", "in-tree", "shared", "several-modes", "shared-in-tree"]
Verb = Literal[
    "attach",
    "detach",
    "lose",
    "touch",
    "age",
    "delete-pv",
    "restart",
    "fail-listing",
    "expire-tokens",
    "add-without-pv",
    "add-without-node",
    "add-for-other-driver",
    "settle",
]
Fault = Literal[
    "hold",
    "call-fails",
    "call-fails-late",
    "status-error",
    "status-conflict",
    "status-lost-reply",
    "finalizer-error",
    "finalizer-conflict",
    "finalizer-lost-reply",
]

SHARED: tuple[Kind, ...] = ("shared", "several-modes", "shared-in-tree")
IN_TREE: tuple[Kind, ...] = ("in-tree", "shared-in-tree")
ON_A_NODE: tuple[Verb, ...] = ("attach", "detach", "lose", "age")
ON_A_VOLUME: tuple[Verb, ...] = (*ON_A_NODE, "touch", "delete-pv")


class Move(BaseModel):
    """One action. A move that Kubernetes would not make is left out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    do: Verb
    """`lose` detaches in the back end, and `age` leaves objects as an older release would."""
    volume: int = Field(default=1, ge=1, le=MAX_VOLUMES)
    """Counted from 1."""
    node: int = Field(default=1, ge=1, le=MAX_NODES)
    """Counted from 1, up to 5."""
    fault: Fault | None = None
    """`hold` keeps the call open during the next move. `call-fails-late` fails after the work."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.fault and self.do not in ("attach", "detach"):
            raise ValueError("only an attach or a detach takes a fault")
        return self


class Program(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    driver: Driver = "own"
    """With `ebs` or `gce`, the mock takes the name of the driver that in-tree PVs migrate to."""
    volumes: tuple[Kind, ...] = Field(min_length=1, max_length=MAX_VOLUMES)
    """A list of up to 20."""
    moves: tuple[Move, ...] = Field(max_length=MAX_MOVES)
    """A list of up to 200."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (last := max((move.volume for move in self.moves), default=1)) > len(self.volumes):
            raise ValueError(f"a move names volume {last}, but `volumes` has {len(self.volumes)}")
        if self.driver == "own" and set(self.volumes) & set(IN_TREE):
            raise ValueError("an in-tree volume needs the driver ebs or gce")
        return self

    def legal_moves(self) -> Iterator[Move]:
        """Its moves, less those that make no sense. So any part of a program is a program."""
        model = Model(self.driver, self.volumes)
        return (move for move in self.moves if model.apply(move))

    def with_moves(self, moves: list[Move]) -> "Program":
        shorter = self.model_copy(update={"moves": tuple(moves)})
        return self.model_copy(update={"moves": tuple(shorter.legal_moves())})

    def describe(self, move: Move) -> str:
        words: list[str] = [move.do]
        if move.do in ON_A_VOLUME:
            words.append(f"{self.volumes[move.volume - 1]} volume {move.volume}")
        if move.do in ON_A_NODE:
            words.append(f"on node {move.node}")
        return " ".join([*words, f"({move.fault})"] if move.fault else words)

    def plan(self) -> str:
        """A plan file that `explore --replay` runs."""
        program = self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps({"version": 1, "workload": "mixed", "program": program}, indent=2) + "\n"

    def __str__(self) -> str:
        return "; ".join(map(self.describe, self.legal_moves())) or "no moves"


class Model:
    """The desired state: which volume Kubernetes wants on which node.

    It allows only what Kubernetes would ask for. At each `settle` the objects and the back end
    must match it.
    """

    def __init__(self, driver: Driver, volumes: tuple[Kind, ...]) -> None:
        self.wanted: set[tuple[int, int]] = set()
        self._driver, self._kinds = driver, dict(enumerate(volumes, 1))
        self._used: set[int] = set()
        self._deleted_pvs: set[int] = set()

    def allows(self, move: Move) -> bool:
        kind, wanted = self._kinds[move.volume], (move.volume, move.node) in self.wanted
        in_use = any(volume == move.volume for volume, _ in self.wanted)
        has_pv = move.volume not in self._deleted_pvs
        match move.do:
            case "attach":
                return has_pv and not wanted and (kind in SHARED or not in_use)
            case "detach" | "age":
                return wanted
            case "lose":
                # Of migrated volumes, only those of EBS have the ID that a listing gives.
                comparable = self._driver == "ebs" or kind not in (*IN_TREE, "inline")
                return wanted and has_pv and comparable
            case "touch":
                return in_use
            case "delete-pv":
                return has_pv and kind != "inline" and move.volume in self._used
        return True

    def apply(self, move: Move) -> bool:
        """Make the move if it is allowed, and say whether it was."""
        if not self.allows(move):
            return False
        if move.do == "attach":
            self.wanted.add((move.volume, move.node))
            self._used.add(move.volume)
        elif move.do == "detach":
            self.wanted.remove((move.volume, move.node))
        elif move.do == "delete-pv":
            self._deleted_pvs.add(move.volume)
        return True
