"""The gRPC messages, methods and endpoints. The suites may import these."""
