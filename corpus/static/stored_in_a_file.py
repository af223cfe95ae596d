import json
from pathlib import Path

import anthropic

FILE = Path("history.json")


def ask(question):
    turns = json.loads(FILE.read_text()) if FILE.exists() else []
    turns.append({"role": "user", "content": question})
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=99, messages=turns)
    turns.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
    FILE.write_text(json.dumps(turns[-20:]))  # expect: history-truncated
