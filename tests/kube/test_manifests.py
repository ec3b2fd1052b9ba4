"""Manifests read the same however they were printed, and bad ones get one line."""

import io
import json

import pytest
import yaml

from conformance.errors import UsageError
from conformance.kube import manifests
from conformance.kube.manifests import read_objects

ROLE = {"kind": "Role", "metadata": {"name": "a", "namespace": "n"}, "on": True, "n": 1.5}
OTHER = {"kind": "Role", "metadata": {"name": "no"}, "rules": [{"verbs": ["get"]}], "none": None}
LIST = {"kind": "List", "items": [ROLE, OTHER]}
DOCUMENTS = yaml.safe_dump_all([ROLE, None, OTHER])
FORMS = {
    "documents": DOCUMENTS,
    "helm": f"Pulled: r.test/chart:1\nDigest: sha256:00\n---\n# Source: a\n---\n{DOCUMENTS}---\n",
    "helm with no separator": f"Pulled: r.test/chart:1\n{DOCUMENTS}",
    "duplicate key": f"metadata: {{name: first}}\n{DOCUMENTS}",
    "list": yaml.safe_dump(LIST),
    "windows": "\ufeff" + yaml.safe_dump(LIST).replace("\n", "\r\n"),
    "json": json.dumps(LIST, indent="\t"),
    "json twice": f"{json.dumps(ROLE)}\n{json.dumps({'kind': 'List', 'items': [OTHER]})}\n",
    "yaml array": yaml.safe_dump([ROLE, OTHER]),
    "lists appended": "".join(
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [each]})
        for each in (ROLE, OTHER)
    ),
    "json array": json.dumps([ROLE, OTHER]),
    "typed list": json.dumps(LIST).replace('"kind": "Role", ', "").replace("List", "RoleList"),
    "merge": "kind: List\nx: &x {kind: Role, n: 1.5, on: false}\nitems:\n"
    f"- {{on: true, <<: *x, metadata: {{name: a, namespace: n}}}}\n- {json.dumps(OTHER)}",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_forms(form, encoding, monkeypatch):
    text = FORMS[form] if encoding == "utf-8" else FORMS[form].lstrip("\ufeff")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
    found = read_objects("-", "--manifest")
    assert [(o.kind, o.namespace, o.name) for o in found] == [
        ("Role", "n", "a"),
        ("Role", "", "no"),
    ]
    assert [o.body for o in found] == [ROLE | {"on": "true", "n": "1.5"}, OTHER]


@pytest.mark.parametrize(("extra", "names"), [(", uid: u", ["a", "b"]), ("", ["b"])])
def test_only_kubectls_output_needs_no_separator(tmp_path, extra, names):
    text = "".join(f"apiVersion: v1\nkind: Role\nmetadata: {{name: {n}{extra}}}\n" for n in "ab")
    (tmp_path / "file").write_text(text)
    assert [each.name for each in read_objects(tmp_path / "file", "dump")] == names


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: A\n---\n\nhunter2: b", "line 4: a manifest is a mapping with a `kind`"),
        ("\n\nsome text", "line 3: a manifest is a mapping"),
        ('{"kind": "List", "items": [{"kind": "A"}, 3]}', "line 1, item 2: a manifest is"),
        ("kind: A\nmetadata: [hunter2]", "metadata must be a mapping"),
        ("kind: A\na: 'hunter2", "line 2: not valid YAML or JSON"),
        ('{"kind": "List", "items": [{"a": "hunter2"', "not valid YAML or JSON"),
        ("kind: A\nname: {{ .Values.hunter2 }}", "line 2: .*helm template"),
        ("kind: A\n{{- if .Values.a }}\nb: c", "helm template"),
        ("kind: A\na:\n\tb: c", "line 3: .*not tabs"),
        ("kind: A\na: *hunter2", "line 2: an unknown alias"),
        ("kind: A\n\na: \x00", "line 3: a control character"),
        ("[" * 100_000, "nested deeper"),
        ("a: " + "[" * 300, "nested deeper"),
        (BOMB, "aliases stand for more than"),
        ("#" * (2**20 + 1), "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input(text, message, tmp_path, monkeypatch):
    monkeypatch.setattr(manifests, "MAX_MEBIBYTES", 1)
    (tmp_path / "file").write_text(text)
    with pytest.raises(UsageError, match=f"^--manifest .*file.*{message}") as error:
        read_objects(tmp_path / "file", "--manifest")
    assert "hunter2" not in str(error.value)
