"""Everything that a case runs on: control plane, API proxy, processes and recording."""
