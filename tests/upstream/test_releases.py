"""What real releases of external-attacher do, run for real."""

import os

import pytest

from tests.support.cluster import users_cluster
from tests.support.releases import RELEASES, documented, kubernetes_for
from tests.support.running import cli, outcomes, report

RUNS = range(int(os.environ.get("CSI_UPSTREAM_RUNS", "20")))
ORDER = ("unpublish-once", "finalizer-before-status")
CORE = (
    *ORDER,
    "not-found-keeps-finalizer",
    "not-found-retried",
    "missing-ok-detaches",
    "no-unpublish-without-finalizer",
    "deleted-before-status-tolerated",
    "attach-needs-ok",
    "finalizer-before-publish",
    "detach-completes",
    "error-keeps-finalizer",
    "error-retried",
    "timeout-retried",
    "uncertain-attach-unpublished",
)


@pytest.fixture
def judge(binary, tmp_path):
    def judge(release, *rules):
        options = [f"--rule={rule}" for rule in rules]
        kubernetes = f"--kubernetes={kubernetes_for(release)}"
        result = cli(tmp_path, "attacher", "--command", binary(release), kubernetes, *options)
        assert result.returncode in (0, 1), result.stdout + result.stderr
        return outcomes(tmp_path / "csi-report", "pass", "fail", "inconclusive")

    return judge


@pytest.mark.parametrize(("release", "outcome"), [("v1.2.1", "fail"), ("v2.0.0", "pass")])
def test_the_not_found_bug(judge, release, outcome):
    assert judge(release, "not-found-keeps-finalizer") == {"not-found-keeps-finalizer": outcome}


@pytest.mark.parametrize("run", RUNS)
def test_the_second_unpublish_is_caught_every_time(judge, run):
    assert judge("v4.8.0", *ORDER) == dict.fromkeys(ORDER, "fail")


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("release", ["v4.8.1", "v4.12.0"])
def test_mended_releases_pass_every_time(judge, release, run):
    assert judge(release, *CORE) == dict.fromkeys(CORE, "pass")


@pytest.mark.parametrize("release", RELEASES)
def test_the_documented_table(judge, release):
    found = judge(release)
    expected = documented(release)
    assert {rule: found.get(rule, "skip") for rule in expected} == expected
    assert "inconclusive" not in found.values()


def test_an_upgrade_and_a_rollback(binary, tmp_path):
    subjects = "--command", binary("v4.12.0"), "--previous-command", binary("v4.8.1")
    cli(tmp_path, "attacher", *subjects, "--rule=upgrade-*")
    assert outcomes(tmp_path / "csi-report", "pass").keys() == {
        *("upgrade-detaches", "upgrade-keeps-features", "upgrade-shares-lease")
    }


@pytest.mark.parametrize(("release", "failed"), [("v4.8.0", ORDER), ("v4.12.0", ())])
def test_live_with_default_flags(binary, tmp_path, release, failed):
    with users_cluster() as cluster, cluster.mock_and_attacher([binary(release)]) as control:
        before, suite = cluster.objects(), cluster.kubeconfig("suite")
        result = cli(tmp_path, "attacher", "--kubeconfig", suite, "--mock-control", control)
        assert cluster.objects() == before
    assert result.returncode == bool(failed), result.stdout + result.stderr
    required = [rule for rule in report(tmp_path / "csi-report")["rules"] if rule["required"]]
    found = {r["id"]: r["outcome"] for r in required if r["outcome"] not in ("pass", "skip")}
    assert found == dict.fromkeys(failed, "fail")
