"""Baseline files, which list known findings. A finding that has become more severe counts as new again."""

import json
from collections.abc import Iterable
from pathlib import Path

from prefixlint.check.settings import UsageError
from prefixlint.checks.rule import SEVERITIES
from prefixlint.findings import Finding

VERSION = 1
Known = dict[str, str]
"""Severity by fingerprint."""


def is_known(known: Known, fingerprint: str, severity: str) -> bool:
    return fingerprint in known and SEVERITIES.index(severity) <= SEVERITIES.index(known[fingerprint])


def dump(findings: Iterable[Finding]) -> str:
    """Formats a baseline with one finding a line and no line numbers, so it changes only when the findings do."""
    rows = sorted((finding.path, finding.rule, finding.fingerprint, finding.severity) for finding in findings)
    lines = (json.dumps(dict(zip(("path", "rule", "fingerprint", "severity"), row, strict=True))) for row in rows)
    body = ",".join(f"\n    {line}" for line in lines)
    return f'{{\n  "version": {VERSION},\n  "findings": [{body}\n  ]\n}}\n'


def load(path: Path) -> Known:
    if not path.is_file():
        raise UsageError(f"{path}: no such file; create it with --write-baseline")
    try:
        document = json.loads(path.read_bytes())
        if document["version"] != VERSION:
            raise UsageError(f"{path}: baseline format {document['version']!r} needs another release of prefixlint")
        return {row["fingerprint"]: SEVERITIES[SEVERITIES.index(row["severity"])] for row in document["findings"]}
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{path}: not a prefixlint baseline ({type(error).__name__}: {error})") from error
