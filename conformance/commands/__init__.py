"""The subcommands of `csi-conformance`, one a module."""
