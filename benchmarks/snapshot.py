"""Compares the errors and warnings in two agent packages from PyPI with a snapshot. The packages are read, never run.

Each line there has a model-labelled verdict. `--write` records the current findings, and marks new ones `unread`.
"""

import difflib
import os
import sys
import tempfile
from pathlib import Path

from speed import AGENTS, install

import prefixlint

SNAPSHOT = Path(__file__).resolve().with_name("snapshot.txt")


def findings() -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(install(Path(scratch), AGENTS[:2]))
        report = prefixlint.check_paths(["."], prefixlint.Settings(target_model="claude-fable-5-1"), cache=False)
        os.chdir(SNAPSHOT.parent)
    serious = (finding for finding in report.findings if finding.severity != "note")
    return [f"{finding.path}:{finding.line} {finding.severity} {finding.rule}" for finding in serious]


def main() -> int:
    found = findings()
    verdicts = dict(line.split("  # ") for line in SNAPSHOT.read_text(encoding="utf-8").splitlines())
    if sys.argv[1:] == ["--write"]:
        SNAPSHOT.write_text("".join(f"{line}  # {verdicts.get(line, 'unread')}\n" for line in found), encoding="utf-8")
        return 0
    print(*difflib.unified_diff(list(verdicts), found, "snapshot", "now", lineterm=""), sep="\n")
    return list(verdicts) != found or "unread" in verdicts.values()


if __name__ == "__main__":
    sys.exit(main())
