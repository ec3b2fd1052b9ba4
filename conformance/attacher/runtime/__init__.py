"""What one case runs on: the attacher's process, the mock, the proxy and the waits."""
