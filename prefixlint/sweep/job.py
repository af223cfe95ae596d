"""One repository's job. It runs in a process of its own, so that a crash or a hang costs only that repository."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from prefixlint.analyzer import VERSION
from prefixlint.sweep.sources import Source

RESULT_VERSION = 1
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from prefixlint.sweep.worker import main; main()"
Result = dict[str, Any]
running: set["subprocess.Popen[bytes]"] = set()


@dataclass(frozen=True)
class Job:
    source: Source
    overrides: dict[str, Any]
    fix: bool
    unsafe: bool
    timeout: float
    done_at: str | None = None
    """The commit of an earlier result with these settings."""

    @property
    def settings_key(self) -> str:
        settings = json.dumps([VERSION, self.overrides, self.fix, self.unsafe], sort_keys=True)
        return hashlib.sha256(settings.encode()).hexdigest()[:16]


def run_job(job: Job) -> Result | None:
    """Analyzes the repository in a child process. Returns None if the earlier result still holds."""
    with tempfile.TemporaryDirectory(prefix="prefixlint-") as scratch:
        answer = _ask(json.dumps({**asdict(job), "scratch": scratch}).encode(), job.timeout)
    return None if answer["status"] == "unchanged" else result_of(job, answer)


def result_of(job: Job, answer: Result) -> Result:
    if "failure" in answer:
        answer["failure"] = job.source.scrub(answer["failure"])
    header = {"version": RESULT_VERSION, "repository": job.source.shown, "settings": job.settings_key, "commit": None}
    judged: Result = {"target_model": job.overrides.get("target_model"), "date": date.today().isoformat()}
    judged["rule_options"] = {key: job.overrides.get(key, ()) for key in ("select", "extend_select", "ignore")}
    return {**header, **judged, "findings": [], "errors": [], **answer}


def _ask(question: bytes, timeout: float) -> Result:
    command, pipe = [sys.executable, "-c", BOOT, *filter(None, sys.path)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as process:
        running.add(process)
        try:
            output, errors = process.communicate(question, timeout)
        except subprocess.TimeoutExpired:
            return {"status": "timeout", "failure": f"not done after {timeout:g} seconds"}
        finally:
            stop(process)
            running.discard(process)
    if process.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2] or f"exit status {process.returncode}"
        return {"status": "failed", "failure": f"the analysis crashed: {cause}"}
    answer: Result = json.loads(output)
    return answer


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Kills a worker and, except on Windows, the git and parser processes that it started."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
