"""The corpus programs run through the real SDK: faulty ones are refused, fixed and correct ones are not."""

import json
import re

import loopback
import pytest
from support import CORPUS, cli, programs, sources, write

FIXABLE = [*programs("faulty"), CORPUS / "demo"]
TRIMMING = [
    program
    for program in programs("faulty")
    if "history-truncated" in "".join(sources(program).values()) and "deque" not in program.stem
]
name = {"ids": lambda path: path.stem}


def words(exchange):
    return set(re.findall(r"[A-Za-z]+|(?<![\d:.-])\d{1,2}(?![\d:.-])", loopback.text_in_force(exchange["request"])))


def audit(api, folder):
    capture = folder.parent / "capture.jsonl"
    capture.write_text("".join(json.dumps(exchange) + "\n" for exchange in api.exchanges))
    return cli("audit", capture)


def assert_same_for_the_model(before, after):
    assert after.refusals == []
    assert after.output == before.output
    for old, new in zip(before.exchanges, after.exchanges, strict=True):
        assert loopback.tools_on_offer(new["request"]) == loopback.tools_on_offer(old["request"])
        assert set(old["headers"]["anthropic-beta"].split(",")) - {""} <= set(
            new["headers"]["anthropic-beta"].split(",")
        )
        assert words(old) <= words(new) or not loopback.CHECKS.search(old["request"]["model"])
    assert any(list(loopback.seals(exchange["request"])) for exchange in after.exchanges)


def prove(program, project, settings=""):
    write(project, {**sources(program), "prefixlint.toml": settings})
    assert loopback.run(project).refusals
    before = [loopback.run(project, enforces=False, fails_at=at) for at in (None, 2)]
    assert audit(before[0], project).exit_code == 1

    fixing = cli("check", "--fix", "--unsafe-fixes")
    assert fixing.exit_code == 0, fixing.output
    after = [loopback.run(project, fails_at=at) for at in (None, 2)]
    for old, new in zip(before, after, strict=True):
        assert_same_for_the_model(old, new)
        assert audit(new, project).stdout.startswith("No findings.")
    if "compact_" in "".join(sources(project).values()):
        compacted = loopback.run(project, compacts_at=2)
        assert (compacted.refusals, compacted.output) == ([], before[0].output)

    once = sources(project)
    assert cli("check", "--fix", "--unsafe-fixes").exit_code == 0
    assert sources(project) == once


@pytest.mark.parametrize("program", FIXABLE, **name)
def test_a_fix_ends_the_400_and_changes_nothing_else(program, project):
    prove(program, project)


@pytest.mark.parametrize("program", TRIMMING, **name)
def test_a_cut_can_strip_thinking_instead(program, project):
    prove(program, project, 'trim-strategy = "strip-thinking"')
    assert "compact" not in "".join(sources(project).values())


@pytest.mark.parametrize("program", programs("correct"), **name)
def test_a_correct_program_is_accepted(program, project):
    write(project, sources(program))
    api = loopback.run(project)
    assert len(api.exchanges) >= 8
    assert api.refusals == []
    assert audit(api, project).exit_code == 0
