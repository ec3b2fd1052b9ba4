"""What the stage promises to someone who writes a scenario. None of it needs a cluster."""

import ast
import inspect
from pathlib import Path

import pytest

from conformance.attacher import suite
from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import runtime_for
from conformance.attacher.stage import AttacherStage, ClusterVolume
from conformance.attacher.stage.api import ApiControl, WriteTrap
from conformance.attacher.stage.attacher import AttacherControl
from conformance.attacher.stage.driver import DriverControl, DriverFault
from conformance.attacher.stage.nodes import ClusterNode
from conformance.attacher.stage.replicas import ReplicaControl
from conformance.errors import CannotRun
from conformance.recording.log import EventLog

CONTROLS = AttacherStage, AttacherControl, DriverControl, ApiControl, ReplicaControl
PARTS = ClusterNode, ClusterVolume, DriverFault, WriteTrap


@pytest.fixture
def live_stage():
    environment = Environment("abcdef", None, None, None, None, mock_control="unix:///unused")
    return AttacherStage(runtime_for(environment, EventLog()), None)


@pytest.mark.parametrize("part", CONTROLS + PARTS)
def test_every_verb_is_explained_and_names_its_keywords(part):
    for name, verb in vars(part).items():
        if not name.startswith("_"):
            assert verb.__doc__, name
            assert "**" not in str(inspect.signature(getattr(verb, "fget", verb))), name


def test_a_misspelt_keyword_or_feature_is_an_error(live_stage):
    with pytest.raises(TypeError, match="timout"):
        live_stage.attacher.start(timout=1)
    with pytest.raises(KeyError, match="proxi"):
        live_stage.needs("proxi")


def test_a_verb_that_the_set_up_cannot_serve_skips_the_case(live_stage):
    with pytest.raises(CannotRun, match="API proxy"):
        live_stage.api.hold_watches()
    with pytest.raises(CannotRun, match="restart the attacher"):
        live_stage.attacher.restart()
    with pytest.raises(CannotRun, match="mock of its own"):
        live_stage.driver.fault("Probe")


def test_scenarios_use_only_the_stages_verbs():
    files = list(Path(suite.__file__).parent.glob("test_*.py"))
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    imported = {
        node.module
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.names[0].name != "checks"
    }
    ours = {module for module in imported if module.startswith(("conformance", "mockdriver"))}
    assert ours == {"conformance.attacher.stage"}
    assert not [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr.startswith("_")]
