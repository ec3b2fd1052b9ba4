"""A plan says which workload to run and how to disturb it. This is also its file format."""

import json
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from conformance.attacher.proxy.writes import After
from conformance.errors import UsageError
from conformance.explore.failpoints import FAILPOINTS, StepKind
from conformance.report.text import printable
from mockdriver.protocol.codes import ERROR_CODES
from mockdriver.support.inputs import InputError, load_yaml

FORMAT_VERSION = 1
MAX_PERTURBATIONS = 10

Workload = Literal[
    "attach-detach", "delete-during-attach", "re-create", "two-nodes", "other-finalizer"
]
WORKLOADS: tuple[Workload, ...] = get_args(Workload)


class _PlanModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PlanStep(_PlanModel):
    """One of the attacher's steps, or a pause between the workload's own."""

    step: Literal["publish", "unpublish", "va-write", "va-status", "pv-write", "pv-status", "pause"]
    nth: int = Field(default=1, ge=1, le=100)
    after: After | None = None
    """For a write, the outcome of the volume's latest call."""
    node: int = Field(default=1, ge=1, le=2)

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
    do: str
    """The name of a failpoint."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.do not in FAILPOINTS or self.at.kind not in FAILPOINTS[self.do].at:
            raise ValueError(f"{self.do!r} is not something to do at a {self.at.step}")
        return self

    def __str__(self) -> str:
        return f"{self.do} at {self.at}"


class Plan(_PlanModel):
    workload: Workload
    perturbations: tuple[Perturbation, ...] = Field(default=(), max_length=MAX_PERTURBATIONS)

    @model_validator(mode="after")
    def _has_the_nodes(self) -> Self:
        if self.workload != "two-nodes" and any(p.at.node == 2 for p in self.perturbations):
            raise ValueError("only the workload two-nodes has a node 2")
        return self

    def plus(self, perturbation: Perturbation) -> "Plan":
        return Plan(workload=self.workload, perturbations=(*self.perturbations, perturbation))

    def without(self, position: int) -> "Plan":
        rest = self.perturbations[:position] + self.perturbations[position + 1 :]
        return Plan(workload=self.workload, perturbations=rest)

    def __str__(self) -> str:
        return f"{self.workload}: {'; '.join(map(str, self.perturbations)) or 'undisturbed'}"

    def dump(self) -> str:
        plain = self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps({"version": FORMAT_VERSION, **plain}, indent=2) + "\n"


def load_plan(path: Path) -> Plan:
    try:
        document = load_yaml(path, what="plan")
    except InputError as error:
        raise UsageError(str(error)) from None
    if not isinstance(document, dict):
        raise UsageError(f"{path} is not a plan: it should map `workload` and `perturbations`")
    document = _usual_case(document)
    if (version := document.pop("version", None)) != str(FORMAT_VERSION):
        raise UsageError(f"{path}: `version` is {version!r}; this release reads {FORMAT_VERSION}")
    try:
        return Plan.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "plan"
        raise UsageError(printable(f"{path}: {where}: {first['msg']}")) from None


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
