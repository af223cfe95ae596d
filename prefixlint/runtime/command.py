"""`prefixlint run`: starts the user's command with the probe in it, and reports once it has ended."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from prefixlint import signals
from prefixlint.audit.threads import UNCHECKED
from prefixlint.check.settings import Settings, UsageError
from prefixlint.findings import FileError, Report
from prefixlint.runtime import joining, lifetime, recording, relay, server, suspects
from prefixlint.runtime.probe.children import hold_lock, probed
from prefixlint.runtime.probe.clock import MOVES
from prefixlint.runtime.stand_in import REAL_THINKING, StandIn

WORKER_WAIT_S = 10
NO_REQUEST = (
    "no request to Claude was seen, so nothing was checked; a program in another language needs --offline or --relay"
)
MOVED_CLOCK = (
    "prefixlint: --provoke moves the program's clock on a day. That can set off its own code that expires or deletes "
    "data, so run it on scratch data."
)
LEFT_RUNNING = f"a process that it started was still running {WORKER_WAIT_S} s later, so not every request was seen"


@dataclass(frozen=True)
class Network:
    """Where the requests go: to the stand-in, through the relay, or directly to their usual destination."""

    stand_in: StandIn | None = None
    allowed: Sequence[str] = ()
    relays: bool = False

    def environment(self, folder: Path, stack: ExitStack, say: Callable[[str], None]) -> dict[str, str]:
        port = stack.enter_context(server.serving(self.stand_in, str(folder))) if self.stand_in else 0
        found = probed(os.environ, str(folder), port, ",".join(self.allowed))
        if self.stand_in:
            return found | server.environment(self.stand_in) | ({MOVES: "1"} if self.stand_in.provokes else {})
        upstream = os.environ.get("ANTHROPIC_BASE_URL") or relay.API
        return found | (stack.enter_context(relay.relaying(upstream, str(folder), say)) if self.relays else {})


def run(
    command: Sequence[str], settings: Settings, network: Network, capture: Path | None, say: Callable[[str], None]
) -> Report:
    if network.stand_in and network.stand_in.provokes:
        say(MOVED_CLOCK)
    with ExitStack() as stack:
        stack.enter_context(signals.handled(lambda number: sys.exit(128 + number)))
        scratch = stack.enter_context(closing(lifetime.Scratch()))
        folder = scratch.recordings()
        kept = stack.enter_context(_private(capture)) if capture else None
        servers = stack.enter_context(ExitStack())
        code, received = _wait(command, network.environment(folder, servers, say), scratch, folder)
        faults = [*_failure(code, received), *[LEFT_RUNNING] * lifetime.is_still_running(folder, WORKER_WAIT_S)]
        servers.close()
        if kept and capture and capture.is_file():
            kept.truncate(0)
        recorded = recording.audit(folder, settings, kept)
    static = joining.analysis(recorded, settings, Path.cwd())
    report = suspects.named(joining.joined(recorded, static, Path.cwd()), static, settings, Path.cwd())
    report = joining.with_untriggered(report, static)
    is_halted = network.stand_in and network.stand_in.met_real_thinking
    faults = [REAL_THINKING] if is_halted else [*faults, *_gaps(recorded, network.stand_in)]
    errors = (*(FileError(shlex.join(command), fault) for fault in faults), *report.errors)
    assert report.run
    return replace(report, errors=errors, run=replace(report.run, exit_code=code))


def _private(path: Path) -> BinaryIO:
    """Opens the capture file, readable only by its owner.

    It is opened before the run to fail early, but not truncated until there is a recording to put in it.
    """
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb")
    if path.is_file():
        path.chmod(0o600)
    return file


def _wait(
    command: Sequence[str], environment: Mapping[str, str], scratch: lifetime.Scratch, folder: Path
) -> tuple[int, set[int]]:
    """Runs the command. Returns its exit code, and the signals that this process received meanwhile."""
    child, received = _start(command, environment, folder), set()

    def pass_on(number: int) -> None:
        # Many servers take a second signal as an order to quit without saving.
        received.add(number)
        if not (scratch.went_to_group(number) and _is_in_group(child.pid)):
            child.send_signal(number)

    with signals.handled(pass_on):
        return child.wait(), received


def _start(command: Sequence[str], environment: Mapping[str, str], folder: Path) -> "subprocess.Popen[bytes]":
    lock = hold_lock(str(folder))
    if lock is not None:
        os.set_inheritable(lock, True)  # So that a shell's background job holds it before it starts Python.
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise UsageError(f"cannot start {command[0]}: {error.strerror}") from error
    finally:
        if lock is not None:
            os.close(lock)


def _is_in_group(pid: int) -> bool:
    try:
        return sys.platform == "win32" or os.getpgid(pid) == os.getpgrp()
    except ProcessLookupError:
        return True


def _failure(code: int, received: set[int]) -> Iterator[str]:
    """Describes a failed exit. Ending on a signal that we received too is no failure: that is how a server stops."""
    if code and -code not in received and code - 128 not in received:
        yield f"it was ended by signal {-code}" if code < 0 else f"it failed with exit code {code}"


def _gaps(recorded: recording.Recording, stand_in: StandIn | None) -> Iterator[str]:
    """The reasons why this run checked less than it seems to have."""
    if recorded.is_partial:
        yield recording.LOST
    elif not recorded.requests:
        yield NO_REQUEST
    if recorded.unchecked:
        yield f"{recorded.unchecked} of its requests {UNCHECKED}"
    for refusal in recorded.refusals:
        yield f"every request from one place was refused, so nothing was checked there: {refusal}"
    if stand_in and (unseen := len(stand_in.requests) - recorded.requests) > 0 and not recorded.is_partial:
        yield f"{unseen} of its requests were answered but not audited"
    if stand_in and stand_in.scenario:
        yield f"it ended with {len(stand_in.scenario)} of the scenario's replies not yet given"
    for target in dict.fromkeys(stand_in.stopped if stand_in else ()):
        yield f"a request to {target} was stopped, since it may be for Claude; if it is not, use --allow-host"
