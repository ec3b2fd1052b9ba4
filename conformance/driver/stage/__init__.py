"""Everything that a driver scenario is written with. Scenarios import from here alone."""

from conformance.driver.client.caller import Answer
from conformance.driver.resources.storage import Volume
from conformance.driver.stage.races import AT_WRITE
from conformance.driver.stage.stage import DriverStage
from conformance.driver.stage.steps import OPPOSITE
from conformance.history.events import PUBLISH, UNPUBLISH

__all__ = ["AT_WRITE", "OPPOSITE", "PUBLISH", "UNPUBLISH", "Answer", "DriverStage", "Volume"]
