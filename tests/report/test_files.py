import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from conformance.errors import UsageError
from conformance.history.events import Subject
from conformance.report.document import schema_text
from conformance.report.files import prepare_directory, write_report
from conformance.report.formats.terminal import summary_text
from conformance.report.results import KnownFailure, Section
from conformance.report.saved import read_history
from tests.support.reports import (
    HOSTILE,
    SCHEMA,
    case,
    deselected,
    detach,
    hostile_report,
    report_of,
    unreached,
)

TOP = ["junit.xml", "report.html", "report.json", "summary.md"]


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def closed(schema):
    """The published schema allows keys that it does not list. Ours must all be listed."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | {"additionalProperties": False} if "properties" in inner else inner


@pytest.fixture
def report():
    return report_of(
        replace(detach(log="a log\n"), files={"plan.json": "{}"}, again="replay"),
        case("warned", extra="fail untested"),
        deselected("left-out", "base"),
        unreached("late", "prop"),
        versions={"kubernetes": "1.34.3"},
        settings={"kubeconfig": Path("/k"), "rule": ("a", "b")},
        known_failures={"extra": KnownFailure("reported")},
        sections=[Section("soak", "Soak", [("Leaks", "none seen")], {"p99": float("nan")})],
    )


def test_the_published_schema_is_current():
    assert json.loads(schema_text()) == SCHEMA


def test_folder(report, tmp_path):
    write_report(report, tmp_path)
    assert names(tmp_path) == [
        "badge.svg",
        "cases/not-found/history.jsonl",
        "cases/not-found/plan.json",
        "cases/not-found/subject.log",
        "cases/warned/history.jsonl",
        "cases/warned/subject.log",
        *TOP,
    ]
    assert read_history(tmp_path / "cases/not-found/history.jsonl") == detach().history
    assert (tmp_path / "cases/not-found/subject.log").read_text() == "a log\n"
    for text in (summary_text(report, False), *((tmp_path / TOP[n]).read_text() for n in (1, 3))):
        assert "none seen" in text
        assert "1.34.3" in text


def test_json_is_what_the_schema_says(report, tmp_path):
    write_report(report, tmp_path)
    document = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
    jsonschema.validate(document, closed(SCHEMA))
    assert (document["verdict"], document["sections"]) == ("nonconformant", {"soak": {"p99": None}})
    keys = ("id", "source", "required", "outcome", "cases", "untested")
    assert [[rule[key] for key in keys] for rule in document["rules"]] == [
        ["keeps-finalizer", "proposal, order", True, "fail", ["not-found"], []],
        ["extra", "spec", False, "fail", ["warned"], ["extra was untested"]],
        ["base", "spec", True, "skip", [], ["deselected"]],
        ["prop", "spec", True, "inconclusive", [], []],
    ]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"verdict": "fine"}, SCHEMA)


def test_junit_has_one_case_a_rule(report, tmp_path):
    write_report(report, tmp_path)
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == {
        "keeps-finalizer": "failure",
        "extra": "skipped",
        "base": "skipped",
        "prop": "error",
    }


def test_hostile_text_stays_text(tmp_path):
    report = hostile_report()
    write_report(report, tmp_path)
    texts = {name: (tmp_path / name).read_bytes().decode() for name in TOP}
    texts["terminal"] = summary_text(report, color=False)
    for text in texts.values():
        assert "alert(1)" in text
        assert text.replace("\n", "").replace("\t", "").isprintable()
    assert not [line for line in texts["terminal"].split("\n") if line.lstrip().startswith("::")]

    junit = ElementTree.fromstring(texts["junit.xml"])
    assert "<script>alert(1)</script>" in junit.find(".//failure").text
    assert junit.find(".//script") is None
    json.dumps(json.loads(texts["report.json"]), ensure_ascii=False).encode()

    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(texts["summary.md"])
    inline = {child.type for block in blocks for child in block.children or ()}
    assert inline <= {"text", "code_inline", "strong_open", "strong_close"}
    assert [b.content for b in blocks if b.type == "html_block"] == [
        "<!-- csi-conformance -->\n",
        "<details><summary>Each rule</summary>\n",
        "</details>\n",
    ]
    assert sum(block.type == "fence" for block in blocks) == 2

    (history,) = [read_history(path) for path in tmp_path.glob("cases/_script*/history.jsonl")]
    assert history == report.cases[0].record.history
    assert history.header.case == HOSTILE


def test_every_case_gets_a_folder_of_its_own_inside_the_report(tmp_path):
    awkward = ["..", "../../x", "/", "", "a/b", "a_b", "A_B", "a_b", "x" * 999]
    write_report(report_of(*(case(name, base="pass") for name in awkward)), tmp_path / "out")
    found = [read_history(p).header.case for p in tmp_path.glob("out/cases/*/history.jsonl")]
    assert sorted(found) == sorted(awkward)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_earlier_report_goes_and_nothing_else(report, tmp_path):
    write_report(report, tmp_path)
    mine = ["cases/mine/history.jsonl", "cases/warned/notes.txt", "notes.txt"]
    (tmp_path / "cases/mine").mkdir()
    for name in mine:
        (tmp_path / name).write_text("mine")
    prepare_directory(tmp_path)
    assert names(tmp_path) == mine
    assert not (tmp_path / "cases/not-found").exists()


@pytest.mark.parametrize(
    ("folder", "file"),
    [("../mine", "f"), ("cases/../../mine", "f"), ("cases/link", "f"), ("cases/a", "../link/f")],
)
def test_edited_report_cannot_remove_other_files(folder, file, tmp_path):
    write_report(report_of(case("a", base="pass")), out := tmp_path / "out")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/f").write_text("mine")
    (out / "cases/link").symlink_to(tmp_path / "mine")
    document = json.loads((out / "report.json").read_text())
    document["cases"][0] |= {"folder": folder, "files": [file]}
    (out / "report.json").write_text(json.dumps(document))
    prepare_directory(out)
    assert (tmp_path / "mine/f").exists()
    assert not (out / "report.json").exists()


@pytest.mark.parametrize("name", [*TOP, "cases"])
def test_someone_elses_file_is_not_replaced(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=f"would replace .*{name}"):
        prepare_directory(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("below", ["", "sub"])
def test_unusable_folder(below, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match=r"cannot use --report-dir .*file"):
        prepare_directory(tmp_path / "file" / below)


def test_heavy_libraries_load_only_when_used():
    modules = "conformance.report.results, conformance.report.formats.terminal"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jinja2", "rich", "pydantic", "grpc"} & set(loaded)


def test_a_report_says_what_was_tested_and_when(tmp_path):
    subject = Subject("attacher", "ours", checksum="sha256:abc")
    facts = {"date": "2026-01-02T03:04:05Z", "labels": {"commit": "c0ffee"}}
    report = report_of(detach(), subject=subject, not_covered=["Mounts."], **facts)
    write_report(report, tmp_path)
    for name in TOP:
        text = (tmp_path / name).read_text()
        assert all(part in text for part in ("2026-01-02", "c0ffee", "1.12", "abc"))
        assert "Mounts." in text or name == "junit.xml"
    page = (tmp_path / "report.html").read_text()
    assert page.index('id="findings"') < page.index('id="rules"')


def test_the_badge_is_a_picture_whatever_the_subject_says(tmp_path):
    write_report(hostile_report(), tmp_path)
    picture = ElementTree.parse(tmp_path / "badge.svg").getroot()
    assert "nonconformant, with caveats" in picture.itertext()
    assert not [element for element in picture.iter() if element.tag.endswith(("script", "img"))]
    prepare_directory(tmp_path)
    assert not (tmp_path / "badge.svg").exists()


def test_a_badge_of_the_users_own_stays(report, tmp_path):
    (tmp_path / "badge.svg").write_text("<svg/>")
    write_report(report, tmp_path)
    assert (tmp_path / "badge.svg").read_text() == "<svg/>"
