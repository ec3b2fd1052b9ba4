"""What happened in one case: its events, their file format, and an index of its calls."""
