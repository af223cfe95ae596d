"""How a program is laid out changes no finding."""

import random

import pytest
from reshape import REWRITES, reshape
from support import programs

import prefixlint

PROGRAMS = [*[program for program in programs("faulty") if program.is_file()], *programs("correct")]


def findings(code, rewrites):
    report = prefixlint.check_sources(reshape(code, rewrites), fixes="none")
    assert not report.errors
    found = sorted((finding.rule, finding.severity) for finding in report.findings)
    # That note is for each request site, and a helper that the requests share leaves one site.
    return [
        finding for at, finding in enumerate(found) if finding[0] != "history-unfollowed" or finding not in found[:at]
    ]


def assert_unchanged(program):
    """Returns the findings, which each rewrite and a seeded combination of them must leave as they are."""
    code = program.read_text(encoding="utf-8")
    expected = findings(code, [])
    combination = random.Random(program.stem).sample(REWRITES, 4)
    for rewrites in [*([rewrite] for rewrite in REWRITES), combination]:
        assert findings(code, rewrites) == expected, [rewrite.__name__ for rewrite in rewrites]
    return expected


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_traced(program):
    assert bool(assert_unchanged(program)) == (program.parent.name == "faulty")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_past_the_tracing_limit(program, past_tracing_limit):
    alarms = [rule for rule, severity in assert_unchanged(program) if severity != "note"]
    assert program.parent.name == "faulty" or not alarms
