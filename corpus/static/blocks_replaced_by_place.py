"""Places of images are gathered first, and all but the newest are then overwritten."""

import anthropic
import desktop

client = anthropic.Anthropic()


def prune(turns):
    places = []
    for turn in turns:
        for block in turn["content"]:
            if isinstance(block, dict) and block.get("type") == "tool_result":
                places += [(block["content"], at) for at, one in enumerate(block["content"]) if one["type"] == "image"]
    for blocks, at in places[:-3]:
        blocks[at] = {"type": "text", "text": "(gone)"}  # expect: history-rewritten


def result(call):
    seen = desktop.act(call.input)
    content = [{"type": "text", "text": seen.text}, {"type": "image", "source": {"type": "base64", "data": seen.png}}]
    return {"type": "tool_result", "tool_use_id": call.id, "content": content}


turns = [{"role": "user", "content": [{"type": "text", "text": input()}]}]
while True:
    prune(turns)
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=999, messages=turns, tools=desktop.TOOLS)
    turns.append({"role": "assistant", "content": reply.content})
    turns.append({"role": "user", "content": [result(one) for one in reply.content if one.type == "tool_use"]})
