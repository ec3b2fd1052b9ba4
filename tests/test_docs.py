"""The manual is true and short: its examples run, and its links lead somewhere."""

import os
import re
import shlex
import sys
from pathlib import Path
from textwrap import dedent

import click
import pytest

from conformance.cli import main
from conformance.history.jsonl import parse_lines
from tests.support.running import ROOT, run

WORD_LIMIT = 14_000
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]
HAND_WRITTEN = [page for page in PAGES if "<!-- Generated" not in page.read_text()[:100]]
EXAMPLES = {
    f"{page.stem}-{number}": dedent(block)
    for page in HAND_WRITTEN
    for number, block in enumerate(re.findall(r"```sh\n(.*?) *```", page.read_text(), re.DOTALL))
}
NEEDS_MORE = re.compile(
    r"--(image|kubeconfig|manifest|rbac|kubelet|config|budget)\b|conformance .*--endpoint|reports/"
    r"|--csi-(kubeconfig|config)|\b(pip|tox|kubectl|kind|docker|helm) |benchmarks/|\b[A-Z]{4,}$",
    re.MULTILINE,
)
A_WHOLE_SUITE = re.compile(r"conformance (attacher|driver|pair|orchestrator)\b(?!.*--(case|rule))")
RUNNABLE = {
    name: block
    for name, block in EXAMPLES.items()
    if not NEEDS_MORE.search(block) and not A_WHOLE_SUITE.search(block)
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNNABLE)
def test_an_example_runs_with_the_reference_attacher(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("doc")
    attacher = folder / "csi-attacher"
    attacher.write_text(f'#!/bin/sh\nexec {sys.executable} -m conformance.reference "$@"\n')
    attacher.chmod(0o755)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{RUNNABLE[name]}"
    result = run(folder, "bash", "-euo", "pipefail", "-c", script, env=env, input="")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout
    if "csi-mockdriver call" in script:
        codes = [line.split()[0] for line in result.stdout.splitlines()[1:]]
        assert len(codes) == 3
        shown = re.compile(".*\n".join(codes))  # gRPC words a time-out in several ways.
        assert all(shown.search((ROOT / p).read_text()) for p in ("README.md", "docs/mock.md"))


def test_there_are_examples_of_each_kind():
    words = {word for block in RUNNABLE.values() for word in shlex.split(block, comments=True)}
    assert words >= {"attacher", "driver", "check", "explore", "soak", "rules", "serve", "pytest"}


def test_every_command_shown_has_the_options_shown():
    text = "".join(page.read_text() for page in HAND_WRITTEN).replace("\\\n", "")
    shown = re.findall(r"(?:^|[`\s])csi-conformance ([a-z]+) (-[^`|&#\n]*)", text)
    assert len(shown) > 20
    for name, arguments in shown:
        command = main.get_command(click.Context(main), name)
        assert command, name
        options = {word.partition("=")[0] for word in shlex.split(arguments) if word[:2] == "--"}
        known = {spelling for option in command.params for spelling in option.opts}
        assert options - known <= {"--help"}, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, link


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme
    ] == []


def test_the_hand_written_pages_stay_short():
    words = {str(page.relative_to(ROOT)): len(page.read_text().split()) for page in HAND_WRITTEN}
    assert sum(words.values()) <= WORD_LIMIT, words


def test_the_example_of_a_history_opens():
    page = (ROOT / "docs/history.md").read_text()
    page = page.replace("{...}", '{"kind": "driver", "name": "mock"}').replace("[...]", "[]")
    example = re.findall(r"^    ({.*)", page, re.MULTILINE)
    assert len(parse_lines(example).events) == 3
