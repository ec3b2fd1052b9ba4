"""The control API, which steers a running mock: its service and its client."""
