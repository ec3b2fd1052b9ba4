"""Child processes that never outlive a run, and the signals that end one."""
