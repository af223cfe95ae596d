"""Each part of a conversation is judged by itself, with no trace."""

import textwrap

import pytest
from support import TRIMMED, cli, write

import prefixlint
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.programs import programs
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.locator.judges.parts import judge
from prefixlint.analyzer.locator.judges.results import MOST_TRACED
from prefixlint.analyzer.locator.parts import locate
from prefixlint.analyzer.locator.request_files import request_files

PROVIDERS = {
    "llm/__init__.py": "",
    "llm/base.py": "class Provider:\n    def chat(self, messages, system, tools=None): ...\n",
    "llm/anthropic_provider.py": """\
import anthropic
from llm.base import Provider

class Claude(Provider):
    def chat(self, messages, system, tools=None):
        request = {"model": "claude-fable-5-1", "system": system, "messages": [dict(one) for one in messages]}
        if tools:
            request["tools"] = tools
        return anthropic.Anthropic().messages.create(**request)
""",
    "llm/openai_provider.py": """\
from llm.base import Provider

class OpenAI(Provider):
    def chat(self, messages, system, tools=None):
        del messages[:-3]
""",
}
AGENT = """\
import copy, datetime, time
from llm.base import Provider

class Agent:
    def __init__(self, provider: Provider):
        self.provider, self.born = provider, datetime.date.today()
        self.turns = []
        self.prompt = "Help."
        self.offer = [{"name": "find"}]
        self.mark = 0

    def outgoing(self, turns):
{outgoing}

    def system(self):
{system}

    def command(self, text):
{command}

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        for step in range(9):
            tools = {tools}
            reply = self.provider.chat(self.outgoing(self.turns), self.system(), tools)
            self.turns.append({"role": "assistant", "content": {stored}})
            self.turns.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]})
{closing}

def main(provider):
    agent = Agent(provider)
    while line := input():
        if line.startswith("/"):
            agent.command(line)
            continue
        agent.ask(line)
"""
BODIES = {"outgoing": "return turns", "system": "return self.prompt", "command": "pass", "closing": "pass"}


def agent(tools="self.offer", stored="reply.content", **bodies):
    code = AGENT.replace("{tools}", tools).replace("{stored}", stored)
    for name, body in {**BODIES, **bodies}.items():
        code = code.replace(f"{{{name}}}", textwrap.indent(body, " " * 8))
    return {**PROVIDERS, "agent.py": code}


def verdicts(files):
    contents = {f"/project/{name}": code.encode() for name, code in files.items()}
    project = Project.of(contents)
    located = locate(Program(project), request_files(project, {}, contents))
    assert located and not project.errors
    lines = files["agent.py"].splitlines()
    return [
        (judgement.kind.value, lines[judgement.node.lineno - 1].strip())
        for parts in located
        for judgement in judge(parts)
    ]


BUDGET = """\
kept, total = [], 0
for turn in reversed(turns):
    total += len(str(turn))
    if total > 9000:
        break
    kept.insert(0, turn)
return kept"""
STUBS = """\
sent = copy.deepcopy(turns)
for turn in sent[:-4]:
    turn["content"] = "[cleared]"
return sent"""
SUMMARY = """\
at = len(self.turns) - 4
old, recent = self.turns[:at], self.turns[at:]
self.turns = [{"role": "user", "content": str(len(old))}] + recent"""
REMINDER = """\
sent = list(turns)
if self.mark:
    sent.append({"role": "user", "content": "Remember to be brief."})
return sent"""
ROUNDS = """\
rounds = [{"messages": [turn]} for turn in turns]
kept = []
for one in rounds[-3:]:
    kept.extend(one["messages"])
return kept"""
FIRST_BLOCKS = """\
for turn in self.turns:
    turn["content"] = [turn["content"][0]]"""
PICKED = '[one for one in reply.content if one.type in ("text", "tool_use")]'
EDITS = [
    ({"outgoing": "return turns[-8:]"}, "history-truncated", "return turns[-8:]"),
    ({"outgoing": BUDGET}, "history-truncated", "if total > 9000:"),
    ({"outgoing": "return turns[:2] + turns[2:][-3:]"}, "history-truncated", "return turns[:2]"),
    ({"outgoing": ROUNDS}, "history-truncated", "for one in rounds[-3:]:"),
    ({"command": "while len(self.turns) > 20:\n    self.turns.pop(0)"}, "history-truncated", "self.turns.pop(0)"),
    ({"command": SUMMARY}, "history-compacted", SUMMARY.splitlines()[1]),
    ({"outgoing": STUBS}, "history-rewritten", 'turn["content"] = "[cleared]"'),
    ({"command": FIRST_BLOCKS}, "history-rewritten", 'turn["content"] = [turn["content"][0]]'),
    ({"command": 'self.turns.insert(1, {"role": "user", "content": text})'}, "history-inserted", "self.turns.insert"),
    ({"outgoing": REMINDER}, "ephemeral-message", "sent.append"),
    ({"stored": PICKED}, "thinking-dropped", 'self.turns.append({"role": "assistant"'),
    ({"system": "return f\"{self.prompt} It is {time.strftime('%H')}.\""}, "system-volatile", 'return f"'),
    ({"command": "self.prompt = 'Plan only.'"}, "system-reassigned", "self.prompt = 'Plan only.'"),
    (
        {"closing": "self.provider.chat(self.turns, 'Give your final answer, in full.', self.offer)"},
        "system-reassigned",
        "self.provider.chat(self.turns",
    ),
    ({"tools": "None if step == 8 else self.offer"}, "tools-changed", "tools = None if"),
    ({"command": "self.offer = []"}, "tools-changed", "self.offer = []"),
    ({"closing": "self.provider.chat(self.turns, self.system())"}, "tools-changed", "self.provider.chat(self.turns"),
]


