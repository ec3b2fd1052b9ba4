"""The names of gRPC's error codes. They are not in methods.py, which must not import grpc."""

import grpc

ERROR_CODES = tuple(code.name for code in grpc.StatusCode if code is not grpc.StatusCode.OK)
