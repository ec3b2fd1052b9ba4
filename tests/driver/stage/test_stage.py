"""What the stage promises to someone who writes a scenario, or a test of their own."""

import ast
import inspect
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from conformance import DriverStage
from conformance.driver.drivers import Drivers
from conformance.driver.setup import open_driver
from conformance.driver.stage.backend import BackendControl
from conformance.driver.stage.outages import Outages
from conformance.driver.stage.races import Races
from conformance.driver.stage.steps import Steps
from conformance.errors import CannotRun
from conformance.history.events import PUBLISH
from conformance.pair.stage import PairStage
from tests.support.drivers.running import driver_options
from tests.support.running import pytest_in

ROOT = Path(__file__).parents[3]
GUIDE = (ROOT / "docs/own-tests.md").read_text().partition("## A driver")[2].partition("\n## ")[0]
PARTS = {"backend": BackendControl, "races": Races, "outages": Outages}


def verbs(part):
    return {name: verb for name, verb in vars(part).items() if not name.startswith("_")}


@pytest.fixture
def mock(start_mock):
    return start_mock()


@pytest.fixture
def stage(mock, tmp_path):
    options = driver_options(endpoint=mock.endpoint, node_id=("node-1",))
    with ExitStack() as stack:
        drivers = Drivers([options], open_driver(options, tmp_path, stack), tmp_path, stack)
        yield DriverStage(Steps(*drivers.for_case(), "node-1", ()))


@pytest.mark.parametrize("part", [DriverStage, PairStage, *PARTS.values()])
def test_every_verb_is_explained_and_names_its_keywords(part):
    for name, verb in verbs(part).items():
        assert verb.__doc__, name
        assert "**" not in str(inspect.signature(getattr(verb, "fget", verb))), name


def test_the_stage_leads_to_nothing_but_its_parts(stage):
    assert {name: type(part) for name, part in verbs(stage).items()} == PARTS
    assert [verbs(part) for part in verbs(stage).values()] == [{}] * len(PARTS)
    for path in [
        *ROOT.glob("conformance/driver/test_*.py"),
        ROOT / "conformance/pair/test_pair.py",
    ]:
        used = (n.attr for n in ast.walk(ast.parse(path.read_text())) if hasattr(n, "attr"))
        assert [name for name in used if name.startswith("_")] == []


def test_a_misspelt_word_is_an_error(stage):
    volume = stage.volume()
    with pytest.raises(ValueError, match="did you mean 'listing'"):
        stage.has("listnig")
    with pytest.raises(ValueError, match="did you mean 'NOT_FOUND'"):
        stage.publish(volume, expect=["NOT_FUOND"])
    with pytest.raises(ValueError, match="unknown call 'detach'"):
        stage.settle("detach", volume)
    with pytest.raises(ValueError, match="unknown fault '404'"):
        stage.outages.fail_each_request(volume, "404")


def test_a_verb_that_the_set_up_cannot_serve_skips_the_case(stage):
    volume = stage.volume()
    with pytest.raises(CannotRun, match="--hook is-attached"):
        stage.backend.is_attached(volume)
    with pytest.raises(CannotRun, match="--backend"):
        stage.outages.fail_every_request(volume)
    with pytest.raises(CannotRun, match="restart-driver"):
        next(stage.outages.restarts(PUBLISH, volume))


@pytest.mark.slow
def test_the_guides_examples_pass_on_the_mock_and_catch_a_false_ok(start_mock, tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    inapplicable = 'def test_relay(csi_driver):\n    csi_driver.needs("relay")\n'
    (tmp_path / "test_ours.py").write_text(f"{example}\n{inapplicable}")
    result = pytest_in(tmp_path)
    assert f"{example.count('def test_')} passed, 1 skipped" in result.stdout

    liar = start_mock(quirks=["ok-without-detach"])
    nodes = "--csi-node-id=node-1", "--csi-node-id=node-2"
    result = pytest_in(tmp_path, "-k", "our_bug", f"--csi-endpoint={liar.endpoint}", *nodes)
    assert "FAIL unpublish-detaches" in result.stdout
