"""The stand-in and `audit` apply one statement of the contract, and agree."""

import json

import pytest
from support import cli

from prefixlint.runtime.stand_in import Refused, StandIn

BETAS = [
    "compact-2026-01-12",
    "compact-2026-09-04",
    "mid-conversation-output-config-2026-07-01",
    "mid-conversation-system-clear-at-2026-08-21",
    "mid-conversation-tool-changes-2026-07-01",
]
FIND = {"name": "find", "input_schema": {"type": "object"}}
SUMMARY = {"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]}
THRESHOLD = {"context_management": {"edits": [{"type": "compact_20260112"}]}}


def user(content):
    return {"role": "user", "content": content}


class Talk:
    def __init__(self):
        self.stand_in, self.records = StandIn(), []

    def send(self, messages, model="claude-fable-5-2", **options):
        body = json.loads(json.dumps({"model": model, "messages": messages, **options}))
        self.records.append({"request": body, "betas": BETAS})
        self.records[-1]["response"] = reply = self.stand_in.answer(body, BETAS)
        return {"role": "assistant", "content": reply["content"]}

    def rounds(self, count, start=(), **options):
        history = list(start)
        for number in range(count):
            history.append(user(f"Question {number}"))
            history.append(self.send(history, **options))
        return history


def without_thinking(turn, kept=slice(0)):
    thinking = [block for block in turn["content"] if block["type"] == "thinking"]
    return {**turn, "content": [*thinking[kept], *(block for block in turn["content"] if block not in thinking)]}


def on_demand(talk, kept_from, system):
    history = talk.rounds(3, system="Help.")
    block = talk.send(history[:2], system="Help.", compaction={"type": "summarize"})
    talk.send([block, *history[kept_from:], user("Go on.")], system=system)


def put_back(talk):
    question, reply = talk.rounds(1)
    second = talk.send([question, without_thinking(reply), user("Two.")])
    talk.send([question, reply, user("Two."), second, user("Three.")])


def some_of_adjacent(talk, kept):
    question, reply = talk.rounds(1)
    talk.send([question, without_thinking(reply, kept), user("Two.")])


def offer(name):
    return {"role": "system", "content": [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}}]}


EFFORT = {"role": "system", "output_config": {"effort": "low"}}
CACHED = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
PAUSED = {"role": "assistant", "content": [{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]}
ACCEPTED = {
    "an older model's blocks": lambda talk: talk.send(
        [*talk.rounds(2, model="claude-opus-5"), user("?")], system="New."
    ),
    "a paused turn": lambda talk: talk.send([user("?"), PAUSED]),
    "turns behind an on-demand block": lambda talk: on_demand(talk, 2, "Help."),
    "all of a reply's thinking left out": lambda talk: some_of_adjacent(talk, slice(0)),
    "what is ahead of a threshold block dropped": lambda talk: talk.send(
        [*talk.rounds(1, [user("Long ago."), SUMMARY], **THRESHOLD)[1:], user("?")], **THRESHOLD
    ),
    "effort with no content": lambda talk: talk.rounds(2, [EFFORT]),
}
REFUSED = {
    "a gap behind an on-demand block": lambda talk: on_demand(talk, 4, "Help."),
    "a new prompt behind an on-demand block": lambda talk: on_demand(talk, 2, "Be terse."),
    "turns behind a threshold block": lambda talk: talk.send([SUMMARY, *talk.rounds(2)[2:], user("?")], **THRESHOLD),
    "thinking put back": put_back,
    "the last of adjacent thinking": lambda talk: some_of_adjacent(talk, slice(-1, None)),
    "the first of adjacent thinking": lambda talk: some_of_adjacent(talk, slice(1)),
    "effort removed": lambda talk: talk.send([*talk.rounds(2, [EFFORT])[1:], user("?")]),
    "a result with no call": lambda talk: talk.send([user([{"type": "tool_result", "tool_use_id": "a"}])]),
    "an undeclared tool": lambda talk: talk.send([user("?"), offer("other")], tools=[FIND]),
    "a cached reminder": lambda talk: talk.send(
        [user("?"), {"role": "system", "clear_at": "next_user_message", "content": CACHED}]
    ),
}


def errors(talk):
    capture = "".join(json.dumps(record) + "\n" for record in talk.records)
    report = json.loads(cli("audit", "--format", "json", "-", input=capture).stdout)
    assert report["summary"]["requests"] == len(talk.records)
    return {finding["line"] for finding in report["findings"] if finding["severity"] == "error"}


@pytest.mark.parametrize("name", ACCEPTED)
def test_both_accept(name):
    ACCEPTED[name](talk := Talk())
    assert errors(talk) == set()


@pytest.mark.parametrize("name", REFUSED)
def test_both_refuse_the_last_request(name):
    with pytest.raises(Refused):
        REFUSED[name](talk := Talk())
    assert errors(talk) == {len(talk.records)}


@pytest.mark.parametrize(
    ("accepting", "refusing", "options"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-6", {"messages": [user("?"), {"role": "assistant", "content": "{"}]}),
        ("claude-sonnet-5", "claude-sonnet-5-5", {"messages": [user("?")], "tool_choice": {"type": "any"}}),
    ],
)
def test_a_setting_that_newer_models_refuse(accepting, refusing, options):
    assert Talk().send(model=accepting, **options)["content"]
    with pytest.raises(Refused, match="support"):
        Talk().send(model=refusing, **options)


def test_a_break_says_what_it_cost():
    talk = Talk()
    history = talk.rounds(2, system="Help.")
    with pytest.raises(Refused):
        talk.send([*history, user("?")], system="Be terse.")
    talk.records[-1]["response"] = {"content": [{"type": "text", "text": "Yes."}], "usage": {"input_tokens": 9_000}}
    talk.records[-2]["response"]["usage"] = {"input_tokens": 500, "cache_read_input_tokens": 8_000}
    said = cli("audit", "-", input="".join(json.dumps(record) + "\n" for record in talk.records)).stdout
    assert "thinking blocks lost: 6; tokens that missed the cache: 8,500" in said
