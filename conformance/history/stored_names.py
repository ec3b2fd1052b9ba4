"""The names that external-attacher has always stored in a cluster. Other programs rely on them."""

import re

FINALIZER_PREFIX = "external-attacher/"
LEASE_PREFIX = "external-attacher-leader-"
NODE_ID_ANNOTATION = "csi.alpha.kubernetes.io/node-id"


def sanitized(driver: str) -> str:
    """A driver's name as it stands after either prefix."""
    name = re.sub(r"[^a-zA-Z0-9-]", "-", driver)
    return f"{name}X" if name.endswith("-") else name


def attacher_finalizer(driver: str) -> str:
    return FINALIZER_PREFIX + sanitized(driver)
