"""The suites under a user's own pytest, and the plugin in a project that has no use for it."""

import sys

import pytest

from mockdriver import Config, MockDriver
from tests.support import attachers
from tests.support.running import outcomes, pytest_in, report, run

SUITE = "--pyargs", "conformance.attacher"


@pytest.mark.parametrize("workers", [0, 2])
def test_an_unrelated_project_is_left_alone(tmp_path, workers):
    (tmp_path / "conformance").mkdir()
    (tmp_path / "conformance" / "__init__.py").write_text("OURS = True")
    (tmp_path / "test_theirs.py").write_text(
        "import sys, conformance\n"
        "def test_it():\n"
        "    assert conformance.OURS\n"
        "    assert not {'grpc', 'mockdriver', 'aiohttp', 'google.protobuf'} & set(sys.modules)\n"
    )
    result = pytest_in(tmp_path, f"-n{workers}")
    assert result.returncode == 0, result.stdout
    assert "CSI conformance" not in result.stdout


def test_the_mock_works_beside_a_projects_own_csi_messages(tmp_path):
    (tmp_path / "conformance.py").write_text("raise SystemExit('not for the plugin')")
    (tmp_path / "csi_pb2.py").write_text(
        "from google.protobuf import descriptor_pb2, descriptor_pool\n"
        "file = descriptor_pb2.FileDescriptorProto(name='csi.proto', package='csi.v1')\n"
        "file.message_type.add(name='ProbeRequest')\n"
        "DESCRIPTOR = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())\n"
    )
    (tmp_path / "test_theirs.py").write_text(
        "import csi_pb2\n"
        "def test_it(csi_mock):\n"
        "    assert csi_mock.state().nodes == ('node-1', 'node-2')\n"
        "    assert list(csi_pb2.DESCRIPTOR.message_types_by_name) == ['ProbeRequest']\n"
    )
    result = pytest_in(tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "option", ["--csi-command=true", "--csi-image=x", "--csi-endpoint=x", "--csi-require-complete"]
)
def test_a_subject_whose_suite_is_not_collected_is_a_usage_error(tmp_path, option, workers):
    (tmp_path / "test_theirs.py").write_text("def test_it():\n    assert 1 + 1 == 2\n")
    result = pytest_in(tmp_path, option, f"-n{workers}")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "no case of its suite was collected" in result.stdout + result.stderr


@pytest.mark.slow
def test_a_failed_required_rule_fails_pytest_and_another_warns(tmp_path):
    command = attachers.command("WritesStatusFirst")
    rules = "--csi-rule=finalizer-before-status", "--csi-rule=publish-once"
    result = pytest_in(
        tmp_path, *SUITE, "--csi-command", command, *rules, "-n2", "--csi-report-dir=r"
    )
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert " failed, 2 passed" in result.stdout
    assert "RuleWarning" in result.stdout
    assert outcomes(tmp_path / "r", "fail").keys() == {"finalizer-before-status", "publish-once"}


@pytest.mark.slow
def test_a_known_failure_is_expected_and_deselected_cases_are_untested(tmp_path):
    (tmp_path / "known.yaml").write_text("detach-completes/Detach-Held: we know")
    options = (
        "--csi-known-failures=known.yaml",
        "--csi-report-dir=r",
        "-k",
        "test_detach and not slow",
    )
    command = attachers.command("LeavesTheStatus")
    result = pytest_in(
        tmp_path, *SUITE, "--csi-command", command, "--csi-rule=detach-completes", *options
    )
    assert result.returncode == pytest.ExitCode.OK, result.stdout
    assert "1 xfailed" in result.stdout
    (rule,) = [rule for rule in report(tmp_path / "r")["rules"] if rule["id"] == "detach-completes"]
    assert (rule["outcome"], rule["untested"]) == ("fail", ["deselected"])


@pytest.mark.slow
def test_last_failed_leaves_the_other_cases_untested_and_not_in_doubt(tmp_path):
    def driver_suite(config):
        with MockDriver(config) as mock:
            options = "--lf", "--csi-rule=unpublish-missing-*", f"--csi-endpoint={mock.endpoint}"
            argv = sys.executable, "-m", "pytest", "--pyargs", "conformance.driver", *options
            return run(tmp_path, *argv, "--rootdir=.", "--csi-report-dir=r").returncode

    assert driver_suite(Config(missing_node="not_found")) == pytest.ExitCode.TESTS_FAILED
    assert driver_suite(Config()) == pytest.ExitCode.OK
    assert report(tmp_path / "r")["verdict"] == "partial"


@pytest.mark.slow
def test_an_inconclusive_case_fails_pytest(tmp_path):
    # It never calls unpublish, so the planned NOT_FOUND is never sent.
    command = attachers.command("NeverUnpublishes")
    options = "--csi-rule=not-found-keeps-finalizer", "-k", "ok-volume-alone", "--csi-report-dir=r"
    result = pytest_in(tmp_path, *SUITE, "--csi-command", command, *options)
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert report(tmp_path / "r")["verdict"] == "inconclusive"
