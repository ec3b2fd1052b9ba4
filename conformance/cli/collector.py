"""Importing this tunes Python's garbage collector, in the command's own process and its workers.

Most of what they make lives until they exit, and by default it is searched again and again.
"""

import gc

gc.set_threshold(50_000, 20, 100)
