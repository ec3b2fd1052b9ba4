from contextlib import closing

from conformance.driver.client.caller import Caller
from conformance.driver.client.connection import Connection
from conformance.history.events import UNPUBLISH
from mockdriver.protocol import csi
from tests.support.drivers.running import driver_options


def test_only_a_call_that_succeeds_shows_how_slow_the_storage_is(start_mock):
    """Cinder polls for most of a minute before it fails a call that has lost a race."""
    mock = start_mock(volumes=["v"], faults=[{"rpc": UNPUBLISH, "reply": "INTERNAL", "times": 1}])
    request = csi.ControllerUnpublishVolumeRequest(volume_id="v", node_id="node-1")
    with closing(Connection(mock.endpoint)) as connection:
        caller = Caller(connection, driver_options(endpoint=mock.endpoint))
        assert (caller.once(UNPUBLISH, request).code, caller.slowest) == ("INTERNAL", 0)
        assert caller.once(UNPUBLISH, request).seconds == caller.slowest > 0
