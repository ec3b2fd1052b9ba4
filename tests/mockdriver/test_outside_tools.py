"""The mock as Go programs meet it. Each test is skipped unless its program is on PATH."""

import re
import shutil
import subprocess

import pytest

from mockdriver import Config, MockDriver


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    result = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("advertised", "access_type", "least"),
    [(None, "mount", 53), ("all", "mount", 80), ("all", "block", 80)],
)
def test_csi_sanity(folder, advertised, access_type, least):
    (folder / "mutable.yaml").write_text('iops: "100"')
    with MockDriver(Config(capabilities=advertised, max_volumes_per_node=5)) as mock:
        output = run(
            "csi-sanity",
            f"-csi.endpoint={mock.endpoint}",
            f"-csi.mountdir={folder}/mount",
            f"-csi.stagingdir={folder}/staging",
            f"-csi.testvolumeaccesstype={access_type}",
            *[f"-csi.testvolumemutableparameters={folder}/mutable.yaml"] * bool(advertised),
            "-csi.testnodevolumeattachlimit",
            "-ginkgo.no-color",
        )
        assert mock.calls("NodePublishVolume")
        assert mock.state().volumes == mock.state().snapshots == {}
    assert int(re.search(r"(\d+) Passed \| 0 Failed ", output)[1]) >= least


def test_grpcurl(mock):
    assert "csi.v1.Controller" in run("grpcurl", "-plaintext", mock.endpoint, "list")
    assert '"ready": true' in run("grpcurl", "-plaintext", mock.endpoint, "csi.v1.Identity/Probe")
    method = "mockdriver.control.v1.Control/AddVolumes"
    run("grpcurl", "-plaintext", "-d", '{"ids": ["new"]}', mock.control, method)
    assert "new" in mock.state().volumes
