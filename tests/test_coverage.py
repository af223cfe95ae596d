"""Every request is accounted for, and a finding says how it was reached."""

import json

import pytest
from support import CHAT, CLOCKED, TRIMMED, check_json, cli, write

HEAD = "import anthropic\nclient = anthropic.Anthropic()\n"
CALL = "client.messages.create(model='claude-fable-5-1', max_tokens=9, messages={})\n"
ONE_SHOT = HEAD + CALL.format("[{'role': 'user', 'content': input()}]")
FROM_OUTSIDE = HEAD + "import library\n" + CALL.format("library.history()")
UNREACHED = HEAD + "def _unused(turns):\n    " + CALL.format("turns")
OPEN_ARGUMENTS = "import anthropic\ndef send(client, payload):\n    return client.messages.create(**payload)\n"


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (CHAT, "followed"),
        (CHAT.replace("def ask(question)", "for question in 'abc'"), "followed"),
        (ONE_SHOT, "one-shot"),
        (FROM_OUTSIDE, "unfollowed"),
        (UNREACHED, "unfollowed"),
        (OPEN_ARGUMENTS, "unfollowed"),
    ],
)
def test_each_request_has_a_status(project, source, status):
    write(project, {"a.py": source})
    report = check_json()
    assert [request["status"] for request in report["requests"]] == [status]
    assert [finding["rule"] for finding in report["findings"]] == ["history-unfollowed"] * (status == "unfollowed")
    assert f"Requests: 1 {status}." in cli("check").stdout
    assert cli("check").exit_code == 0
    assert cli("check", "--require-coverage").exit_code == (status == "unfollowed")


def test_a_flow_runs_from_the_cause_to_the_request(project):
    prompts = "import time\n\ndef system():\n    return f'It is {time.ctime()}.'\n"
    write(
        project, {"a.py": "from prompts import system\n" + CHAT.replace('"Help."', "system()"), "prompts.py": prompts}
    )
    (finding,) = check_json()["findings"]
    assert [(step["path"], step["line"]) for step in finding["flow"]] == [("prompts.py", 4), ("a.py", 10)]
    (result,) = json.loads(cli("check", "--format", "sarif").stdout)["runs"][0]["results"]
    assert len(result["codeFlows"][0]["threadFlows"][0]["locations"]) == 2


def test_a_message_names_the_history_and_not_its_slice(project):
    write(project, {"a.py": CHAT.replace("messages=history", "messages=history[-3:]")})
    (finding,) = check_json()["findings"]
    assert "cuts messages that were sent from `history`;" in finding["message"]


def test_a_finding_lists_its_guesses(project):
    loop = "while True:\n    ask(input())\n"
    write(project, {"a.py": TRIMMED.replace('"claude-fable-5-1"', "MODEL"), "b.py": TRIMMED + loop})
    assert [finding["assumes"] for finding in check_json()["findings"]] == [["called-again", "checking-model"], []]


def test_trace_shows_what_is_believed(project):
    write(project, {"a.py": CLOCKED, "b.py": FROM_OUTSIDE})
    shown = cli("trace", "a.py:10").stdout
    assert all(word in shown for word in ("followed", "claude-fable-5-1", "the clock", "assistant"))
    assert "library.history()" in cli("trace", "b.py").stdout
    assert cli("trace", "a.py:1").exit_code == 2


GRAPH = """\
from functools import partial
from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.memory import MemorySaver
from langgraph.graph import MessagesState, StateGraph
from nodes import answer

builder = StateGraph(MessagesState)
builder.add_node("answer", partial(answer, ChatAnthropic(model="claude-fable-5-1")))
builder.set_entry_point("answer")
graph = builder.compile(checkpointer=MemorySaver())
while True:
    graph.invoke({"messages": [("user", input())]}, {"configurable": {"thread_id": "1"}})
"""
NODES = """\
from langgraph.graph import MessagesState

def answer(model, state: MessagesState):
    return {"messages": [model.invoke(state["messages"][-5:])]}
"""


def test_a_model_that_is_handed_to_a_node_is_followed(project):
    write(project, {"a.py": GRAPH, "nodes.py": NODES})
    assert [(finding["rule"], finding["path"]) for finding in check_json()["findings"]] == [
        ("history-truncated", "nodes.py")
    ]


def test_a_model_that_no_trace_saw_asked_is_unfollowed(project):
    write(project, {"a.py": GRAPH})
    assert [(request["status"], request["line"]) for request in check_json()["requests"]] == [("unfollowed", 8)]
