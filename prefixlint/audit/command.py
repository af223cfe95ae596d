"""`prefixlint audit`. Findings are written as they are found, so memory does not grow with the capture."""

import gzip
import io
import json
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from prefixlint.audit import archives, bodies, capture
from prefixlint.audit.auditor import Auditor, Verdict
from prefixlint.audit.threads import UNCHECKED
from prefixlint.check.settings import Settings, UsageError
from prefixlint.findings import JSON_VERSION, failing
from prefixlint.report.text import COLOURS, count, printable

MAX_LISTED_ERRORS = 1_000


class Audit:
    def __init__(self, file: BinaryIO, settings: Settings, say: Callable[[str], None]) -> None:
        self.file: io.BufferedReader[Any] = io.BufferedReader(file)
        self.settings, self.say = settings, say
        self.name = str(getattr(file, "name", "-"))
        self.unit = "line"
        self.auditor = Auditor(settings.target_model)
        self.errors: list[dict[str, Any]] = []
        self.tally: Counter[str] = Counter()

    def verdicts(self) -> Iterator[Verdict]:
        rules = self.settings.rules
        for number, line in self._lines():
            for verdict in self._judge(number, line):
                if verdict.found.rule in rules:
                    self.tally[verdict.severity] += 1
                    yield verdict
        if unchecked := self.auditor.threads.unchecked:
            message = f"{count(unchecked, 'request')} {UNCHECKED}; split the capture by conversation"
            self.say(f"{self.name}: {message}")
            self.errors.append({"path": self.name, "message": message})

    def _lines(self) -> Iterator[tuple[int, bytes | capture.BadLine]]:
        opening = self.file.peek(200)
        if opening.startswith(bodies.GZIP):
            self.file = io.BufferedReader(gzip.GzipFile(fileobj=self.file))
            opening = self.file.peek(200)
        if opening.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise UsageError(f"{self.name} is UTF-16; pipe it in as UTF-8 text, with `-` as the name")
        if archives.OPENING.match(opening):
            self.unit = "entry"
            return archives.entries(self.name, self.file.read(bodies.MAX_BYTES + 1))
        return capture.lines(self.file)

    def _judge(self, number: int, line: bytes | capture.BadLine) -> list[Verdict]:
        try:
            verdicts = self.auditor.judge(capture.read(number, line))
        except (capture.BadLine, AttributeError, KeyError, TypeError) as error:
            cause = error if isinstance(error, capture.BadLine) else f"not a Messages API request ({error!r})"
            self.say(f"{self.name}: {self.unit} {number}: {cause}")
            self.tally["bad"] += 1
            if len(self.errors) < MAX_LISTED_ERRORS:
                self.errors.append({"path": self.name, "line": number, "message": f"{self.unit} {number}: {cause}"})
            return []
        self.tally["requests"] += 1
        return verdicts

    def as_json(self) -> Iterator[str]:
        yield f'{{"version": {JSON_VERSION},\n "findings": ['
        for at, verdict in enumerate(self.verdicts()):
            yield ("," if at else "") + "\n  " + json.dumps(self._finding(verdict))
        threads = self.auditor.threads
        summary = {"requests": self.tally["requests"], "conversations": threads.conversations}
        summary |= {"bad_lines": self.tally["bad"], "forgotten": threads.forgotten}
        yield f'],\n "errors": {json.dumps(self.errors)},\n "summary": {json.dumps(summary)}}}\n'

    def _finding(self, verdict: Verdict) -> dict[str, Any]:
        earlier = [{"path": self.name, "line": verdict.previous, "message": "the request that it continues"}]
        return {
            "rule": verdict.found.rule,
            "severity": verdict.severity,
            "message": verdict.message,
            "path": self.name,
            "line": verdict.sent.line,
            "request_path": verdict.found.path,
            "effect": verdict.found.effect,
            "cost": verdict.cost,
            "diff": verdict.found.diff,
            "conversation": verdict.sent.conversation,
            "related": earlier if verdict.previous else [],
        }

    def as_text(self) -> Iterator[str]:
        for verdict in self.verdicts():
            found, continues = verdict.found, f", continuing {self.unit} {verdict.previous}" * bool(verdict.previous)
            lines = [f"{verdict.severity}[{found.rule}]: {verdict.message}"]
            lines.append(f" --> {self.name}:{verdict.sent.line} at {found.path}{continues}")
            lines += [f"  | {line}" for line in found.diff.splitlines()]
            lines += [f"  = {verdict.cost}"] * bool(verdict.cost)
            yield "".join(printable(line) + "\n" for line in lines) + "\n"
        parts = [count(self.tally[severity], severity) for severity in COLOURS if self.tally[severity]] or [
            "No findings"
        ]
        parts += [count(self.tally["bad"], "bad line")] if self.tally["bad"] else []
        parts += [f"{self.auditor.threads.unchecked} not checked"] if self.auditor.threads.unchecked else []
        conversations = count(self.auditor.threads.conversations, "conversation")
        yield f"{', '.join(parts)}. Read {count(self.tally['requests'], 'request')} in {conversations}.\n"


def audit(file: BinaryIO, output: BinaryIO, form: str, settings: Settings, say: Callable[[str], None]) -> bool:
    run = Audit(file, settings, say)
    try:
        for piece in run.as_json() if form == "json" else run.as_text():
            output.write(piece.encode(errors="backslashreplace"))
    except (EOFError, zlib.error) as error:
        raise UsageError(f"{run.name} is not a whole gzip file: {error}") from error
    if not run.tally["requests"]:
        say(f"{run.name} holds no request to Claude, so nothing was checked.")
        return True
    return bool(run.errors) or any(run.tally[severity] for severity in failing(settings.fail_on))
