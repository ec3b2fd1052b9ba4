"""Everything that an attacher scenario is written with. Scenarios import from here alone."""

from conformance.attacher.proxy.writes import Point, WriteFault
from conformance.attacher.runtime.replicas import LeaderFailure
from conformance.attacher.runtime.subjects import PUBLISHING
from conformance.attacher.stage.attacher import LISTING
from conformance.attacher.stage.driver import DriverFault
from conformance.attacher.stage.life_cycle import (
    FEW_ERRORS,
    HOLDERS,
    LONG_DRIVER_NAME,
    MISLEADING,
    VOLUME_ERRORS,
    WORDY,
    attach_uncertainly,
    fail_first_calls,
    learn_writes,
    live_through,
    usual_writes,
    volumes_lacking_an_object,
)
from conformance.attacher.stage.listings import expire_tokens_in_a_listing, lose
from conformance.attacher.stage.mixed.player import MIXED_RULES, play_generated
from conformance.attacher.stage.nodes import OTHER_DRIVER
from conformance.attacher.stage.objects import OTHER_FINALIZER, ClusterVolume
from conformance.attacher.stage.stage import AttacherStage
from conformance.history.events import CSI_NODE, PUBLISH, PV, UNPUBLISH, VA
from conformance.history.in_tree import EBS, GCE_PD, ZONE_LABELS
from conformance.history.steps import Label
from conformance.history.stored_names import attacher_finalizer
from conformance.kube.client import ApiError
from conformance.rules.attacher.back_off import PAUSES_TO_FAIL, PAUSES_TO_PASS
from conformance.rules.attacher.end_state import STOP_CODES
from conformance.rules.attacher.exits import DESCRIBING, FAILED_STARTS, SLOW_CALL
from conformance.rules.attacher.flags import USUAL_WORKERS
from conformance.rules.attacher.storms import STORM

__all__ = [
    "CSI_NODE",
    "DESCRIBING",
    "EBS",
    "FAILED_STARTS",
    "FEW_ERRORS",
    "GCE_PD",
    "HOLDERS",
    "LISTING",
    "LONG_DRIVER_NAME",
    "MISLEADING",
    "MIXED_RULES",
    "OTHER_DRIVER",
    "OTHER_FINALIZER",
    "PAUSES_TO_FAIL",
    "PAUSES_TO_PASS",
    "PUBLISH",
    "PUBLISHING",
    "PV",
    "SLOW_CALL",
    "STOP_CODES",
    "STORM",
    "UNPUBLISH",
    "USUAL_WORKERS",
    "VA",
    "VOLUME_ERRORS",
    "WORDY",
    "ZONE_LABELS",
    "ApiError",
    "AttacherStage",
    "ClusterVolume",
    "DriverFault",
    "Label",
    "LeaderFailure",
    "Point",
    "WriteFault",
    "attach_uncertainly",
    "attacher_finalizer",
    "expire_tokens_in_a_listing",
    "fail_first_calls",
    "learn_writes",
    "live_through",
    "lose",
    "play_generated",
    "usual_writes",
    "volumes_lacking_an_object",
]  # fmt: skip
