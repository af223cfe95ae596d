"""Settings, suppressions and a baseline of version 0.1.0, against the results that it gave for them."""

import json

import pytest
from support import ROOT, cli, write

RELEASED = json.loads((ROOT / "tests/released/project-0.1.0.json").read_text())
COLUMNS = ("rule", "severity", "path", "line", "fingerprint")


def check(project, case):
    write(project, RELEASED["files"] | RELEASED["cases"][case]["files"])
    result = cli("check", "--format", "json")
    return result.exit_code, json.loads(result.stdout)


def fields(value, path=""):
    if isinstance(value, dict):
        return {field for name, part in value.items() for field in fields(part, f"{path}.{name}")}
    if isinstance(value, list):
        return {field for part in value for field in fields(part, f"{path}[]")}
    return {(path, type(value))} if value is not None else set()


@pytest.mark.parametrize("case", RELEASED["cases"])
def test_the_result_is_the_same(project, case):
    (code, report), then = check(project, case), RELEASED["cases"][case]
    assert [[finding[name] for name in COLUMNS] for finding in report["findings"]] == then["findings"]
    assert (code, report["summary"]["known"], report["errors"]) == (then["exit"], then["known"], [])


def test_the_report_keeps_every_field(project):
    then = json.loads((ROOT / "tests/released/report-1.json").read_text())
    assert fields(then) <= fields(check(project, "select")[1])


def test_a_capture_of_the_last_release_is_read_whole():
    report = json.loads(cli("audit", "--format", "json", ROOT / "tests/released/capture-0.3.0.jsonl").stdout)
    assert [(finding["rule"], finding["severity"], finding["line"]) for finding in report["findings"]] == [
        ("system-volatile", "error", 2)
    ]
    assert (report["errors"], report["summary"]["requests"]) == ([], 2)
