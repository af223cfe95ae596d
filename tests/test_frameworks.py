"""Each program in corpus/frameworks is faulty, and correct once `FAULTY` is false.

The tests marked `frameworks` run both forms through the real package; `make frameworks` installs those and runs them.
"""

import loopback
import pytest
from support import CHAT, CORPUS, cli, expected, found, programs, run_offline, sources, write

import prefixlint

each_program = pytest.mark.parametrize("program", programs("frameworks"), ids=lambda path: path.stem)


def corrected(program):
    return {"main.py": sources(program)["main.py"].replace("FAULTY = True", "FAULTY = False")}


@each_program
def test_check_finds_the_edit_and_only_that(program):
    assert found(prefixlint.check_sources(sources(program))) == expected(sources(program))
    report = prefixlint.check_sources(corrected(program))
    assert found(report) == []
    assert {site.status for site in report.requests} == {"followed"}


@pytest.mark.frameworks
@each_program
def test_the_real_package_agrees(program, project):
    write(project, sources(program))
    report = run_offline("main.py", "--call-tool", "*", stdin=loopback.QUESTIONS)
    seen = [(finding["path"], finding["line"], finding["rule"], finding["severity"]) for finding in report["findings"]]
    assert seen == expected(sources(program))
    assert report["run"]["confirmed"]
    write(project, corrected(program))
    report = run_offline("main.py", "--call-tool", "*", stdin=loopback.QUESTIONS)
    assert (report["findings"], report["errors"]) == ([], [])


@pytest.mark.frameworks
@each_program
def test_the_guard_ends_the_400_or_names_the_route(program, project):
    write(project, sources(program))
    guarding = cli("guard")
    assert guarding.exit_code == 0 or "a gateway makes the real request" in guarding.stderr
    if guarding.exit_code == 0:
        report = run_offline("main.py", "--call-tool", "*", stdin=loopback.QUESTIONS)
        assert report["errors"] == [] and "error" not in [finding["severity"] for finding in report["findings"]]


@pytest.mark.frameworks
def test_a_fix_for_a_gateway_is_proven(project):
    write(project, sources(CORPUS / "frameworks" / "openai_wrap_up.py"))
    assert cli("check", "--fix", "--unsafe-fixes").exit_code == 0
    assert 'tool_choice="none"' in (project / "main.py").read_text()
    report = run_offline("main.py", "--call-tool", "*")
    assert (report["findings"], report["errors"], report["run"]["requests"]) == ([], [], 3)


def test_a_library_that_is_not_modelled_points_to_run():
    code = 'from crewai import LLM\n\nllm = LLM(model="anthropic/claude-fable-5-1")\n'
    (site,) = prefixlint.check_sources({"a.py": code}).requests
    assert (site.line, site.status, "prefixlint run" in site.reason) == (3, "unfollowed", True)
    assert prefixlint.check_sources({"a.py": code.replace("anthropic/claude-fable-5-1", "gpt-5")}).requests == ()


@pytest.mark.parametrize("name", ["openai_gateway", "litellm_router", "adk_instruction", "openai_agents_instructions"])
def test_another_vendor_stays_silent(name):
    code = next(sources(program)["main.py"] for program in programs("frameworks") if program.stem == name)
    code = code.replace("anthropic/claude-fable-5.1", "gpt-5").replace("anthropic/claude-fable-5-1", "openai/gpt-5")
    report = prefixlint.check_sources({"a.py": code, "b.py": CHAT})
    assert (report.findings, [site.path for site in report.requests]) == ((), ["b.py"])


DYNAMODB = """\
import anthropic, boto3
table = boto3.resource("dynamodb").Table("turns")
def chat(user_id, text):
    table.put_item(Item={"user": user_id, "role": "user", "content": text})
    rows = table.query(KeyConditionExpression=user_id, ScanIndexForward=False, Limit=9)["Items"]
    turns = [{"role": row["role"], "content": row["content"]} for row in reversed(rows)]
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=9, messages=turns)
    table.put_item(Item={"user": user_id, "role": "assistant", "content": reply.to_dict()["content"]})
"""


def test_a_dynamodb_limit_is_a_cut():
    assert found(prefixlint.check_sources({"a.py": DYNAMODB})) == [("a.py", 5, "history-truncated", "error")]
    assert found(prefixlint.check_sources({"a.py": DYNAMODB.replace(", Limit=9", "")})) == []


@pytest.mark.parametrize(("after", "severity"), [("    memory.add(question)\n", "error"), ("", "note")])
def test_a_memory_changes_once_the_program_adds_to_it(after, severity):
    code = "import mem0\nmemory = mem0.Memory()\n" + CHAT.replace('"Help."', 'f"Help. {memory.get_all()}"') + after
    assert found(prefixlint.check_sources({"a.py": code})) == [("a.py", 11, "system-volatile", severity)]


GRAPH = """\
import itertools, time
from typing import Annotated, TypedDict
from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages
def newest(old, new):
    return (old + new)[-6:]
Turns = Annotated[list, {reducer}]
class State(TypedDict):
    messages: Turns
    day: str
def begin(state):
    if {is_set}:
        return {{}}
    return {{"day": time.ctime()}}
def answer(state):
    prompt = ("system", f"It is {{state['day']}}.")
    return {{"messages": [ChatAnthropic(model="claude-fable-5-1").invoke([prompt, *state["messages"]])]}}
graph = StateGraph(State).add_sequence([begin, answer]).add_edge(START, "begin")
agent = graph.compile(checkpointer=InMemorySaver())
for number, line in enumerate(open(0)):
    agent.invoke({{"messages": [("user", line)]}}, {{"configurable": {{"thread_id": {thread}}}}})
"""


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({}, []),
        ({"is_set": "False"}, ["system-volatile"]),
        ({"is_set": "False", "thread": "str(number)"}, []),
        ({"reducer": "newest"}, ["history-truncated"]),
    ],
    ids=["set once", "set each turn", "a thread for each turn", "own reducer"],
)
def test_a_graph_keeps_its_state_by_thread_and_reducer(change, rules):
    code = GRAPH.format(**{"reducer": "add_messages", "is_set": 'state.get("day")', "thread": '"one"', **change})
    assert [finding.rule for finding in prefixlint.check_sources({"a.py": code}).findings] == rules
