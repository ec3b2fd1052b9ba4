"""The event log of a case, its sources, and the one place that redacts."""
