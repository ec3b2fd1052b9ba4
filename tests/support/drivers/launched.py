"""The broken drivers that the suite starts itself, and the options that start one."""

import shlex

from tests.support.drivers.storage_array import HOSTS

FAILS_SAFE = "unpublish-fails-safe"
# The rule, a case that must fail it, and the driver's quirks.
BROKEN = [
    (FAILS_SAFE, "backend-down", "unreadable-is-gone"),
    (FAILS_SAFE, "backend-down", "unreachable-host-is-gone"),
    (FAILS_SAFE, "each-request-500", "unreadable-is-gone retries"),
    (FAILS_SAFE, "each-request-429", "forgets-jobs lost-job-is-done"),
    (FAILS_SAFE, "each-request-lost", "forgets-jobs repeat-is-done"),
    (FAILS_SAFE, "each-request-403", "denied-is-gone"),
    ("session-renewed", "session-expires", "has-session one-login"),
    ("publish-missing-not-found", "publish-missing-node", "missing-host-is-internal"),
    ("busy-node-converges", "busy-node", "busy-host-is-done slow"),
    (
        "abandoned-call-converges",
        "reverse-abandoned-publish",
        "forgets-jobs leaves-with-caller slow",
    ),
    ("abandoned-call-converges", "retry-abandoned-publish", "rolls-back-late slow"),
    ("driver-restart-converges", "reverse-killed-publish", "forgets-jobs"),
    ("driver-keeps-running", "rare-requests", "dies-on-missing-host"),
    ("driver-keeps-running", "each-request-dropped", "dies-on-dropped"),
]


def arguments(array, *quirks):
    command = f"--driver-command={shlex.join(array.command(*quirks))}"
    return [command, f"--backend={array.url}", *(f"--node-id={host}" for host in HOSTS)]
