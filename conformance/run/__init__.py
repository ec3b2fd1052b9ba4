"""Options, suites, and the pytest session that runs them in one process or in many."""
