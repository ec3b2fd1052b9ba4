"""The package as a user's own tests meet it."""

import re
from pathlib import Path

import pytest
from pydantic import ValidationError

import mockdriver
from mockdriver import Config, ControlError, Fault, InputError, MockDriver, MockError
from tests.mockdriver.caller import PUBLISH, UNPUBLISH, python

ROOT = Path(__file__).parents[2]


def test_every_public_name_exists():
    assert [getattr(mockdriver, name).__name__ for name in mockdriver.__all__] == mockdriver.__all__


def test_a_scoped_fault_wins_inside_its_block_and_is_gone_after_it(mock, caller):
    mock.add_fault(Fault(reply="INTERNAL"))
    with mock.fault(rpc="Probe", reply="ABORTED") as fault:
        assert (caller.code("Probe"), fault.fired) == ("ABORTED", 1)
        caller.code("Probe")
    assert (caller.code("Probe"), fault.fired) == ("INTERNAL", 2)


def test_calls_can_be_filtered(mock, caller):
    caller.publish()
    caller.unpublish("vol-2")
    caller.unpublish(node="")
    assert [call.id for call in mock.calls(UNPUBLISH)] == [2, 3]
    assert [call.id for call in mock.calls(volume_id="vol-1")] == [1, 3]
    assert [call.id for call in mock.calls(UNPUBLISH, node_id="")] == [3]
    assert mock.wait_for_call(UNPUBLISH, count=2).id == 3
    mock.reset()
    assert mock.calls() == []


def test_a_misspelling_is_an_error_and_not_an_empty_list(mock):
    with pytest.raises(InputError, match="did you mean 'ControllerPublishVolume'"):
        mock.calls("ControllerPublish")
    with pytest.raises(InputError, match="did you mean 'volume_id'"):
        mock.calls(PUBLISH, volume="vol-1")
    with pytest.raises(ControlError, match="did you mean 'quirks'"):
        mock.configure(quirk=[])


def test_a_wait_in_vain_says_what_came(mock, caller):
    caller.call("Probe")
    with pytest.raises(TimeoutError, match=r"did not arrive .* latest calls are: Probe"):
        mock.wait_for_call(PUBLISH, timeout=0.01)


def test_a_mock_that_is_not_running_says_so():
    with pytest.raises(ControlError, match="not running"):
        MockDriver().state()


def test_the_messages_are_cheap_and_leave_the_default_pool_alone():
    script = """
import sys
from mockdriver.protocol import csi
from mockdriver.support import durations
from mockdriver.protocol import methods
from mockdriver.protocol import redact
print(sorted({"click", "grpc", "pydantic", "yaml"} & set(sys.modules)))
from google.protobuf import descriptor_pool
descriptor_pool.Default().FindMessageTypeByName("csi.v1.Volume")
"""
    result = python("-c", script)
    assert result.stdout == "[]\n"
    assert "KeyError" in result.stderr


def test_a_forgotten_mock_leaves_nothing_behind_and_says_nothing(folder):
    script = "from mockdriver import MockDriver; m = MockDriver(); m.start(); print(m.state().name)"
    result = python("-c", script, TMPDIR=str(folder))
    assert (result.returncode, result.stdout, result.stderr) == (0, "mock.csi.example.org\n", "")
    assert list(folder.iterdir()) == []


def test_the_fixture_and_the_manuals_example_work_in_another_project(folder):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/mock.md").read_text(), re.DOTALL)
    code_under_test = f"""
import sys
sys.path.append({str(ROOT)!r})
from tests.mockdriver.caller import Caller

def detach(endpoint, volume, node):
    while Caller(endpoint).unpublish(volume, node) != "OK":
        pass
"""
    (folder / "test_mine.py").write_text(code_under_test + example)
    result = python("-m", "pytest", "-q", cwd=folder)
    assert "1 passed" in result.stdout, result.stdout + result.stderr


def test_a_bad_fault_has_one_base_class_and_keeps_its_own(mock):
    bad = {"rpc": "Prob", "match": {"x": "y"}, "times": 0}
    for attempt, kind in [
        (lambda: Fault(**bad), ValidationError),
        (lambda: Fault(rcp="Probe"), ValidationError),
        (lambda: Config(faults=[bad]), ValidationError),
        (lambda: mock.fault(**bad).__enter__(), InputError),
        (lambda: mock.add_fault(bad), InputError),
        (lambda: mock.configure(faults=[bad]), ControlError),
    ]:
        with pytest.raises(MockError, match=r"unknown (method|key)") as raised:
            attempt()
        assert isinstance(raised.value, kind)


def test_the_error_of_a_bad_config_shows_no_secret():
    with pytest.raises(MockError) as raised:
        Config(required_secrets={"CreateVolume": "hunter2"})
    assert "hunter2" not in f"{raised.value} {raised.value!r}"
