"""The mock's configuration: its schema, and how it is read."""
