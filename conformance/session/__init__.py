"""Runs the suites under pytest, in one process or in many."""
