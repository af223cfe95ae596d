"""An id in each frame says who is talking, and does not change."""

import json
from pathlib import Path

import anthropic

client = anthropic.Anthropic()
M = "claude-fable-5-1"
_reg = None


def ensure():
    global _reg
    if _reg is None:
        _reg = {}
        for p in sorted(Path("agents").iterdir()):
            _reg[p.name] = {"prompt": (p / "s.md").read_text()}


def cfg(agent_id):
    ensure()
    if not _reg:
        return None
    if agent_id and agent_id in _reg:
        return _reg[agent_id]
    return None


async def ws(websocket):
    history = []
    while True:
        data = json.loads(await websocket.receive_text())
        if data.get("type") == "user_message":
            c = cfg(data.get("agent_id"))
            history.append({"role": "user", "content": data["text"]})
            r = client.messages.create(model=M, max_tokens=9, system=c["prompt"] if c else "Hi", messages=history)
            history.append({"role": "assistant", "content": r.content})
