"""Gets programs into the cache, from a conda channel or from an image."""
