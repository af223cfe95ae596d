"""prefixlint's own JSON."""

import json

from prefixlint.findings import Report


def render(report: Report) -> str:
    return json.dumps(report.to_json(), indent=2) + "\n"
