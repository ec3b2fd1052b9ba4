"""A driver that was not put to the test gets no green job."""

import sys
from xml.etree import ElementTree

import pytest

from mockdriver import Config, MockDriver
from tests.support.running import cli, report, run


@pytest.fixture
def never_detaches():
    with MockDriver(Config(quirks=["ok-without-detach"])) as mock:
        yield mock.endpoint


def test_an_endpoint_alone_cannot_show_a_detach(never_detaches, tmp_path):
    result = cli(tmp_path, "driver", f"--endpoint={never_detaches}", "--rule=unpublish-[di]*")
    *_, what, how = result.stdout.splitlines()
    assert (result.returncode, "--hook is-attached" in what, "--allow-partial" in how) == (3, 1, 1)
    assert ElementTree.parse(tmp_path / "csi-report/junit.xml").getroot().get("errors") != "0"
    assert cli(tmp_path, "check", "csi-report").returncode == 3


@pytest.mark.parametrize(("more", "exit_code"), [([], 1), (["--csi-allow-partial"], 0)])
def test_nor_can_it_under_pytest(never_detaches, tmp_path, more, exit_code):
    options = f"--csi-endpoint={never_detaches}", "--csi-rule=unpublish-[di]*", *more
    result = run(
        tmp_path, sys.executable, "-m", "pytest", "--pyargs", "conformance.driver", *options
    )
    assert (result.returncode, "Verdict: partial" in result.stdout) == (exit_code, True)


def test_a_declaration_does_not_stand_in_for_an_outage(never_detaches, tmp_path):
    options = "--rule=unpublish-fails-safe", "--cannot-arise=backend-failure=it is never down"
    cli(tmp_path, "driver", f"--endpoint={never_detaches}", *options)
    rules = {rule["id"]: rule for rule in report(tmp_path / "csi-report")["rules"]}
    rule = rules["unpublish-fails-safe"]
    assert (rule["required"], rule["extended"], rule["gaps"]) == (True, False, ["scope"])
    assert "it is never down" in rule["untested"][0]


def test_help_imports_no_subcommand(tmp_path):
    result = run(tmp_path, sys.executable, "-Ximporttime", "-m", "conformance", "--help")
    assert "cases" in result.stdout
    assert not [name for name in ("pydantic", "grpc", "aiohttp") if f" {name}\n" in result.stderr]
