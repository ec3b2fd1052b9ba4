nodes: ["101", "102"]
missing_node: not_found
