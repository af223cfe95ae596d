"""`request-refused`: what a model refuses whatever the history."""

import json

import pytest
import tomli
from support import ROOT, cli, run_offline, write

import prefixlint

TARGET = "claude-fable-5-1"
HEAD = """\
import json, os
import anthropic
client = anthropic.Anthropic()
MODEL = os.environ.get("MODEL", "claude-sonnet-4-5")
Q = {"role": "user", "content": "Hi."}
"""
BUDGET = '{"type": "enabled", "budget_tokens": 2048}'
PREFILL = '{"role": "assistant", "content": "{"}'
REFUSED, TAKEN, FIXED = tomli.loads((ROOT / "tests/upgrades.toml").read_text()).values()


def send(arguments="", messages="[Q]", model="MODEL"):
    return f"client.messages.create(model={model}, max_tokens=4096, messages={messages}, {arguments})"


def refused(code, target=TARGET):
    report = prefixlint.check_sources({"a.py": HEAD + code}, prefixlint.Settings(target_model=target))
    assert not report.errors
    return [finding for finding in report.findings if finding.rule == "request-refused"]


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_an_error_on_the_target_model_alone(name):
    marked = [number for number, line in enumerate((HEAD + REFUSED[name]).splitlines(), 1) if "# here" in line]
    assert [(finding.line, finding.severity) for finding in refused(REFUSED[name])] == [(*marked, "error")]
    assert refused(REFUSED[name], target=None) == []


@pytest.mark.parametrize("name", TAKEN)
def test_it_is_silent(name):
    assert refused(TAKEN[name]) == []


def test_each_model_refuses_its_own():
    code = send("thinking={'type': 'disabled'}", f"[Q, {PREFILL}]")
    counts = [len(refused(code, f"claude-{name}")) for name in ("sonnet-4-5", "sonnet-4-6", "haiku-5-5", "opus-5-6")]
    assert counts == [0, 1, 1, 2]


def sent_thinking(project):
    assert run_offline("a.py", "--capture", "sent.jsonl")["findings"] == []
    return json.loads((project / "sent.jsonl").read_text())["request"]["thinking"]["type"]


@pytest.mark.parametrize("name", FIXED)
def test_only_the_model_that_needs_it_gets_adaptive_thinking(name, project, monkeypatch):
    write(project, {"a.py": HEAD + FIXED[name] + "\n"})
    assert cli("check", "--target-model", TARGET, "--fix", "--unsafe-fixes").exit_code == 0
    assert sent_thinking(project) == "enabled"
    monkeypatch.setenv("MODEL", TARGET)
    assert sent_thinking(project) == "adaptive"


@pytest.mark.parametrize(("model", "kind"), [("claude-sonnet-4-5", "enabled"), (TARGET, "adaptive")])
def test_a_model_that_is_written_into_the_call_still_works_and_stands_once(model, kind, project):
    write(project, {"a.py": HEAD + send(f"thinking={BUDGET}", model=repr(model)) + "\n"})
    assert cli("check", "--target-model", TARGET, "--fix", "--unsafe-fixes").exit_code == 0
    assert (project / "a.py").read_text().count(repr(model)) == 1 and sent_thinking(project) == kind


@pytest.mark.parametrize(
    "code",
    [
        f"T = {BUDGET}\ndef ask(model):\n    {send('thinking=T', model='model')}",
        send(f"thinking={BUDGET.replace('2048', 'os.environ.pop(1)')}"),
        send(f"thinking={BUDGET.replace('2048', '(budget := 2048)')}"),
        f"T = {BUDGET}\nprint('{{budget_tokens}}'.format(**T))\n{send('thinking=T')}",
        f"T = {BUDGET}\nprint(T['budget_tokens'])\n{send('thinking=T')}",
    ],
)
def test_no_fix_where_it_could_break_the_program(code):
    (finding,) = refused(code)
    assert finding.fix is None and finding.declined


def test_a_run_confirms_it(project):
    write(project, {"a.py": HEAD + send(f"thinking={BUDGET}")})
    report = run_offline("a.py", "--target-model", TARGET)
    assert [finding["rule"] for finding in report["findings"]] == ["request-refused"] and report["run"]["confirmed"]
