"""SARIF 2.1.0, limited to what GitHub code scanning accepts."""

import json
import os
import re
from itertools import groupby
from typing import Any
from urllib.parse import quote

from prefixlint.analyzer import VERSION
from prefixlint.checks import RULES, explanations
from prefixlint.findings import Finding, Fix, Report
from prefixlint.report import places

Json = dict[str, Any]
SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
MAX_RELATED = 100


def render(report: Report) -> str:
    notifications = [
        {"level": "error", "message": {"text": error.message}, "locations": [_location(error.path)]}
        for error in report.errors
    ]
    run = {
        "tool": {"driver": {"name": "prefixlint", "version": VERSION, "rules": [_rule(name) for name in RULES]}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": not report.errors, "toolExecutionNotifications": notifications}],
        "results": [_result(finding) for finding in report.findings],
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str) -> Json:
    summary, page = explanations.summary(name), explanations.page(name)
    return {
        "id": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary} {RULES[name].advice}"},
        "help": {"text": page, "markdown": page},
    }


def _result(finding: Finding) -> Json:
    related = finding.related[:MAX_RELATED]
    # Brackets would otherwise read as links, and GitHub shows a related location only if a link cites it.
    message = re.sub(r"[\[\]\\]", r"\\\g<0>", f"Cell {finding.cell}: " * bool(finding.cell) + finding.message)
    links = "".join(f" [{place.message.capitalize()}]({number})." for number, place in enumerate(related, 1))
    result = {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": finding.severity,
        "message": {"text": f"{message}.{links}"},
        "locations": [_location(finding.path, _region(*places.span(finding)))],
        "relatedLocations": [
            {
                "id": number,
                "message": {"text": place.message},
                **_location(place.path, {"startLine": places.line_of(place)}),
            }
            for number, place in enumerate(related, 1)
        ],
        "partialFingerprints": {"prefixlint/v1": finding.fingerprint},
    }
    if finding.flow:
        steps = [
            {
                "location": {
                    "message": {"text": step.message},
                    **_location(step.path, {"startLine": places.line_of(step)}),
                }
            }
            for step in finding.flow
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return (
        {**result, "fixes": [_fix(finding.fix)]}
        if finding.fix and not any(edit.cell for edit in finding.fix.edits)
        else result
    )


def _region(*span: int) -> Json:
    return dict(zip(("startLine", "startColumn", "endLine", "endColumn"), span, strict=True))


def _location(path: str, region: Json | None = None) -> Json:
    artifact = {"artifactLocation": {"uri": quote(os.fsencode(path))}}
    return {"physicalLocation": {**artifact, "region": region} if region else artifact}


def _fix(fix: Fix) -> Json:
    edits = sorted(fix.edits, key=lambda edit: (edit.path, edit.line, edit.column))
    changes = [
        {
            "artifactLocation": {"uri": quote(os.fsencode(path))},
            "replacements": [
                {
                    "deletedRegion": _region(edit.line, edit.column, edit.end_line, edit.end_column),
                    "insertedContent": {"text": edit.text},
                }
                for edit in group
            ],
        }
        for path, group in groupby(edits, lambda edit: edit.path)
    ]
    return {"description": {"text": f"{fix.title}. {fix.note}".strip()}, "artifactChanges": changes}