@pytest.mark.parametrize(("change", "rule", "line"), EDITS)
def test_an_edit_is_found_once_on_its_line(change, rule, line):
    ((found, code),) = verdicts(agent(**change))
    assert (found, code[: len(line)]) == (rule, line)


MERGE = """\
sent, i = copy.deepcopy(turns), 0
while i < len(sent) - 1:
    if sent[i]["role"] == sent[i + 1]["role"]:
        sent[i]["content"] += sent.pop(i + 1)["content"]
    else:
        i += 1
return sent"""
MARKER = """\
at = len(turns) - 1
return turns[:at] + [{**turns[at], "cache_control": {"type": "ephemeral"}}] + turns[at + 1 :]"""
STRIPPED = """\
return [
    {**turn, "content": [one for one in turn["content"] if one["type"] not in ("thinking", "redacted_thinking")]}
    for turn in turns
]"""
NEW_RESULTS = """\
results = [{"role": "tool", "tool_call_id": call.id, "content": call.text} for call in reply.calls]
for result in results[:-1]:
    result["content"] = "[too long]"
self.turns.extend(results)"""
NO_EDITS = [
    {},
    {"outgoing": MERGE},
    {"outgoing": MARKER},
    {"outgoing": "return [turns[0]] + turns[1:]"},
    {"outgoing": "at = len(turns) // 2\nreturn turns[:at] + turns[at:]"},
    {"command": "print(self.turns[-5:])"},
    {"command": "del self.turns[self.mark :]"},
    {"command": "self.turns.pop()"},
    {"command": "self.turns = []\nself.prompt = text"},
    {"command": "self.provider.chat([{'role': 'user', 'content': text}], f'It is {time.ctime()}.')"},
    {"command": "if len(self.turns) > 9:\n    self.turns = self.outgoing(self.turns[-4:])", "outgoing": STRIPPED},
    {"system": 'return f"Help. Today is {self.born}."'},
    {"command": "self.turns.clear()\nself.offer = []"},
    {"command": "if not self.prompt:\n    self.prompt = text"},
    {"closing": NEW_RESULTS},
]


@pytest.mark.parametrize("change", NO_EDITS)
def test_a_look_alike_is_no_edit(change):
    assert verdicts(agent(**change)) == []


NEWER_SYNTAX = """\
type Turns = list[dict]

def newest[T](items: list[T], names: dict) -> list[T]:
    print(f"é {names["user"]}")
    return items[-8:]
"""


def test_syntax_that_is_newer_than_this_python_is_followed():
    files = agent(outgoing="return newest(turns, {})")
    files["agent.py"] = NEWER_SYNTAX + files["agent.py"]
    assert verdicts(files) == [("history-truncated", "return items[-8:]")]


def layered(last):
    passes = [f"def pass_{at}(turns):\n    return pass_{at + 1}(list(turns))\n" for at in range(MOST_TRACED)]
    passes.append(f"def pass_{MOST_TRACED}(turns):\n    naïve = 'é'; return {last}\n")
    files = agent(outgoing="return passes.pass_0(turns)")
    return {**files, "passes.py": "".join(passes), "agent.py": "import passes\n" + files["agent.py"]}


def test_a_history_too_long_to_trace_is_judged_and_noted():
    report = prefixlint.check_sources(layered("turns[-8:]"))
    note, cut = report.findings
    assert (cut.rule, cut.severity, cut.path) == ("history-truncated", "error", "passes.py")
    assert cut.code[cut.column - 1 : cut.end_column - 1] == "turns[-8:]"
    assert (note.rule, [request.status for request in report.requests]) == ("history-unfollowed", ["unfollowed"])
    assert [finding.rule for finding in prefixlint.check_sources(layered("turns")).findings] == ["history-unfollowed"]


def test_a_suppression_covers_an_edit_that_was_judged():
    report = prefixlint.check_sources(layered("turns[-8:]  # prefixlint: ignore[history-truncated] a demo"))
    assert [finding.rule for finding in report.findings] == ["history-unfollowed"]


def test_a_project_with_no_known_request_is_still_judged():
    code = TRIMMED.replace("import anthropic", "import gateway as anthropic").replace("messages.create", "send")
    assert "history-truncated" in [finding.rule for finding in prefixlint.check_sources({"a.py": code}).findings]


def test_trace_shows_the_located_parts(tmp_path, monkeypatch):
    write(tmp_path, agent(outgoing="return turns[-8:]", command="self.offer = []"))
    monkeypatch.chdir(tmp_path)
    shown = cli("trace", "llm/anthropic_provider.py").stdout
    for part in ("holder: agent.py:7", "pass: agent.py:12 `outgoing`", "turn: agent.py:21 `ask`", "tools writer:"):
        assert part in shown


def test_a_package_that_nothing_imports_is_another_program():
    files = {
        "/p/a/__init__.py": b"import b, jwt",
        "/p/b/__init__.py": b"",
        "/p/c/__init__.py": b"",
        "/p/c/x/jwt.py": b"",
    }
    found = programs(Project.of(files), set(files))
    assert [sorted({path[3] for path in program}) for program in found] == [["a", "b"], ["c"]]


def test_a_program_that_is_too_large_to_search_says_so(monkeypatch):
    monkeypatch.setattr("prefixlint.analyzer.frontend.facts.symbols.MOST_SEARCHED", 1)
    [site] = prefixlint.check_sources(agent()).requests
    assert site.status == "unfollowed" and "its farthest sources were left out" in site.reason
