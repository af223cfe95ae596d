import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "llm"))
from backend import Backend

backend = Backend()
turns = []
while True:
    turns.append({"role": "user", "content": input()})
    turns = turns[-9:]  # expect: history-truncated
    turns.append({"role": "assistant", "content": backend.ask(turns).content})
