"""A plan says which workload to run and how to disturb it. This is also its file format."""

import json
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from conformance.attacher.proxy.writes import After
from conformance.attacher.stage.mixed.program import Program
from conformance.errors import UsageError
from conformance.explore.failpoints import FAILPOINTS, StepKind
from mockdriver.protocol.codes import ERROR_CODES
from mockdriver.support.inputs import InputError, load_document
from mockdriver.support.spelling import unknown
from mockdriver.support.validation import validate

FORMAT_VERSION = 1
MAX_PERTURBATIONS = 10

OptionalWorkload = Literal["in-tree", "two-replicas", "upgrade", "look-ups", "listing"]
Workload = Literal[
    "attach-detach",
    "delete-during-attach",
    "re-create",
    "two-nodes",
    "other-finalizer",
    OptionalWorkload,
]
WORKLOADS: tuple[Workload, ...] = get_args(Workload)
OPTIONAL_WORKLOADS: tuple[Workload, ...] = get_args(OptionalWorkload)
"""Each has perturbations of its own. Most need an option, or a feature of the attacher."""


class _PlanModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _has_its_keys(cls, value: Any) -> Any:
        if isinstance(value, dict):
            for key in value.keys() - cls.model_fields.keys():
                raise ValueError(unknown(key, cls.model_fields, "key"))
            for key, field in cls.model_fields.items():
                if field.is_required() and key not in value:
                    raise ValueError(f"`{key}` is missing")
        return value


class PlanStep(_PlanModel):
    """One of the attacher's steps, or a pause between the workload's own."""

    step: Literal["publish", "unpublish", "va-write", "va-status", "pv-write", "pv-status", "pause"]
    nth: int = Field(default=1, ge=1, le=100)
    """Which such step."""
    after: After | None = None
    """For a write, the outcome of the volume's latest call."""
    node: int = Field(default=1, ge=1, le=2)
    """Of which node. Only `two-nodes` has a second."""

    @property
    def kind(self) -> StepKind:
        if self.step == "pause":
            return "pause"
        return "call" if self.step in ("publish", "unpublish") else "write"

    def __str__(self) -> str:
        after = f" after {self.after}" if self.after else ""
        return f"{self.step} {self.nth}{after}" + (" of the second node" if self.node == 2 else "")


class Perturbation(_PlanModel):
    at: PlanStep
    """A step."""
    do: str
    """A failpoint. At a call, REPLY/EFFECT is the mock's `reply` and `effect`; any code works."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.do not in FAILPOINTS:
            usual = [name for name, failpoint in FAILPOINTS.items() if not failpoint.redundant]
            raise ValueError(unknown(self.do, usual, "perturbation"))
        if self.at.kind not in FAILPOINTS[self.do].at:
            raise ValueError(f"{self.do!r} is not something to do at a {self.at.step}")
        return self

    def __str__(self) -> str:
        return f"{self.do} at {self.at}"


class Plan(_PlanModel):
    """A file has these keys and `version: 1`, as JSON or YAML of at most 1 MiB."""

    workload: Literal[Workload, "mixed"]
    perturbations: tuple[Perturbation, ...] = ()
    """At most 10."""
    program: Program | None = None
    """The moves of the workload `mixed`."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (self.workload == "mixed") != bool(self.program):
            raise ValueError("the workload mixed, and no other, has a `program`")
        if self.program and self.perturbations:
            raise ValueError("the workload mixed takes no perturbations: give a move a `fault`")
        if len(self.perturbations) > MAX_PERTURBATIONS:
            raise ValueError(f"a plan has at most {MAX_PERTURBATIONS} perturbations")
        for do in (perturbation.do for perturbation in self.perturbations):
            if (needed := FAILPOINTS[do].only_in) not in ("", self.workload):
                raise ValueError(f"{do} needs the workload {needed}")
            if self.workload == "two-replicas" and do in ("kill", "kill-after"):
                raise ValueError(f"with two replicas, write leader-killed in place of {do}")
        if self.workload != "two-nodes" and any(p.at.node == 2 for p in self.perturbations):
            raise ValueError("only the workload two-nodes has a node 2")
        return self

    def plus(self, perturbation: Perturbation) -> "Plan":
        return Plan(workload=self.workload, perturbations=(*self.perturbations, perturbation))

    def without(self, position: int) -> "Plan":
        rest = self.perturbations[:position] + self.perturbations[position + 1 :]
        return Plan(workload=self.workload, perturbations=rest)

    def __str__(self) -> str:
        if self.program:
            return f"mixed: {self.program}"
        return f"{self.workload}: {'; '.join(map(str, self.perturbations)) or 'undisturbed'}"

    def dump(self) -> str:
        plain = self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps({"version": FORMAT_VERSION, **plain}, indent=2) + "\n"


def load_plan(path: Path) -> Plan:
    try:
        document, lines = load_document(path, what="plan")
        if not isinstance(document, dict):
            raise UsageError(f"{path} is not a plan: it should map `workload` and `perturbations`")
        document = _usual_case(document)
        if (version := document.pop("version", None)) != str(FORMAT_VERSION):
            found = "missing" if version is None else repr(version)[:40]
            raise UsageError(f"{path}: `version` is {found}; this release reads {FORMAT_VERSION}")
        return validate(Plan, document, f"plan {path}", lines)
    except InputError as error:
        raise UsageError(str(error)) from None


def _usual_case(value: Any) -> Any:
    """Every key and word of a plan is lower case, but for status codes."""
    if isinstance(value, dict):
        return {str(key).lower(): _usual_case(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_usual_case(item) for item in value]
    if isinstance(value, str):
        word, slash, effect = value.lower().partition("/")
        return (word.upper() if word.upper() in ERROR_CODES else word) + slash + effect
    return value
