"""`prefixlint run`: starts the user's command with the probe in it, and reports once it has ended."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from prefixlint.findings import FileError, Report
from prefixlint.runtime import joining, recording, server
from prefixlint.runtime.probe.children import probed
from prefixlint.runtime.stand_in import StandIn
from prefixlint.settings import Settings, UsageError

SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
FROM_KEYBOARD = ("SIGINT", "SIGQUIT")
NO_REQUEST = "it made no request to Claude from Python, so nothing was checked"


def run(command: Sequence[str], settings: Settings, stand_in: StandIn | None, capture: Path | None) -> Report:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="prefixlint-", ignore_cleanup_errors=True))
        kept = stack.enter_context(_private(capture)) if capture else None
        port = stack.enter_context(server.serving(stand_in)) if stand_in else 0
        code = _wait(command, probed(os.environ, folder, port) | (server.environment(stand_in) if stand_in else {}))
        recorded = recording.audit(Path(folder), settings, kept)
    static = joining.analysis(recorded, settings, Path.cwd())
    report = joining.joined(recorded, static, Path.cwd(), not stand_in or bool(stand_in.call_tools))
    ending = f"it was ended by signal {-code}" if code < 0 else f"it failed with exit code {code}"
    faults = [ending] * bool(code) + [NO_REQUEST] * (not recorded.requests)
    errors = (*(FileError(shlex.join(command), fault) for fault in faults), *report.errors)
    assert report.run
    return replace(report, errors=errors, run=replace(report.run, exit_code=code))


def _private(path: Path) -> BinaryIO:
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb")
    if path.is_file():
        path.chmod(0o600)
    return file


def _wait(command: Sequence[str], environment: Mapping[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise UsageError(f"cannot start {command[0]}: {error.strerror}") from error

    def pass_on(number: int, _: object) -> None:
        if signal.Signals(number).name not in FROM_KEYBOARD or not _has_keyboard():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in SIGNALS if hasattr(signal, name)]
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_keyboard() -> bool:
    """The terminal signals the command too, and a second Ctrl-C would cut its clean-up short."""
    with suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return os.name == "nt"
