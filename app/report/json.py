"""prefixlint's own JSON."""

import json

from prefixlint.app.findings import Report


def render(report: Report) -> str:
    return json.dumps(report.to_json(), indent=2) + "\n"
