"""Files, durations, errors and the event loop. The suites may import these."""
