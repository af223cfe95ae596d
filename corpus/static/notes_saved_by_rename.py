"""A file in `system` is updated through a temporary one."""

import json
import os
from pathlib import Path

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


FILE = Path("notes.json")
TOOLS = [{"name": "ping", "description": "Ping", "input_schema": {"type": "object"}}]


def read():
    if FILE.exists():
        return json.loads(FILE.read_text())
    return {"log": []}


def record(name):
    data = read()
    data["log"].append({"name": name})
    draft = FILE.with_name("notes.tmp")
    draft.write_text(json.dumps(data))
    os.replace(draft, FILE)


def recent():
    lines = []
    for entry in read().get("log", [])[-6:]:
        lines.append(f"- {entry['name']}")  # expect: system-volatile
    return "\n".join(lines)


def run(task):
    turns = [{"role": "user", "content": task}]
    for _ in range(12):
        system = [{"type": "text", "text": "You operate a computer."}]
        extra = recent()
        if extra:
            system.append({"type": "text", "text": extra})
        reply = client.messages.create(model=MODEL, max_tokens=500, system=system, tools=TOOLS, messages=turns)
        turns.append({"role": "assistant", "content": reply.content})
        results = []
        for part in reply.content:
            if part.type == "tool_use":
                record(part.name)
                results.append({"type": "tool_result", "tool_use_id": part.id, "content": "ok"})
        if not results:
            return
        turns.append({"role": "user", "content": results})
