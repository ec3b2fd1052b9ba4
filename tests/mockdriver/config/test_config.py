import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from mockdriver import Config, Fault, InputError
from mockdriver.config.loading import json_schema, load_config
from mockdriver.protocol import control
from tests.mockdriver.caller import UNPUBLISH

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text):
        Path("mock.yaml").write_text(text)
        return load_config("mock.yaml")

    return load


def test_spelling_is_free_and_ids_stay_as_typed(load):
    config = load("""
        Missing-Node: NotFound
        volumes: [no, 0755, 1.10]
        capabilities: [list-volumes]
        QUIRKS: [LATE_DETACH]
        nodes:
        faults:
          - {RPC: controllerunpublishvolume, Match: {volumeId: 007}, reply: Timeout, afterCalls: 2}
          - {rpc: Probe, delay: 0.25, response: {ready: False}}
    """)
    assert config == Config(
        missing_node="not_found",
        volumes=["no", "0755", "1.10"],
        capabilities=["LIST_VOLUMES"],
        quirks=["late-detach"],
        faults=[
            Fault(rpc=UNPUBLISH, match={"volume_id": "007"}, reply="timeout", after_calls=2),
            Fault(rpc="Probe", delay="250ms", response={"ready": False}),
        ],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nvolums: []", "line 2: unknown key 'volums'; did you mean 'volumes'?"),
        ('{"name": "a",\n"node": []}', "line 2: unknown key 'node'; did you mean 'nodes'?"),
        ("faults:\n- rpc: Probe\n  time: 2", "line 3: faults[0]: unknown key 'time'; did you mean"),
        ("seed: 1\nSeed: 2", "line 2: the key 'seed' is given twice"),
        ("name: a\nNodes: n", "line 2: nodes: must be a list"),
        ("nodes:\n- a\n- ''", "line 3: nodes[1]: must not be empty"),
        ("name: a_b", "name: must be at most 63 letters"),
        ("page_size: many", "page_size: must be a whole number"),
        ("quirks: [late-detatch]", "did you mean 'late-detach'?"),
        ("capabilities: all.", "capabilities: must be all, or a list"),
        ("capabilities: [EXPAND_VOLUMES]", "did you mean 'EXPAND_VOLUME'"),
        ("- a", "must be a mapping"),
        ("", "is empty"),
        ("faults: [{rpc: ControllerUnpublish}]", "did you mean 'ControllerUnpublishVolume'?"),
        ("faults: [{reply: NOT_FUOND}]", "did you mean 'NOT_FOUND'?"),
        ("faults: [{times: 0}]", "faults[0].times: must be greater than or equal to 1"),
        ("faults: [{probability: 50}]", "probability: must be less than or equal to 1"),
        ("faults: [{delay: soon}]", "delay: 'soon' is not a duration"),
        ("faults: [{delay: nan}]", "delay: must be a finite number"),
        ("faults: [{match: {volume: x}}]", "did you mean 'volume_id'?"),
        ("faults: [{match: {volume_capability.mount.fs: x}}]", "unknown field 'fs'"),
        ("faults: [{match: {secrets: x}}]", "name a part, as secrets.KEY"),
        ("faults: [{rpc: Probe, match: {volume_id: x}}]", "Probe has no request fields"),
        ("faults: [{response: {}}]", "needs 'rpc' to name one method"),
        ("faults: [{rpc: Probe, response: {redy: true}}]", "did you mean 'ready'?"),
        ("faults: [{rpc: Probe, response: {ready: maybe}}]", "not a ProbeResponse"),
        ("faults: [{rpc: Probe, response: {}, reply: ABORTED}]", "never sent"),
        ("faults: [{message: x}]", "needs a 'reply'"),
        ("faults: [{name: a}, {name: a}]", "2 faults have the name 'a'"),
        ("faults: [{match: {secrets.pw:hunter2}}]", "match.secrets.pw:...: must be text"),
        ("required_secrets: {DeleteVolume: hunter2}", "DeleteVolume: must be a mapping"),
        ("required_secrets: {Probe: {pw: hunter2}}", "unknown method 'Probe'"),
    ],
)
def test_errors(load, text, message):
    with pytest.raises(InputError) as refused:
        load(text)
    assert str(refused.value).startswith("config file mock.yaml")
    assert message in str(refused.value)
    assert "hunter2" not in str(refused.value)


def test_printing_a_config_shows_no_secret():
    config = Config(
        required_secrets={UNPUBLISH: {"pw": "hunter2"}},
        faults=[Fault(match={"secrets.pw": "hunter2"})],
    )
    assert "hunter2" not in f"{config} {config!r} {config.redacted().model_dump_json()}"


def test_the_control_api_has_every_key_of_a_fault():
    assert set(control.Fault.DESCRIPTOR.fields_by_name) == set(Fault.model_fields)


def test_the_published_schema_is_current():
    published = (DOCS / "schemas" / "mock-config.schema.json").read_text()
    assert json.loads(published) == json.loads(json_schema()), "run: csi-mockdriver schema"


def test_the_manuals_examples_load_and_fit_the_schema(load):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / "mock.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert load(example).faults
        jsonschema.validate(yaml.safe_load(example), json.loads(json_schema()))


@pytest.mark.parametrize("bad", [{"volums": []}, {"faults": [{"reply": "nope"}]}, {"seed": -1}])
def test_the_schema_refuses(bad):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(bad, json.loads(json_schema()))
