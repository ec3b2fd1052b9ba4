"""An attacher that keeps every rule. `attacher.py` is the protocol; the rest is plumbing."""
