"""A driver that reads VolumeAttachments, as Azure Disk does, is judged fairly with {kubeconfig}."""

from dataclasses import replace

import pytest

from tests.support.drivers.running import run_with

RULE = "publish-elsewhere-refused"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prefix", "outcome"), [((), "fail"), (("env", "KUBECONFIG={kubeconfig}"), "pass")]
)
def test_a_disk_is_not_taken_from_a_node_that_claims_it(array, tmp_path, prefix, outcome):
    options = array.options("takes-unclaimed")
    options = replace(options, driver_command=(*prefix, *options.driver_command))
    assert run_with(options, tmp_path, "publish-elsewhere").outcome(RULE) == outcome
