"""What the command prints, for good input and bad."""

import json
import re

import pytest

from conformance.diagnose import causes
from conformance.errors import UsageError
from conformance.rules import RULES
from tests.diagnose.objects import csi_node, dump, pv, reply, va
from tests.support.running import cli
from tests.support.stuck import DUMPS, diagnose, findings


def test_a_finding_names_the_ids_to_check(tmp_path):
    (finding,) = findings(dump(tmp_path, [va(), pv(), csi_node(node_id="i-new")]))
    assert list(finding) == ["kind", "name", "cause", "blame", "rule", "evidence", "advice"]
    assert "whether volume id-pv is attached to node ID i-a." in finding["advice"]
    assert "the node now has i-new" in finding["evidence"][-1]


def test_every_cause_has_a_rule_and_calls_nothing_safe():
    for cause in vars(causes).values():
        if isinstance(cause, causes.Cause):
            assert cause.rule in RULES
            assert cause.id in causes.WORST_FIRST
            assert not re.search(r"(?i)\bsafe", cause.summary + cause.advice)


def test_many_objects_with_one_cause_are_shown_together(tmp_path):
    objects = [va(f"va-{n}", deleted=60, error=reply("NotFound", f"vol-{n}")) for n in range(500)]
    text = diagnose(dump(tmp_path, objects)).output
    assert "\ndriver-not-found: 500 VolumeAttachments of disk.example.org\n" in text
    assert "And 497 more." in text
    assert len(text.splitlines()) < 50


def test_a_clusters_text_stays_text_and_its_secrets_stay_out(tmp_path):
    error = reply("Internal", "\x1b[2J\n::error::x ##[group]y")
    secret = {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": "hunter2"}}
    text = diagnose(dump(tmp_path, [va(deleted=60, error=error), secret])).output
    assert "\\x1b[2J\\n::error::x" in text
    assert not re.search(r"\x1b|##\[|hunter2", text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is empty"),
        ("NAME   ATTACHER\ncsi-1  disk", "a manifest is a mapping"),
        ('{"kind": "ConfigMap"}', "none of the kinds that are read"),
        ('{"kind": "Node"}', "line 1, a Node: metadata.name: is missing"),
        ("kind: Pod\nmetadata: {name: p, finalizers: 5}", "finalizers: must be a list"),
        (
            "kind: Node\nmetadata: {name: n, creationTimestamp: soon, deletionTimestamp: later}",
            "creationTimestamp: must be a time",
        ),
        ("kind: Lease\nmetadata: {name: n}\nspec: {renewTime: 9999-12-31T23:59:59Z}", "too far"),
    ],
)
def test_a_bad_dump_gets_one_line(tmp_path, text, complaint):
    (tmp_path / "dump").write_text(text)
    with pytest.raises(UsageError, match=complaint) as refused:
        diagnose(tmp_path / "dump")
    assert "\n" not in str(refused.value)


@pytest.mark.parametrize(
    "arguments",
    [[], ["x", "--kubeconfig=k"], ["x", "--context=c"], ["x", "--now=soon"], ["missing.json"]],
)
def test_bad_options_are_refused(arguments):
    with pytest.raises(UsageError):
        diagnose(*arguments)


def test_the_command_reads_standard_input_and_gives_its_exit_codes(tmp_path):
    text = (DUMPS / "stuck.yaml").read_text()
    result = cli(tmp_path, "diagnose", "-", "--format=json", input=text)
    assert result.returncode == 1
    assert json.loads(result.stdout)["findings"][0]["cause"] == "node-replaced"
    result = cli(tmp_path, "diagnose", "-", input="")
    assert (result.returncode, result.stderr) == (2, "error: dump (standard input) is empty\n")


def test_the_driver_is_not_blamed_for_an_attach_behind_a_stuck_detach(tmp_path):
    new = va("new", on="b", attached=False, error=reply("FailedPrecondition"))
    found = findings(dump(tmp_path, [va(deleted=600, error=reply("NotFound")), new]))
    assert [(each["name"], each["blame"]) for each in found] == [
        ("va", "driver"),
        ("new", "operator"),
    ]
