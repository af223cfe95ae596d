"""GitLab Code Quality."""

import hashlib
import json

from prefixlint.findings import Report
from prefixlint.report import places

SEVERITIES = {"error": "critical", "warning": "major", "note": "info"}


def render(report: Report) -> str:
    rows = [
        _row(
            finding.rule,
            places.full_message(finding),
            finding.fingerprint,
            SEVERITIES[finding.severity],
            finding.path,
            places.line_of(finding),
        )
        for finding in report.findings
    ]
    for error in report.errors:
        fingerprint = hashlib.sha256(error.path.encode(errors="replace")).hexdigest()[:20]
        rows.append(_row("not-analyzed", error.message, fingerprint, "major", error.path, 1))
    return json.dumps(rows, indent=2) + "\n"


def _row(rule: str, message: str, fingerprint: str, severity: str, path: str, line: int) -> dict[str, object]:
    location = {"path": path, "lines": {"begin": line}}
    return {
        "description": message,
        "check_name": rule,
        "fingerprint": fingerprint,
        "severity": severity,
        "location": location,
    }
