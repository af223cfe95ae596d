"""Functions of libraries that run another function once."""

SCHEDULERS = dict.fromkeys(("to_thread", "submit", "run_in_threadpool", "add_task"), 0) | {"run_in_executor": 1}
SCHEDULERS |= dict.fromkeys(("call_soon", "call_soon_threadsafe", "call_from_thread", "call_after_refresh"), 0)
"""Maps each scheduler's name to the index of the argument that it runs."""
