import re

import pytest

from conformance.driver import made_up


@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        (["101", "102"], r"9\d{8}"),
        (["node-1", "node-2"], r"node-9\d{8}"),
        (["412345678"], r"9\d{8}"),
        (["1234567890123456789"], r"1\d{18}"),
        (["i-0a1b2c3d", "i-0fff0000"], r"i-0[0-9a-f]{7}"),
        (["i-0a1b", "i-0c2d"], r"i-0[0-9a-f]{7,}"),
        (["0a1b2c3d-1234-4abc-8def-0123456789ab"], r"0a1b2c3d-1234-4abc-8def-[0-9a-f]{12}"),
        (["projects/p1/zones/z1/instances/vm7"], r"projects/p1/zones/z1/instances/vm9\d{8}"),
        (["aks-12345678-vmss000000", "aks-12345678-vmss000001"], r"aks-12345678-vmss9\d{5}"),
        (["ip-10-0-1-23.ec2.local", "ip-10-0-1-57.ec2.local"], r"ip-10-0-1-9\d{8}\.ec2\.local"),
        (["20:00:00:25:B5:00:00:0F"], r"20:00:00:25(:[0-9A-F]{2}){4}"),
        (["fd00::1"], r"2001:db8:[0-9a-f:]+"),
        (["worker-a", "worker-b"], r"worker-a[a-z]{5,}"),
        (["节点"], r"节点9\d{8}"),
    ],
)
def test_it_has_the_shape_of_the_real_ones_and_is_one_of_very_many(nodes, shape):
    made = {made_up.like(nodes) for _ in range(200)}
    assert [id for id in made if not re.fullmatch(shape, id)] == []
    assert len(made) > 190


def test_an_address_is_one_for_documentation():
    assert made_up.like(["10.0.0.1"]).startswith("192.0.2.")
