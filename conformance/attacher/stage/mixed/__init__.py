"""Mixed workloads: random programs over several volumes and nodes, for cases and `explore`."""
