"""A real attacher and a real driver together, with the mock between them."""
