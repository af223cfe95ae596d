"""The prompt and the messages are built again for each request, to the same thing."""

import copy
import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()


def prompt(shop):
    return "\n".join([f"You work at {shop}.", "Be kind."])


def marked(history):
    turns = copy.deepcopy(history)
    last = turns[-1]
    last["content"] = [{"type": "text", "text": last["content"], "cache_control": {"type": "ephemeral"}}]
    return turns


history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    history[-1]["content"] += " Thanks."
    reply = client.messages.create(model=MODEL, max_tokens=2048, system=prompt("the mill"), messages=marked(history))
    history.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
    print(reply.content[-1].text)
