"""The files that commit 9ac0d72 was the first to read or write."""

import os
import shutil
import sys
from pathlib import Path

from mockdriver import Config, MockDriver
from tests.mockdriver.caller import Caller
from tests.support.running import cli, outcomes, report

RELEASE = Path(__file__).with_name("9ac0d72")
MADE = "vol-22941206f3d9bc04"


def test_the_config_file_gives_the_same_run(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    arguments = "driver", f"--config={RELEASE / 'config/driver.yaml'}", "-n0"
    result = cli(tmp_path, *arguments, env=os.environ | {"PATH": path})
    # The file selects backend-down, and gives no means to run it.
    assert result.returncode == 3, result.stdout + result.stderr
    assert "--allow-partial" in result.stdout
    now, then = tmp_path / "csi-report", RELEASE / "driver-report"
    assert outcomes(now, "pass", "fail").items() >= outcomes(then, "pass", "fail").items()
    for key in ("verdict", "profile", "labels", "caveats"):
        assert str(report(then)[key]).startswith(str(report(now)[key]))
    known = [rule["id"] for rule in report(now)["rules"] if rule["known_failure"]]
    assert known == ["unpublish-missing-node-ok"]


def test_the_state_file_opens_whole(tmp_path):
    copy = shutil.copy(RELEASE / "state.jsonl", tmp_path)
    for _ in range(2):  # The second start reads whatever the first one wrote.
        with MockDriver(Config(capabilities=["all"]), state_file=copy) as mock:
            volumes, caller = mock.state().volumes, Caller(mock.endpoint)
            assert {id: (v.capacity_bytes, v.published_to) for id, v in volumes.items()} == {
                "vol-1": (2**30, ("node-2",)),
                MADE: (2**31, ("node-1",)),
            }
            again = caller.create("made", capacity_range={"required_bytes": 2**31})
            assert again.volume.volume_id == MADE
            assert caller.publish("vol-1", "node-2") == "ALREADY_EXISTS"  # It is read-only there.
            assert caller.code("NodeGetVolumeStats", volume_id=MADE, volume_path="/tmp") == "OK"
            taken = caller.call("CreateSnapshot", name="snap", source_volume_id=MADE).snapshot
            assert (taken.snapshot_id, taken.size_bytes) == ("snap-98eb7372ca895b12", 2**31)
