"""Importing this tunes Python's garbage collector, in the command's own process and its workers.

Most of what they make lives until they exit. By default it is searched again and again, and once
more at the end.
"""

import atexit
import gc

gc.set_threshold(50_000, 20, 100)
atexit.register(gc.freeze)
