"""Hands text to parser processes, which start only when something must be parsed."""

import atexit
import contextlib
import json
import queue
import subprocess
import sys
import threading

from prefixlint.analyzer.source.limits import CRASHED, PARSE_SECONDS
from prefixlint.analyzer.source.text import Unreadable

# The path is replaced first, so that a module in the analyzed folder cannot stand in for one of ours.
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from prefixlint.analyzer.syntax.worker import main; main()"

_idle: "queue.SimpleQueue[Parser]" = queue.SimpleQueue()


class Parser:
    def __init__(self) -> None:
        command = [sys.executable, "-c", BOOT, *filter(None, sys.path)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        atexit.register(self.stop)

    def ask(self, text: str) -> bytes:
        """The answer, or nothing if the process died or ran out of time."""
        assert self.process.stdin and self.process.stdout
        deadline = threading.Timer(PARSE_SECONDS, self.process.kill)
        deadline.daemon = True
        deadline.start()
        with contextlib.suppress(OSError):
            self.process.stdin.write(json.dumps(text).encode() + b"\n")
            self.process.stdin.flush()
        answer: bytes = self.process.stdout.readline()
        deadline.cancel()
        return answer if answer.endswith(b"\n") else b""

    def stop(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError, ValueError):
            self.process.communicate()


def parse(text: str) -> bytes:
    """JSON: the lowered tree, or a string that says why there is none."""
    try:
        parser = _idle.get_nowait()
    except queue.Empty:
        parser = Parser()
    answer = parser.ask(text)
    if not answer:
        parser.stop()
        raise Unreadable(CRASHED)
    _idle.put(parser)
    return answer
