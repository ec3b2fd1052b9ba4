"""The API proxy between an attacher and the API server."""
