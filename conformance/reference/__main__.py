"""A self-test starts this 200 times, and spends most of its time on these imports."""

import gc
import os

gc.disable()
# aiohttp would load the system's authorities twice. Only the kubeconfig's is trusted anyway.
os.environ["SSL_CERT_FILE"] = os.devnull

from conformance.reference.attacher import ReferenceAttacher  # noqa: E402
from conformance.reference.program import main  # noqa: E402

gc.freeze()
gc.enable()
main(ReferenceAttacher)
