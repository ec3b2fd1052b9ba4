"""Runs the vendor's driver, and stands between it and its back end. This happens once a run."""
