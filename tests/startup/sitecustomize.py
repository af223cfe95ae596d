"""Runs first in each Python that a test starts. A third of the time to import the SDK goes on collecting garbage."""

import atexit
import gc

gc.set_threshold(2_000_000)
atexit.register(gc.freeze)
