"""Child processes that answer messages. One starts only when none is idle, and all end with this process."""

import atexit
import contextlib
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

# The path is replaced first, so that a module in the analyzed folder cannot stand in for one of ours.
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from {} import main; main()"


class Child:
    def __init__(self, module: str) -> None:
        if not threading.main_thread().is_alive():
            raise EOFError  # The run was interrupted, and nothing would stop this one.
        command = [sys.executable, "-c", BOOT.format(module), *filter(None, sys.path)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        atexit.register(self.stop)

    def exchange(self, message: object) -> Any:
        """Raises EOFError if the process dies."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, pickle.UnpicklingError) as error:
            raise EOFError from error

    def stop(self) -> None:
        """Waiting for it makes its time and memory count as the run's."""
        self.process.kill()
        self.process.wait()


class Children:
    def __init__(self, module: str) -> None:
        self.module = module
        self.idle: queue.SimpleQueue[Child] = queue.SimpleQueue()

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Child]:
        try:
            child = self.idle.get_nowait()
        except queue.Empty:
            child = Child(self.module)
        try:
            yield child
        except BaseException:
            child.stop()
            raise
        self.idle.put(child)


def receive() -> Any:
    """In the child. When the parent has gone, the EOFError ends it."""
    return pickle.load(sys.stdin.buffer)


def send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()
