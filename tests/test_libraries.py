"""What a model of a library does not know is a lost trail, and what it knows is judged."""

import pytest

import prefixlint

STRANDS = """\
import strands, plugins
agent = strands.Agent(model="global.anthropic.claude-opus-5-6", {})
while True:
    agent(input())
    {}
"""
PYDANTIC = """\
import time, pydantic_ai, plugins
agent, past = pydantic_ai.Agent({}), []
while True:
    past = agent.run_sync(input(), message_history=past).all_messages()
"""
WINDOW = """\
import anthropic, boto3, httpx, litellm, pymongo
client, chats, table = anthropic.Anthropic(), pymongo.MongoClient().desk.chats, boto3.resource("dynamodb").Table("t")
history = []
def ask(question):
    turns = {load}
    turns.append({{"role": "user", "content": question}})
    reply = {send}
    turns.append({{"role": "assistant", "content": reply{content}}})
    kept = turns[-10:]
    {save}
"""
BODY = 'model="claude-opus-5-6", max_tokens=9, messages=turns'
PLAIN = {
    "load": "history",
    "send": f"client.messages.create({BODY})",
    "content": ".content",
    "save": "history[:] = kept",
}
CLOCK = '"anthropic:claude-opus-5-6", instructions=lambda: f"It is {time.time()}."'


def found(code):
    return [(finding.rule, finding.severity) for finding in prefixlint.check_sources({"a.py": code}).findings]


@pytest.mark.parametrize(
    "code",
    [
        STRANDS.format("context_manager=False, hooks=[plugins.Trimmer()]", "pass"),
        STRANDS.format("conversation_manager=plugins.Trimmer()", "pass"),
        STRANDS.format("context_manager=False", "agent.compact()"),
        PYDANTIC.format('"anthropic:claude-opus-5-6", capabilities=[plugins.Trimmer()]'),
        PYDANTIC.format('"anthropic:claude-opus-5-6", prepare_tools=plugins.pick'),
    ],
    ids=["argument", "manager", "method", "capability", "callback"],
)
def test_what_is_not_modelled_is_a_lost_trail(code):
    assert found(code) == [("history-unfollowed", "note")]


def test_the_default_window_of_strands_can_be_turned_off_but_not_by_none():
    assert found(STRANDS.format("conversation_manager=None", "pass")) == [("history-truncated", "warning")]
    assert found(STRANDS.format("context_manager=False", "pass")) == []


def test_pydantic_ai_retries_only_where_the_user_has_set_no_binding():
    own = ', model_settings={"anthropic_thinking": {"type": "adaptive", "block_binding": {}}}'
    assert found(PYDANTIC.format(CLOCK)) == [("system-volatile", "warning")]
    assert found(PYDANTIC.format(CLOCK + own)) == [("system-volatile", "error")]


@pytest.mark.parametrize(
    "way",
    [
        {"load": 'chats.find_one({})["turns"]', "save": 'chats.update_one({}, {"$set": {"turns": kept}})'},
        {
            "load": 'table.get_item(Key={})["Item"]["turns"]',
            "save": 'table.update_item(Key={}, UpdateExpression="SET turns = :t", '
            'ExpressionAttributeValues={":t": kept})',
        },
        {"send": f'httpx.request("POST", "/v1/messages", json=dict({BODY})).json()', "content": '["content"]'},
    ],
    ids=["mongo", "dynamodb", "httpx"],
)
def test_a_window_is_found_behind_a_store_or_a_client(way):
    assert found(WINDOW.format(**PLAIN | way)) == [("history-truncated", "error")]


def test_a_thread_whose_prompt_is_updated():
    code = 'import anthropic, time\nthread = anthropic.Anthropic().beta.messages.thread(model="claude-opus-5-6")\n'
    code += 'while True:\n    thread.update(system=f"{time.time()}")\n'
    code += '    thread.send({"role": "user", "content": input()})\n'
    assert found(code) == [("system-volatile", "error")]
