"""What a rule is, and what it can say about a history."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar, get_args

from conformance.history.events import Gap, History

Profile = Literal["baseline", "proposed", "strict"]
PROFILES: tuple[Profile, ...] = get_args(Profile)
Side = Literal["attacher", "driver", "orchestrator"]
Source = Literal["spec", "proposal", "order", "practice", "load balancer", "cluster access"]
"""Users' reports hold these strings. People see the titles."""
SOURCE_TITLES: dict[Source, str] = {
    "spec": "CSI spec",
    "proposal": "Unpublish proposal",
    "order": "Order of writes",
    "practice": "Kubernetes practice",
    "load balancer": "Finalizer protocol",
    "cluster access": "Safe deletion",
}
Harm = Literal["data at risk", "stuck", "wasteful", "cosmetic"]
"""The worst that breaking a rule usually leads to.

Data is at risk when a disk is attached where it should not be, is taken from a running pod, or its
credentials leak. Stuck is a pod, volume or object that waits until someone steps in. Wasteful costs
calls or time, and ends by itself. Cosmetic changes only what is reported.
"""
HARMS: tuple[Harm, ...] = get_args(Harm)


@dataclass(frozen=True, slots=True)
class Kept:
    """The rule's situation arose, and the subject did right."""


@dataclass(frozen=True, slots=True)
class Broken:
    """The subject broke the rule. The numbers are positions in `History.events`."""

    message: str
    culprit: int
    evidence: tuple[int, ...] = ()
    blame: str = ""
    """Which program is at fault, where the subject consists of several."""


@dataclass(frozen=True, slots=True)
class Unproven:
    """The situation arose, but the history does not show how it came out."""

    reason: str
    set_up: bool = False
    """Whether the user's options may be the cause. `reason` then names them."""


@dataclass(frozen=True, slots=True)
class Untested:
    """This set-up cannot show the rule, or a part of it. `reason` says what would."""

    reason: str
    gap: Gap = "set-up"


@dataclass(frozen=True, slots=True)
class NotApplicable:
    """The situation cannot arise for a subject of this design, so the rule does not apply."""

    reason: str


Finding = Kept | Broken | Unproven | Untested | NotApplicable
View = TypeVar("View")
Check = Callable[[View], Iterable[Finding]]
Safety = Callable[[History, Broken], bool]
"""Whether a failure counts even in a case that was written for other rules. See safety.py."""


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    side: Side
    profile: Profile
    """The most lenient profile that requires it."""
    source: tuple[Source, ...]
    statement: str
    """Completes "The attacher must ...", or the same for another side."""
    harm: Harm
    consequence: str
    fix: str
    view: Callable[[History], Any]
    """Indexes a history. Rules with the same `view` share its result."""
    check: Check[Any]
    """Yields nothing if the situation never arose."""
    extended: bool = False
    """It is about more than the subject, so leaving it untested changes no verdict."""
    see: tuple[str, ...] = ()
    """Reports of this bug on GitHub, each as `owner/repository#number`."""
    safety: Safety | None = None

    def required_by(self, profile: Profile) -> bool:
        return PROFILES.index(self.profile) <= PROFILES.index(profile)


class RuleRegistry(Generic[View]):
    """The rules of one side. Its `rule` decorator adds the function that it decorates."""

    def __init__(self, side: Side, view: Callable[[History], View]) -> None:
        self._side: Side = side
        self._view = view
        self.rules: list[Rule] = []

    def rule(
        self,
        id: str,
        profile: Profile,
        *source: Source,
        must: str,
        harm: Harm,
        otherwise: str,
        fix: str,
        extended: bool = False,
        see: Iterable[str] = (),
        safety: Safety | None = None,
    ) -> Callable[[Check[View]], Check[View]]:
        def add(check: Check[View]) -> Check[View]:
            rule = Rule(
                id=id,
                side=self._side,
                profile=profile,
                source=source,
                statement=must,
                harm=harm,
                consequence=otherwise,
                fix=fix,
                view=self._view,
                check=check,
                extended=extended,
                see=tuple(see),
                safety=safety,
            )
            self.rules.append(rule)
            return check

        return add
