"""Fault search: perturb each of an attacher's own steps, and judge what comes of it."""
