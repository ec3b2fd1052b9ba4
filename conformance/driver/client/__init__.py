"""Talks to the driver and to the vendor's hooks."""
