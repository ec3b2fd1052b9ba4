import signal
from contextlib import ExitStack

import pytest

# A shell ignores these in what it runs in the background, and the programs that the tests
# interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that uses the control plane or the browser is slow without saying so."""
    for item in items:
        if {"environment", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """A control plane, with the reference attacher as the subject."""
    from conformance.attacher.setup import prepare_environment
    from conformance.run.settings import Settings
    from conformance.run.suite import RunPlan

    settings, directory = Settings.parse({}), tmp_path_factory.mktemp("environment")
    with ExitStack() as stack:
        yield prepare_environment(RunPlan(settings, directory), stack)[0]
