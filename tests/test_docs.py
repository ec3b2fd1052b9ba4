"""The manual is true: its examples run, its links lead somewhere, and its rules are current."""

import os
import re
import shlex
import sys
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest

from conformance.history.events import Event, Header, Subject
from conformance.history.jsonl import parse_lines
from tests.support.running import ROOT, cli, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_MORE = re.compile(
    r"--(command|image|endpoint|kubeconfig|csi-command)"
    r"|\b(pip|tox|kubectl|kind|docker) |benchmarks/|reports/"
)
BLOCKS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    if not NEEDS_MORE.search(block) or "csi-mockdriver serve --endpoint csi/" in block
]


@pytest.mark.slow
@pytest.mark.parametrize("block", BLOCKS)
def test_an_example_with_built_in_subjects_runs(tmp_path_factory, block):
    folder = tmp_path_factory.mktemp("doc")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{block}"
    result = run(folder, "bash", "-euo", "pipefail", "-c", script, env=env)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout


def test_there_are_examples_of_each_kind():
    words = {word for block in BLOCKS for word in shlex.split(block.values[0], comments=True)}
    assert words >= {"attacher", "driver", "check", "explore", "soak", "rules", "serve", "pytest"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, link


def test_the_page_of_rules_is_current(tmp_path):
    generated = cli(tmp_path, "rules", "--markdown").stdout
    assert (ROOT / "docs/rules.md").read_text() == generated


def test_the_history_reference_has_every_event_and_key():
    page = (ROOT / "docs/history.md").read_text()
    for kind in get_args(Event):
        (row,) = re.findall(rf"^\| `{kind.__name__.lower()}` \|.*", page, re.MULTILINE)
        assert {field.name for field in fields(kind)} - {"t"} <= set(re.findall(r"`(\w+)`", row))
    assert {f.name for f in (*fields(Header), *fields(Subject))} <= set(
        re.findall(r"`(\w+)`", page)
    )
    example = re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]
    assert len(parse_lines(example.splitlines()).events) == 3
