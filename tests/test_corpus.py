"""Every corpus program gets exactly the findings that its comments expect."""

import pytest
from support import CORPUS, expected, found, programs, sources

import prefixlint

ALL = [*programs("faulty"), *programs("correct"), *programs("static"), CORPUS / "demo", CORPUS / "layered"]


@pytest.mark.parametrize("program", ALL, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_findings(program):
    files = sources(program)
    report = prefixlint.check_sources(files)
    assert not report.errors
    assert found(report) == expected(files)


@pytest.mark.parametrize("program", programs("correct"), ids=lambda path: path.stem)
def test_correct_programs_are_traced(program):
    assert prefixlint.check_sources(sources(program)).conversations
