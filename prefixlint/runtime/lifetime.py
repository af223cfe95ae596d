"""A private folder for recordings, and the helper process that cleans it up.

The helper blocks the signals in `signals.PASSED_ON`. So it can remove the folder however this process ends, and it can
tell a signal sent to the whole process group from one sent to this process alone.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from prefixlint import signals
from prefixlint.runtime.probe.children import RUNNING
from prefixlint.runtime.probe.log import INTACT

KEEPER = """
import shutil, signal, sys
for line in sys.stdin:
    is_pending = int(line) in signal.sigpending()
    if is_pending:
        signal.sigwait([int(line)])
    print(int(is_pending), flush=True)
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""
SETTLING_S = 0.05
"""Time allowed for a supervisor to signal each process in turn, or for a new process to load the probe."""


class Scratch:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="prefixlint-"))
        command = [sys.executable, "-I", "-S", "-c", KEEPER, str(self.folder)]
        with signals.held(signals.PASSED_ON):
            self.keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def recordings(self) -> Path:
        """A new folder for the probe to log to."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / INTACT).touch()
        return folder

    def went_to_group(self, number: int) -> bool:
        if not hasattr(signal, "sigpending"):
            return number == signal.SIGINT  # A Windows console sends Ctrl-C to all of its processes.
        assert self.keeper.stdin and self.keeper.stdout
        time.sleep(SETTLING_S)
        try:
            os.write(self.keeper.stdin.fileno(), b"%d\n" % number)
        except OSError:
            return False
        return os.read(self.keeper.stdout.fileno(), 2) == b"1\n"

    def close(self) -> None:
        with signals.held(signals.PASSED_ON):
            shutil.rmtree(self.folder, ignore_errors=True)
            self.keeper.kill()
            self.keeper.communicate()


def is_still_running(folder: Path, seconds: float) -> bool:
    """Waits up to `seconds`, and returns whether a process that logs to this folder is still running."""
    if sys.platform == "win32":
        return False
    import fcntl

    deadline = time.monotonic() + seconds
    with (folder / RUNNING).open("a") as file:
        while time.monotonic() < deadline:
            time.sleep(2 * SETTLING_S)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            return False
    return True
