"""The soak: many volumes through one attacher."""
