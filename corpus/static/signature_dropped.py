"""Only some keys of each block are kept."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"

KEEP = {"type", "tool_use_id", "content"}
TOOLS = [{"name": "ping", "description": "Ping", "input_schema": {"type": "object"}}]


def run(task):
    turns = [{"role": "user", "content": task}]
    while True:
        reply = client.messages.create(model=MODEL, max_tokens=500, tools=TOOLS, messages=turns)
        if reply.stop_reason != "tool_use":
            return reply
        kept = []
        for part in reply.content:  # expect: thinking-dropped
            if part.type == "text":
                kept.append({"type": "text", "text": part.text})
            elif part.type == "tool_use":
                kept.append({"type": "tool_use", "id": part.id, "name": part.name, "input": part.input})
            else:
                # A thinking block becomes {"type": "thinking"}: no text and no signature.
                kept.append({k: v for k, v in part.model_dump().items() if k in KEEP})
        turns.append({"role": "assistant", "content": kept})
        results = [
            {"type": "tool_result", "tool_use_id": p.id, "content": "ok"} for p in reply.content if p.type == "tool_use"
        ]
        turns.append({"role": "user", "content": results})
